"""Debian packages."""

from hermesctl.base.run import Run
from hermesctl.contract import tasks
from hermesctl.services.store import apt


def apply(task: tasks.Packages, run: Run) -> None:
    apt.ensure(task.id, task.names, run, keep_config=task.is_users_own)
