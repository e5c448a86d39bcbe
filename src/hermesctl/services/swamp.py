"""Swamp's scheduler."""

import os
import time
from typing import NoReturn

from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import layout
from hermesctl.contract.desired import Config
from hermesctl.hermes import agent
from hermesctl.services.gateway import unit

_SECONDS_TO_FAIL = 3  # a server that cannot start says so at once


def keep_serving(run: Run) -> None:
    """Keep `swamp serve` running, as a workflow's schedule fires only then."""
    unit.keep_on(layout.SWAMP_UNIT, "Swamp's scheduler", run)
    if run.changes and not run.check:
        time.sleep(_SECONDS_TO_FAIL)
        if not unit.is_on(layout.SWAMP_UNIT):
            raise Failure(
                f"`swamp serve` does not stay up, so no schedule would fire.\nSee: journalctl -u {layout.SWAMP_UNIT}"
            )


def serve() -> NoReturn:
    """Become the scheduler. A workflow gets the variables that it has when the plugin runs it."""
    environment = (hosted := agent.hosted()).become() | hosted.variables()
    if (swamp := hosted.declared.required(Config).swamp) is None:
        raise Failure("Swamp is not declared.")
    os.chdir(swamp.repo)
    os.execve(layout.BIN / "swamp", ["swamp", "serve"], environment)
