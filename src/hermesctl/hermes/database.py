"""Hermes' SQLite files."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

_LEAST_FREE = 200_000_000


def reading(path: Path) -> "closing[sqlite3.Connection]":
    """With no -wal file nobody has it open, and even a reader would leave one behind."""
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "mode=ro&immutable=1"
    return closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True))


def is_in_wal_mode(path: Path) -> bool:
    """By its header."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(19)[18:] == b"\x02"


def is_the_disk_full(home: Path) -> bool:
    space = os.statvfs(home)
    return space.f_bavail * space.f_frsize < _LEAST_FREE or bool(space.f_files and space.f_favail < 100)
