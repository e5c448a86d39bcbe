"""The files as this process sees them: some are shown with other content, and all that it writes stays in memory.

So Hermes can try a config and secrets that are not in place yet, and its turn leaves no session, log or cache behind.
"""

import builtins
import io
import os
import sqlite3
from contextlib import suppress
from typing import Any

_WRITES = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_real_open, _real_stat = os.open, os.stat
_shown: dict[str, str] = {}  # by path, the file in memory that stands for it


def show(path: str, content: bytes) -> None:
    descriptor = os.memfd_create("overlay")
    os.write(descriptor, content)
    _shown[_name(path)] = _shown[os.path.realpath(path)] = f"/proc/self/fd/{descriptor}"


def set_up() -> None:
    open_file, connect = io.open, sqlite3.connect

    def open_through_the_overlay(*given: Any, **options: Any) -> Any:
        options["opener"] = options.get("opener") or _open
        return open_file(*given, **options)

    for module, name, replacement in (
        *((module, "open", open_through_the_overlay) for module in (builtins, io)),
        (os, "open", _open),
        (os, "stat", _stat),
        *((os, name, _replace) for name in ("replace", "rename")),
        *((os, name, lambda *_, **__: None) for name in ("chmod", "chown", "utime", "remove", "unlink")),
        (sqlite3, "connect", lambda _, *more, **options: connect(":memory:", *more, **options)),
    ):
        setattr(module, name, replacement)


def _name(path: Any) -> str:
    return "" if isinstance(path, int) else os.path.abspath(os.fsdecode(path))  # noqa: PTH100 - resolve would stat


def _open(path: Any, flags: int, *more: Any, **options: Any) -> int:
    name = _name(path)
    if flags & _WRITES and name not in _shown and not name.startswith(("/dev/", "/proc/")):
        content = b""
        with suppress(OSError), open(name, "rb") as original:  # noqa: PTH123
            content = b"" if flags & os.O_WRONLY else original.read()
        show(name, content)
    if name in _shown:
        return _real_open(_shown[name], flags & ~(os.O_EXCL | os.O_NOFOLLOW))
    return _real_open(path, flags, *more, **options)


def _stat(path: Any, **options: Any) -> os.stat_result:
    shown = _shown.get(_name(path))
    return _real_stat(shown) if shown else _real_stat(path, **options)


def _replace(source: Any, target: Any, **_: Any) -> None:
    if shown := _shown.pop(_name(source), None):
        _shown[_name(target)] = shown
