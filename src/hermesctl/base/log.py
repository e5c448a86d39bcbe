"""Logging to systemd's journal, where `hermes-host logs` finds it. Modules log with Python's `logging`."""

import logging
import socket
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from hermesctl.base import redact

IDENTIFIER = "hermesctl"
_SOCKET = "/run/systemd/journal/socket"
_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4}  # syslog's; anything graver is 3
_LONGEST = 8000  # a datagram has to fit the socket's buffer

_root = logging.getLogger("hermesctl")
_root.addHandler(logging.NullHandler())  # or, without `to_journal`, Python would print warnings unredacted


def to_journal(secrets: Callable[[], set[str]]) -> None:
    """Send all that hermesctl logs to the journal, with these secrets masked."""
    _root.handlers, _root.propagate = [_Journal(secrets)], False
    _root.setLevel(logging.DEBUG)


@contextmanager
def ignoring(*errors: type[Exception]) -> Iterator[None]:
    """Go on after one of these errors, as `contextlib.suppress` does, and log it."""
    try:
        yield
    except errors as error:
        _root.info("Went on after %s: %s", type(error).__name__, error, stacklevel=3)


class _Journal(logging.Handler):
    """Speaks the journal's own protocol, which has fields. A record's `extra={"fields": ...}` adds some."""

    def __init__(self, secrets: Callable[[], set[str]]) -> None:
        super().__init__()
        self._secrets = secrets

    def emit(self, record: logging.LogRecord) -> None:
        fields = {
            "MESSAGE": redact.printable(redact.for_logs(record.getMessage(), self._secrets()))[:_LONGEST],
            "PRIORITY": str(_PRIORITIES.get(record.levelno, 3)),
            "SYSLOG_IDENTIFIER": IDENTIFIER,
            "CODE_FUNC": f"{record.module}.{record.funcName}",
            **getattr(record, "fields", {}),
        }
        encoded = ((name.encode(), value.encode()) for name, value in fields.items())
        datagram = b"".join(name + b"\n" + struct.pack("<Q", len(value)) + value + b"\n" for name, value in encoded)
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:  # there is nowhere to say so
            line.sendto(datagram, _SOCKET)
