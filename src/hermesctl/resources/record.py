"""A part of the desired state that no one reconciler owns."""

from hermesctl.base.run import Run
from hermesctl.contract import tasks
from hermesctl.hermes import declared


def apply(task: tasks.Record, run: Run) -> None:
    declared.keep(task.part(), run)
