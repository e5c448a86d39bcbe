"""Root's text files."""

from pathlib import Path

from hermesctl.base.run import Run
from hermesctl.contract import tasks
from hermesctl.hermes import applied


def apply(task: tasks.Files, run: Run) -> None:
    earlier = (applied.before(task) or task).content
    for path, text in (dict.fromkeys(earlier) | task.content).items():
        run.file(Path(path), text)
