"""The firewall rules for the agent's user."""

import os

from hermesctl.base.run import Run
from hermesctl.contract import tasks
from hermesctl.services import egress
from hermesctl.services.store import apt


def apply(task: tasks.Egress, run: Run) -> None:
    if task.allow is None and egress.TABLE.last_loaded() and run.change("remove the egress rules"):
        egress.load("")
    apt.ensure(task.packages_id, [] if task.allow is None else task.packages, run)
    if task.allow is not None and os.geteuid() == 0:  # only root can list them
        rules = egress.rules(task.allow, closes_private=task.closes_private, closes_public=task.closes_public)
        # With a package to install, there may be no nft to ask.
        if (run.changes or not egress.TABLE.is_loaded(rules)) and run.change("load the egress rules"):
            egress.load(rules)
