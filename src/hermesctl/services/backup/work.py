"""Root's folder beside the agent's home. It is on the same disk, so that a new home can take the old one's place."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hermesctl.base import mounts
from hermesctl.base.errors import Failure
from hermesctl.contract import layout
from hermesctl.hermes.agent import Agent

TAKEN = "taken"  # in each snapshot: the manifest, the copies of the databases and root's records
_SPARE_BYTES = 200_000_000  # for the agent, which goes on writing


@dataclass(frozen=True)
class Manifest:
    format: int
    databases: list[str]  # from the top of the home


def fresh(name: str) -> Path:
    """Make an empty folder that nobody but root can enter."""
    layout.BACKUP_WORK.mkdir(exist_ok=True)
    layout.BACKUP_WORK.chmod(0o711)
    remove(folder := layout.BACKUP_WORK / name)
    folder.mkdir(mode=0o700)
    return folder


@contextmanager
def temporary(name: str) -> Iterator[Path]:
    try:
        yield fresh(name)
    finally:
        remove(layout.BACKUP_WORK / name)


def remove(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)


def for_the_agent(hosted: Agent, folder: Path) -> Path:
    folder.mkdir(mode=0o700)
    os.chown(folder, hosted.user.pw_uid, hosted.user.pw_gid)
    folder.parent.chmod(0o711)
    return folder


def require_room(size: int, what: str) -> None:
    if (free := shutil.disk_usage(layout.HOME.parent).free) < size + _SPARE_BYTES:
        raise Failure(
            f"The disk has {free / 1e6:.0f} MB free, and {what} needs {(size + _SPARE_BYTES) / 1e6:.0f} MB.\n"
            "Make room, or raise lxc.disk."
        )


def require_a_replaceable_home() -> None:
    """Refuse a host on which a restore could not exchange the home, long before one is needed."""
    if layout.HOME.resolve() != layout.HOME or layout.HOME in mounts.points_in(layout.HOME):
        raise Failure(
            f"{layout.HOME} is a mount or a link, so a restore could not replace it in one step. "
            f"Mount the disk on {layout.HOME.parent} instead."
        )
    with temporary("trial") as folder:
        for name in "ab":
            (folder / name).mkdir()
        try:
            mounts.exchange(folder / "a", folder / "b")
            with mounts.guarded(folder):
                pass
        except OSError as error:
            raise Failure(
                f"Backups cannot work on this host: {error.strerror}. They need a container with the feature nesting, "
                "and ext4, XFS, Btrfs or ZFS 2.2 or later."
            ) from None
