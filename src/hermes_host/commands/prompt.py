"""The question that a command asks before it changes a host."""

import sys

import click

from hermesctl.base.errors import Failure


def confirm(question: str, *, is_confirmed: bool) -> None:
    """Return if the owner agrees, by --yes or at the terminal. Otherwise end the command."""
    if not is_confirmed and not sys.stdin.isatty():
        raise Failure("Nothing was changed. Without a terminal, confirm with --yes.")
    if not is_confirmed:
        click.confirm(question, abort=True)
