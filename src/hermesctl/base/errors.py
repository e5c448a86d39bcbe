"""Errors that are shown to the user as a message, without a traceback."""


class Failure(Exception):
    """A failed check or a refusal."""

    exit_code = 1


class Refusal(Failure):
    """The host will not do what is declared, whatever else changes first."""


class BadInput(Failure):
    """Wrong usage, or a file that cannot be understood."""

    exit_code = 2


class Incompatible(Failure):
    """A call into Hermes does not fit the installed release, so trying again does not help."""


def in_words(error: Failure | OSError) -> str:
    return f"{error.filename or 'Error'}: {error.strerror}." if isinstance(error, OSError) else str(error)
