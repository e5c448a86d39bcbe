"""The lock that lets one converge at a time change the host. The kernel frees it when its holder dies."""

import fcntl
import os
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import BinaryIO

from hermesctl.base import files, process
from hermesctl.base.errors import Failure
from hermesctl.contract import layout

WAIT_SECONDS = 35
_WAIT_FOR_AN_END_SECONDS = 1800
_ENDING = "It is about to end."


@contextmanager
def held(name: str, abandoned: Future[None]) -> Iterator[None]:
    """Hold the lock for a converge. Wait briefly for another run, and longer for one that is rolling back."""
    with _opened() as lock:
        is_ours = process.poll(lambda: files.try_lock(lock), WAIT_SECONDS)
        if not is_ours and _ENDING in files.read_text(layout.LOCK_HOLDER).splitlines():
            is_ours = process.poll(lambda: files.try_lock(lock), _WAIT_FOR_AN_END_SECONDS)
        if not is_ours:
            raise Failure(f"Refused: {holder()}.\nWhen that run has ended, run this one again.")
        with _signed(lock, name) as signature:
            # Through the open file, as the callback's thread may have only the agent's rights.
            abandoned.add_done_callback(lambda _: signature.closed or signature.write(f"{_ENDING}\n".encode()))
            yield


@contextmanager
def held_for_a_rollback() -> Iterator[None]:
    """Hold the lock, however long the converge that has it takes."""
    with _opened() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with _signed(lock, "A rollback") as signature:
            signature.write(f"{_ENDING}\n".encode())
            yield


def is_held() -> bool:
    with _opened() as lock:
        return not files.try_lock(lock, fcntl.LOCK_SH)


def holder() -> str:
    return files.read_text(layout.LOCK_HOLDER).partition("\n")[0] or "a restore or a restart is at work on this host"


def last_taken() -> int:
    """Return a number that changes with each converge and each `stop`."""
    with _opened() as lock:
        return os.fstat(lock.fileno()).st_mtime_ns


def outdate_audits() -> None:
    """Change `last_taken`, so that an audit which is running now is not believed."""
    with _opened() as lock:
        os.utime(lock.fileno())


def _opened() -> BinaryIO:
    # Only root may open it, or the agent could keep out the converge that takes its rights away.
    return open(layout.CONVERGE_LOCK, "ab", opener=lambda path, flags: os.open(path, flags, 0o600))


@contextmanager
def _signed(lock: BinaryIO, name: str) -> Iterator[BinaryIO]:
    os.utime(lock.fileno())
    try:
        with layout.LOCK_HOLDER.open("wb", buffering=0) as signature:
            signature.write(f"{name} has been converging this host since {time.strftime('%H:%M:%S %Z')}\n".encode())
            yield signature
    finally:
        layout.LOCK_HOLDER.unlink(missing_ok=True)
        fcntl.flock(lock, fcntl.LOCK_UN)  # a fork of ours may still have the file open
