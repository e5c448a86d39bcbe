"""The clones other than the brain."""

from hermesctl.base.run import Run
from hermesctl.contract import tasks
from hermesctl.hermes import agent
from hermesctl.services.git import clones
from hermesctl.services.git.repo import Trouble


def apply(task: tasks.Clones, run: Run) -> None:
    hosted = agent.hosted()
    with hosted.acting() if run.check else hosted.editing():
        for name, wanted in task.repos.items():
            try:
                clones.ensure(hosted, wanted, run)
            except Trouble as trouble:
                raise clones.with_advice(hosted, f"hermes_repos.{name}", trouble, "read") from None
