"""Writes that are whole or absent, and the records that we keep on disk."""

import fcntl
import hashlib
import json
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from hermesctl.base import log, process
from hermesctl.base.errors import BadInput, Failure

Data = dict[str, Any]

SCHEMA = 1

# Each of root's records has a backup copy, which is read in its place while it is damaged or missing.
RECORDS, BACKUP_COPIES = "/var/lib/hermes-host", "/var/backups/hermes-host"
# The absence of these has a meaning, so they must never come back: journals, and the tasks that a user has written.
_WITHOUT_A_COPY = ("way-back.json", "upgrade.json", "restore.json", "applied/*.own-*.json")
DAMAGED = ".damaged"  # the suffix of the file that says so of a record which has been written anew since


def digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True, default=str).encode()).hexdigest()


def digest_at(path: Path) -> str:
    """Return the sha256 of a file of any size, or nothing if no plain file is there."""
    with suppress(PermissionError):
        if not path.is_file():
            return ""
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    return "unreadable"


def read_bytes(path: Path) -> bytes:
    """Return the content of a plain file. A pipe or a device is refused, as it would keep us waiting for ever."""
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as stream:
        if not stat.S_ISREG(os.fstat(stream.fileno()).st_mode) and not path.samefile(os.devnull):
            raise BadInput(f"{path}: is not a plain file. Remove it.")
        return stream.read()


def read_text(path: Path) -> str:
    """Return the file's text with its line ends as they are. It is empty if there is no such file."""
    try:
        return read_bytes(path).decode("utf-8-sig")
    except FileNotFoundError:
        return ""
    except IsADirectoryError:
        raise BadInput(f"{path}: is not a plain file. Remove it.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path}: is not UTF-8 text. Save it as UTF-8.") from None


def read_any_text(path: Path) -> str:
    """Return the text of a file that is wholly ours, and so is replaced and not refused if it is no longer text."""
    return read_bytes(path).decode(errors="replace") if path.exists() else ""


def write(path: Path, content: str | bytes, mode: int | None = None, group: int = -1) -> None:
    """Replace a file in one step. A link stays a link, and without `mode` the file keeps its own."""
    path = path.resolve()
    if mode is None:
        mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o600
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".tmp")
        try:
            with os.fdopen(descriptor, "wb") as stream:
                os.fchown(descriptor, -1, group)
                os.fchmod(descriptor, mode)
                stream.write(content.encode() if isinstance(content, str) else content)
                stream.flush()
                os.fsync(descriptor)
            Path(draft).replace(path)
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise Failure(f"{path}: cannot be written ({error.strerror}). It is unchanged.") from None


def link(path: Path, target: Path) -> None:
    """Point a symbolic link at `target` in one step."""
    draft = path.with_name(f".{path.name}.tmp")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.unlink(missing_ok=True)
    draft.symlink_to(target)
    draft.replace(path)


def links_to(path: Path, target: Path) -> bool:
    return path.is_symlink() and path.readlink() == target


def read_json(path: Path) -> Data:
    """Return the file's JSON object, or an empty one if the file is missing or damaged."""
    try:
        data = json.loads(read_bytes(path))
    except (FileNotFoundError, ValueError, RecursionError):
        return {}
    return data if isinstance(data, dict) else {}


def write_json(path: Path, data: Data, mode: int = 0o600, group: int = -1) -> None:
    write(path, json.dumps(data, indent=1) + "\n", mode, group)


def read_record(path: Path) -> Data:
    """Read a record, or its backup copy if it is damaged or missing. One that is lost altogether is empty."""
    record = read_json(path)
    if "schema" not in record and (copy := backup_copy(path)):
        record = read_json(copy)
    if record.pop("schema", SCHEMA) != SCHEMA:
        raise Failure(f"{path}: was written by a newer hermes-host. Upgrade hermes-host, then run again.")
    return record


def write_record(path: Path, record: Data, mode: int = 0o644, group: int = -1) -> None:
    """Write a record and its backup copy, each only if it differs."""
    read_record(path)  # refuses one of a later schema
    whole, copy = {"schema": SCHEMA, **record}, backup_copy(path)
    if copy and is_damaged(path):
        mark_as_damaged(path)
    if digest(read_json(path)) != digest(whole):  # to Python, 1 equals True
        write_json(path, whole, mode, group)
    if copy and digest(read_json(copy)) != digest(whole):
        with log.ignoring(Failure):
            write_json(copy, whole, mode, group)
            return
        with log.ignoring(OSError):  # on a full disk, no copy is better than one that is out of date
            copy.unlink()


def remove_record(path: Path) -> None:
    """Delete a record for good. Its copy goes first, or a kill would make the record look lost."""
    for each in filter(None, (backup_copy(path), path)):
        each.unlink(missing_ok=True)


def has_record(path: Path) -> bool:
    return any(each.exists() for each in (path, backup_copy(path)) if each)


def is_sound(path: Path) -> bool:
    """Return whether this very file holds a record, of any schema."""
    return "schema" in read_json(path)


def is_damaged(path: Path) -> bool:
    """Return whether a record has been written, and is no longer there in one piece."""
    return not is_sound(path) and has_record(path) and not is_sound(path)  # it may have been written meanwhile


def mark_as_damaged(path: Path) -> None:
    """Leave a trace of the damage for the audit, before the record is written anew."""
    with log.ignoring(OSError):
        Path(f"{path}{DAMAGED}").touch()


def backup_copy(path: Path) -> Path | None:
    root, is_roots, name = str(path).partition(f"{RECORDS}/")
    has_one = is_roots and not any(map(path.match, _WITHOUT_A_COPY))
    return Path(f"{root}{BACKUP_COPIES}", name) if has_one else None


def sync_file_system(path: Path) -> None:
    """Wait until all that has been written to the file system of `path` is on disk."""
    import ctypes  # slow to import, and rarely needed

    descriptor = os.open(path, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise Failure(f"{path}: cannot be written to disk ({os.strerror(ctypes.get_errno())}).")
    finally:
        os.close(descriptor)


def try_lock(stream: IO[Any], kind: int = fcntl.LOCK_EX) -> bool:
    """Take the lock on an open file without waiting, and return whether it was free."""
    try:
        fcntl.flock(stream, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def locked(path: Path, wait: float = 120) -> Iterator[None]:
    """Hold a lock that the kernel frees when its holder dies, so it cannot go stale."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600)) as holder:
        if not process.poll(lambda: try_lock(holder), wait, 0.05):
            raise Failure(f"Another run holds {path}.\nTry again when it has ended.")
        yield
