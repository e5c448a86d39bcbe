"""Commands that are links."""

from pathlib import Path

from hermesctl.base.run import Run
from hermesctl.contract import tasks
from hermesctl.hermes import applied
from hermesctl.services.store import commands


def apply(task: tasks.Links, run: Run) -> None:
    earlier = (applied.before(task) or task).commands
    wanted = {name: Path(target) for name, target in task.commands.items() if target}
    commands.ensure(wanted, lambda link: str(link.readlink()) == earlier.get(link.name), run)
