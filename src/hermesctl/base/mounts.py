"""What Linux can do with a whole folder in one step, and Python has no call for."""

import ctypes
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_LIBC = ctypes.CDLL(None, use_errno=True)
_HERE, _RECURSIVE = -100, 0x8000  # AT_FDCWD and AT_RECURSIVE
_NEW_NAMESPACE, _BIND, _ALL_BELOW, _FOLLOWER = 0x20000, 0x1000, 0x4000, 0x80000
_READ_ONLY, _NO_LINKS, _DETACH, _EXCHANGE = 0x1, 0x200000, 2, 2


def exchange(one: Path, other: Path) -> None:
    _call("renameat2", one, _HERE, bytes(one), _HERE, bytes(other), _EXCHANGE)


@contextmanager
def shown_at(place: Path, folder: Path) -> Iterator[None]:
    """Mount the folder at that place, for this thread and its children alone."""
    _call("unshare", place, _NEW_NAMESPACE)
    _call("mount", place, None, b"/", None, ctypes.c_ulong(_ALL_BELOW | _FOLLOWER), None)
    _call("mount", place, bytes(folder), bytes(place), None, ctypes.c_ulong(_BIND | _ALL_BELOW), None)
    try:
        yield
    finally:
        _call("umount2", place, bytes(place), _DETACH)


@contextmanager
def guarded(folder: Path) -> Iterator[None]:
    """Have the kernel follow no link in a folder, not even one that is planted while a child of ours reads there."""
    with shown_at(folder, folder):
        flags = (ctypes.c_uint64 * 4)(_READ_ONLY | _NO_LINKS)
        _call("mount_setattr", folder, _HERE, bytes(folder), _RECURSIVE, flags, ctypes.c_size_t(ctypes.sizeof(flags)))
        yield


def points_in(folder: Path) -> list[Path]:
    """Return the mount points in a folder, with the folder itself if it is one."""
    escaped = (line.split()[1] for line in Path("/proc/thread-self/mounts").read_bytes().splitlines())
    plain = (re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), each) for each in escaped)
    return [path for each in plain if (path := Path(os.fsdecode(each))).is_relative_to(folder)]


def _call(name: str, about: Path, *arguments: object) -> None:
    if getattr(_LIBC, name)(*arguments):
        raise OSError(ctypes.get_errno(), f"{os.strerror(ctypes.get_errno())} ({name})", str(about))
