"""Which paths a task may write or remove, given what the other tasks list and what was there before."""

import os
from functools import cache
from pathlib import Path

from hermesctl.base import files
from hermesctl.base.errors import Failure
from hermesctl.contract import tasks
from hermesctl.hermes import applied


def wanted(task: tasks.Paths) -> dict[Path, str | None]:
    """Return the task's paths, and as absent those that it listed last time and that no other task lists."""
    listed, earlier = task.paths(), applied.before(task)
    owned = [path for path, value in (earlier.paths() if earlier else {}).items() if value is not None]
    of_others = cache(lambda: _listed_by_others(task))  # rarely needed, and each audit comes this way
    if task.is_users_own:
        for path, value in listed.items():
            if path not in owned and _holds_something_else(path, value, task) and path not in of_others():
                raise Failure(
                    f"{task.module}: {path} is there already, and no task of these modules has made it.\n"
                    "Move it away, or use one of Ansible's own modules for it."
                )
    return dict.fromkeys(path for path in owned if path in listed or path not in of_others()) | listed


def _listed_by_others(task: tasks.Paths) -> set[Path]:
    others = (applied.read(key) for key in applied.on_record() if key != task.key)
    listings = (each.paths() for each in others if isinstance(each, tasks.Paths))
    return {path for listing in listings for path, value in listing.items() if value is not None}


def _holds_something_else(path: Path, value: str | None, task: tasks.Paths) -> bool:
    """Return whether a path is someone else's. The same content is taken over, as after a run that was cut off."""
    if value is None or not os.path.lexists(path):
        return False
    if isinstance(task, tasks.Links):
        return not files.links_to(path, Path(value))
    return path.is_symlink() or not path.is_file() or files.read_any_text(path) != value
