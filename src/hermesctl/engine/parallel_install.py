"""The slow installs of a fresh host, side by side.

No failure is reported here. In its turn the resource finds its work undone, tries it again, and says what is wrong.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

from hermesctl import resources
from hermesctl.base import log
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import tasks
from hermesctl.contract.exchange import Resource
from hermesctl.resources import archives, npm, program
from hermesctl.services.releases import build
from hermesctl.services.store import apt

_BASE = "base"  # the id of the role's packages
_FOR_NPM = ("nodejs", "npm")


def install(listed: list[Resource], run: Run) -> None:
    """Install the packages, Hermes and the tools that the list has.

    dpkg installs one package at a time, and takes longest, so it must never wait. It goes in three rounds: what Hermes'
    build needs, what npm's builds need, and the rest. Each round fetches the packages of the next.
    """

    def of_kind(kind: type[tasks.Task]) -> list[Resource]:
        return [each for each in listed if isinstance(each.loaded, kind)]

    everything = {task.id: task.names for each in listed if isinstance(task := each.loaded, tasks.Packages)}
    if _BASE not in everything or not of_kind(tasks.Release):
        return
    base = {_BASE: everything[_BASE]}
    from_npm = [each for each in of_kind(tasks.Npm) if each.arguments["packages"]]
    for_npm = {key: [name for name in names if name in _FOR_NPM and from_npm] for key, names in everything.items()}

    def succeeds(name: str, role: str, work: Callable[[Run], object]) -> bool:
        with log.ignoring(Failure, OSError), replace(run).step(name, role) as step:  # a copy, as threads share `run`
            work(step)
            run.has_fresh_apt_lists |= step.has_fresh_apt_lists
            return True
        return False

    def install_round(name: str, now: dict[str, list[str]], then: dict[str, list[str]]) -> bool:
        later = [each for owner, names in then.items() for each in names if each not in now.get(owner, ())]
        with log.ignoring(Failure, OSError), apt.downloading(later, run):
            return succeeds(name, "base", partial(apt.install, now, is_for_good=now is base))
        return False

    with ThreadPoolExecutor(2, initializer=_give_way_to_apt) as pool:

        def begin(chosen: list[Resource], work: Callable[[Any, Run], object]) -> None:
            builds.extend(pool.submit(succeeds, each.name, each.role, partial(work, each.loaded)) for each in chosen)

        builds: list[Any] = []
        for each in of_kind(tasks.User):
            if not succeeds(each.name, each.role, partial(resources.apply, each.loaded)):
                return
        if not install_round("Install the base packages", base, for_npm if from_npm else everything):
            return
        begin(of_kind(tasks.Release), build.ensure)
        begin(of_kind(tasks.Archives), archives.apply)
        if from_npm and install_round("Install Node.js", for_npm, everything):
            begin(from_npm, npm.apply)
        begin(of_kind(tasks.Program), program.apply)
        succeeds("Install the other Debian packages", "base", partial(apt.install, everything))
    for built in builds:
        built.result()  # which raises a fault of our own


def _give_way_to_apt() -> None:
    """Run this thread and its programs on idle time only. With `nice`, dpkg's many processes would still queue."""
    with log.ignoring(OSError):
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
