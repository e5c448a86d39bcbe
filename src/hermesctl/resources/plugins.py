"""Plugins' code."""

from hermesctl.base.run import Run
from hermesctl.contract import tasks
from hermesctl.services.configuration import plugins


def apply(task: tasks.Plugins, run: Run) -> None:
    plugins.fetch(task.plugins, run)
