"""The proofs that come before any change."""

from dataclasses import replace

from hermesctl.base.run import Loaded, Run
from hermesctl.contract import tasks
from hermesctl.hermes import agent
from hermesctl.services.converge import proof
from hermesctl.services.releases import build


def apply(task: tasks.Prove, run: Run) -> None:
    hosted = agent.hosted()
    is_upgrade = not build.is_in_use(hosted, task.release)
    proof.before_the_change(hosted, task.configuration(), replace(run, reloads=[Loaded.RELEASE] * is_upgrade))
