"""Logging to systemd's journal, where `hermes-host logs` finds it. Modules log with Python's `logging`."""

import logging
import os
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

IDENTIFIER = "hermesctl"
_SOCKET = "/run/systemd/journal/socket"
_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4}  # syslog's; anything graver is 3
_LONGEST = 8000  # a datagram has to fit the socket's buffer

_root = logging.getLogger("hermesctl")
_root.addHandler(logging.NullHandler())  # or, without `to_journal`, Python would print warnings unredacted


def to_journal(secrets: Callable[[], set[str]], level: int = logging.DEBUG) -> None:
    """Send what hermesctl logs to the journal. `secrets` is asked for each entry, and all it ever gave is masked."""
    _root.handlers, _root.propagate = [_Journal(secrets)], False
    _root.setLevel(level)


@contextmanager
def ignoring(*errors: type[Exception]) -> Iterator[None]:
    """Go on after one of these errors, as `contextlib.suppress` does, and log it."""
    try:
        yield
    except errors as error:
        _root.info("Went on after %s: %s", type(error).__name__, error, stacklevel=3)


class _Journal(logging.Handler):
    """Speaks the journal's own protocol, which has fields. A record's `extra={"fields": ...}` adds some."""

    def __init__(self, read_secrets: Callable[[], set[str]]) -> None:
        super().__init__()
        self._read_secrets, self._secrets = read_secrets, set[str]()
        self._is_emitting = self._has_read = False

    def emit(self, record: logging.LogRecord) -> None:
        if not self._is_emitting:  # reading the secrets may log too
            self._is_emitting = True
            try:
                with suppress(Exception):  # there is nowhere to say so
                    self._send(record)
            finally:
                self._is_emitting = False

    def _send(self, record: logging.LogRecord) -> None:
        import socket  # most commands log nothing, and start sooner without these

        from hermesctl.base import redact

        message = f"{record.msg} (without its details, as the secrets to mask are not known)"
        fields = {"MESSAGE": self.format(record) if self._learn_secrets() else message, **getattr(record, "fields", {})}
        fields = {name: redact.printable(redact.for_logs(str(text), self._secrets)) for name, text in fields.items()}
        fields["PRIORITY"], fields["SYSLOG_IDENTIFIER"] = str(_PRIORITIES.get(record.levelno, 3)), IDENTIFIER
        fields["CODE_FUNC"] = f"{record.module}.{record.funcName}"
        encoded = ((name.encode(), value[:_LONGEST].encode()) for name, value in fields.items())
        datagram = b"".join(name + b"\n" + struct.pack("<Q", len(value)) + value + b"\n" for name, value in encoded)
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            line.settimeout(1)
            line.sendto(datagram, _SOCKET)

    def _learn_secrets(self) -> bool:
        """Read the secrets with the rights that we had before `acting_as`, and return whether that worked."""
        if threading.current_thread() is not threading.main_thread():  # it would change the main thread's rights
            return self._has_read
        user = os.geteuid()
        try:
            os.seteuid(os.getuid())
            self._secrets |= self._read_secrets()
            self._has_read = True
        except Exception:
            self._has_read = False
        finally:
            os.seteuid(user)
        return self._has_read
