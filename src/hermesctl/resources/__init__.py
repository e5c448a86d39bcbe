"""One reconciler for each Ansible module: `apply(task, run)` serves the run, `--check` and the audit."""

from importlib import import_module

from hermesctl.base.run import Run
from hermesctl.contract.tasks import Task


def apply(task: Task, run: Run) -> None:
    # Imported late, as the first ones run on a bare host, where the libraries of the others are missing.
    import_module(f"{__name__}.{task.module}").apply(task, run)
