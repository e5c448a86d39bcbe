"""Writes that are whole or absent, and the records that we keep on disk."""

import fcntl
import hashlib
import json
import os
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hermesctl.base import typed
from hermesctl.base.errors import BadInput, Failure

Data = dict[str, Any]

SCHEMA = 1


def digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True, default=str).encode()).hexdigest()


def read_bytes(path: Path) -> bytes:
    """Only of a plain file: a pipe or a device in its place would keep us waiting for ever."""
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as stream:
        if not stat.S_ISREG(os.fstat(stream.fileno()).st_mode) and not path.samefile(os.devnull):
            raise BadInput(f"{path}: is not a plain file. Remove it.")
        return stream.read()


def read_text(path: Path) -> str:
    """The file's text with its line ends as they are; empty if there is no such file."""
    try:
        return read_bytes(path).decode("utf-8-sig")
    except FileNotFoundError:
        return ""
    except IsADirectoryError:
        raise BadInput(f"{path}: is not a plain file. Remove it.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path}: is not UTF-8 text. Save it as UTF-8.") from None


def read_any_text(path: Path) -> str:
    """For a file that is wholly ours: one that is no longer text is to be replaced, not refused."""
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
    """A JSON object, or an empty one if the file is missing or damaged."""
    try:
        data = json.loads(read_bytes(path))
    except (FileNotFoundError, ValueError):
        return {}
    return data if isinstance(data, dict) else {}


def write_json(path: Path, data: Data, mode: int = 0o600, group: int = -1) -> None:
    write(path, json.dumps(data, indent=1) + "\n", mode, group)


def read_record(path: Path) -> Data:
    record = read_json(path)
    if record.pop("schema", SCHEMA) != SCHEMA:
        raise Failure(f"{path}: was written by a newer hermes-host. Upgrade hermes-host, then run again.")
    return record


def read_ledger(path: Path, **shapes: Any) -> Data:
    """A record that the agent can write. An entry that has lost its shape counts as lost, and is written anew."""

    def fits(name: str, value: Any) -> bool:
        try:
            typed.load(shapes.get(name, Any), value, name)
        except typed.Mismatch:
            return False
        return True

    return {name: value for name, value in read_record(path).items() if fits(name, value)}


def write_record(path: Path, record: Data, mode: int = 0o644, group: int = -1) -> None:
    if not path.exists() or digest(read_record(path)) != digest(record):  # to Python, 1 equals True
        write_json(path, {"schema": SCHEMA, **record}, mode, group)


@contextmanager
def locked(path: Path, wait: float = 120) -> Iterator[None]:
    """Hold a lock that the kernel frees when its holder dies, so it cannot go stale."""
    path.parent.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + wait
    with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600)) as holder:
        while True:
            try:
                fcntl.flock(holder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise Failure(f"Another run holds {path}.\nTry again when it has ended.") from None
                time.sleep(0.05)
        yield
