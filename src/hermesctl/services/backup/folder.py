"""A repository in a folder, which is a backup only while the disk that should hold it is mounted."""

import os
from pathlib import Path

from hermesctl.base import files, mounts
from hermesctl.base.errors import Failure
from hermesctl.contract import layout

FSTAB = Path("/etc/fstab")
_ROOT = Path("/")
_IN_MEMORY = ("/run", "/tmp", "/dev", "/dev/shm")


def is_lost_with_the_host(folder: Path) -> bool:
    """Return whether the folder, which need not exist, is on the agent's own disk or in memory."""
    return _mount_point_of(folder) in (_ROOT, _mount_point_of(layout.HOME), *map(Path, _IN_MEMORY))


def require_its_mount(folder: Path) -> None:
    """Refuse a folder that lies under a mount of /etc/fstab while that is absent."""
    os.path.lexists(folder)  # an automount is made at first use
    lines = (line.split() for line in files.read_any_text(FSTAB).splitlines())
    for place in (Path(line[1].replace(r"\040", " ")) for line in lines if line[1:] and not line[0].startswith("#")):
        if folder.resolve().is_relative_to(place) and place not in mounts.points_in(place):
            raise Failure(
                f"{place} is not mounted, so {folder} would be on the agent's own disk.\nMount it, on the host."
            )


def require_another_disk(folder: Path) -> None:
    """Refuse to make a repository where a mount is missing."""
    if is_lost_with_the_host(folder):
        raise Failure(
            f"Nothing is mounted at or above {folder}, so a repository there would be lost with the agent.\n"
            "Mount another machine's disk there, or declare another repository."
        )


def _mount_point_of(path: Path) -> Path:
    points, place = set(mounts.points_in(_ROOT)), path.resolve()
    return next((each for each in (place, *place.parents) if each in points), _ROOT)
