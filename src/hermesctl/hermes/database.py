"""Hermes' SQLite files."""

import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

_LEAST_FREE = 200_000_000


def reading(path: Path) -> "closing[sqlite3.Connection]":
    """Open a database and write nothing. With no -wal file nobody has it open, and a reader would leave one."""
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "mode=ro&immutable=1"
    return closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True))


def copy(path: Path, target: Path) -> None:
    """Copy under SQLite's read lock, as a plain copy of a database that is being written is corrupt."""
    path = path.resolve()  # the -wal file lies beside what a link leads to
    target.parent.mkdir(parents=True, exist_ok=True)
    if not _copy_if_read_only(path, target):
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=10, isolation_level=None)) as live:
            live.execute("BEGIN")
            live.execute("SELECT 1 FROM sqlite_master")  # takes the lock: `backup` would wait for it for ever
            if size(Path(f"{path}-wal")):
                with closing(sqlite3.connect(target)) as written:
                    written.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
                    live.backup(written)
            else:  # the file is the whole database, and the lock keeps writers and checkpoints out of it
                shutil.copyfile(path, target)
    shutil.copystat(path, target)


def _copy_if_read_only(path: Path, target: Path) -> bool:
    """Copy a read-only database in WAL mode that nobody has open. SQLite would fail on it, or leave files beside it."""
    is_writable = all(os.access(each, os.W_OK, effective_ids=True) for each in (path, path.parent))
    before = path.stat().st_mtime_ns
    if is_writable or not is_in_wal_mode(path) or Path(f"{path}-wal").exists():
        return False
    shutil.copyfile(path, target)
    return path.stat().st_mtime_ns == before  # or another user has written to it


def size(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_size
    return 0


def is_in_wal_mode(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(19)[18:] == b"\x02"


def is_the_disk_full(home: Path) -> bool:
    space = os.statvfs(home)
    return space.f_bavail * space.f_frsize < _LEAST_FREE or bool(space.f_files and space.f_favail < 100)
