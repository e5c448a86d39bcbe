"""Catch the warnings that Hermes logs or prints. Outside of `listening`, its logging is off."""

import io
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

from hermesctl.base.files import Data
from hermesctl.bridge.rehearsal import sandbox

_MOST = 500  # a plugin may warn in a loop
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# A line with one of Hermes' marks, unless it only heads a list.
_PRINTED = re.compile(r"(?:[⚠✗❌]\ufe0f?|(?:\[[\w -]+\] )?(?i:warning|error):)\s*(.*[^:])")
_HEADING = "◆"

caught: list[Data] = []


def note(source: str, text: str) -> None:
    """Keep a warning, unless the rehearsal has caused it, by refusing something."""
    warning = {"source": source, "text": text}
    if not (sandbox.REFUSAL in text or warning in caught or len(caught) >= _MOST):
        caught.append(warning)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = sys.exception()
        while error:  # a warning need not quote the error that it is about
            if sandbox.REFUSAL in str(error):
                return
            error = error.__context__
        try:
            note(record.name, record.getMessage())
        except (TypeError, ValueError):  # its arguments do not fit
            note(record.name, str(record.msg))


class _Tee:
    """A stream that also keeps what is written. In all else it is the real one, on which a plugin may count."""

    def __init__(self) -> None:
        self.stream, self.written = sys.stderr, io.StringIO()

    def write(self, text: str) -> int:
        self.written.write(text)
        return self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@contextmanager
def listening(command: str = "") -> Iterator[None]:
    """Catch warnings. The source of a printed one is the command, with the heading under which it stands."""
    handler, output, level = _Handler(logging.WARNING), _Tee(), logging.root.manager.disable
    logging.disable(logging.INFO)
    logging.root.addHandler(handler)
    try:
        with redirect_stdout(output), redirect_stderr(output):
            yield
    finally:
        logging.root.removeHandler(handler)
        logging.disable(level)
        source = command
        for line in map(str.strip, _COLOUR.sub("", output.written.getvalue()).splitlines()):
            if line.startswith(_HEADING):
                source = f"{command.partition(',')[0]},{line.removeprefix(_HEADING)}"
            elif printed := _PRINTED.fullmatch(line):
                note(source, printed[1])
