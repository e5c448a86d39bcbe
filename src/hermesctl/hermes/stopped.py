"""Whether the owner has stopped the agent. The mark is an empty file, which cannot be damaged and fits a full disk."""

import time
from contextlib import suppress
from pathlib import Path

from hermesctl.base import files, log
from hermesctl.base.errors import Failure
from hermesctl.contract import layout

TO_START = "To start it: hermes-host start HOST"
UNPROVED = (
    "The agent stays stopped, so this is not proved: that the gateway starts, connects and loads its plugins, "
    f"and that the MCP servers, the dashboard and Swamp start. {TO_START}"
)


def since() -> int:
    """Return when the agent was stopped, or 0 if it is not."""
    return min(filter(None, map(_time_of, _marks())), default=0)


def until() -> int:
    """Return the last moment at which the agent was stopped, or 0 if it never was."""
    now, started = int(time.time()), _time_of(layout.STARTED)
    return now if since() else started if started <= now else 0


def in_words() -> str:
    return f"The agent has been stopped since {time.strftime('%Y-%m-%d %H:%M:%S %Z', time.localtime(since()))}."


def meanwhile() -> str:
    return "The agent stays stopped." if since() else "The agent keeps running."


def refuse() -> None:
    if since():
        raise Failure(f"Refused: {in_words()}\n{TO_START}")


def mark() -> bool:
    """Place the marks, and return whether one of them will outlast a reboot."""
    for path in _marks():
        with log.ignoring(OSError):
            if not path.exists():
                path.touch(0o644)
    return any(path.exists() for path in _marks()[1:])


def lift() -> None:
    layout.STARTED.touch(0o644)
    for path in _marks():
        path.unlink(missing_ok=True)


def _marks() -> list[Path]:
    return [layout.STOPPED_IN_RAM, layout.STOPPED, *filter(None, [files.backup_copy(layout.STOPPED)])]


def _time_of(path: Path) -> int:
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        return max(int(path.lstat().st_mtime), 1)
    return 0
