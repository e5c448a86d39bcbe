"""What every host needs: packages, and this program under each of its names."""

from pathlib import Path

import hermesctl
from hermesctl import files, layout
from hermesctl.files import Data
from hermesctl.steps import Run, packages


def reconcile(desired: Data, run: Run) -> None:
    packages.ensure("base", desired["packages"], run)
    running = Path(hermesctl.__file__).parents[1].read_bytes()  # the zip file that we were imported from
    if not layout.PROGRAM.is_file() or layout.PROGRAM.read_bytes() != running:
        if run.change(f"install {layout.PROGRAM}"):
            files.write(layout.PROGRAM, running, 0o755)
    else:
        run.permissions(layout.PROGRAM, 0o755)
    for name in desired["commands"]:
        run.link(layout.BIN / name, layout.PROGRAM)
    if not layout.EMPTY.is_dir() and run.change(f"create {layout.EMPTY}"):
        layout.EMPTY.mkdir(parents=True)
    run.record("base", desired)
