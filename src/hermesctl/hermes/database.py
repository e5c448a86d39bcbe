"""Hermes' SQLite files."""

import sqlite3
from contextlib import closing
from pathlib import Path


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
