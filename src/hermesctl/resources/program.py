"""This program itself."""

from pathlib import Path

import hermesctl
from hermesctl.base import files
from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks


def apply(task: tasks.Program, run: Run) -> None:
    origin = Path(hermesctl.__file__).parents[1]  # the zip file that we were imported from, or where it was unpacked
    running = (origin / "archive" if origin.is_dir() else origin).read_bytes()
    if layout.PROGRAM.is_file() and layout.PROGRAM.read_bytes() == running:
        run.permissions(layout.PROGRAM, 0o755)
    elif run.change(f"install {layout.PROGRAM}"):
        files.write(layout.PROGRAM, running, 0o755)
    if not layout.EMPTY.is_dir() and run.change(f"create {layout.EMPTY}"):
        layout.EMPTY.mkdir(parents=True)
