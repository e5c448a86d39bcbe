"""Root's text files."""

from hermesctl.base.run import Run
from hermesctl.contract import tasks
from hermesctl.services.store import paths


def apply(task: tasks.Files, run: Run) -> None:
    for path, text in paths.wanted(task).items():
        run.file(path, text)
