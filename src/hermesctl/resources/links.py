"""Commands that are links."""

from pathlib import Path

from hermesctl.base.run import Run
from hermesctl.contract import tasks
from hermesctl.hermes import applied
from hermesctl.services.store import commands, paths


def apply(task: tasks.Links, run: Run) -> None:
    wanted, earlier = paths.wanted(task), (applied.before(task) or task).paths()
    targets = {path.name: Path(target) for path, target in wanted.items() if target}
    commands.ensure(targets, lambda link: link in wanted and str(link.readlink()) == earlier.get(link), run)
