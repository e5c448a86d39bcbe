"""The tasks of a fresh host in one round trip, with their slow installs side by side.

No failure is reported here. In its turn the task finds its work undone, tries it again, and says what is wrong.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import invalidate_caches
from itertools import takewhile
from typing import Any

from hermesctl import resources
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import tasks
from hermesctl.contract.exchange import Done
from hermesctl.services.store import apt

_BASE = "base"  # the id of the role's task
_FOR_NPM = ("nodejs", "npm")


def apply(task: tasks.HeadStart, run: Run) -> dict[str, Done]:
    """Gives, by digest, the tasks that need not come to the host: those before the first that fails."""
    coming, done = [(step.task(), step.role) for step in task.steps], {}
    failed = _install_side_by_side([each for each, _ in coming], run)
    for each, role in takewhile(lambda step: step[0] not in failed, coming):
        own = replace(run, changes=[], notes=[], secrets={name: run.secrets[name] for name in each.secrets()})
        try:
            resources.apply_and_keep(each, role, own)
        except (Failure, OSError):
            run.notes += own.notes  # some are given only once
            break
        done[each.digest], run.has_fresh_apt_lists = Done(own.changes, own.notes), own.has_fresh_apt_lists
    return done


def _install_side_by_side(coming: list[tasks.Task], run: Run) -> list[tasks.Task]:
    """Gives the tasks whose install has failed.

    dpkg installs one package at a time, and takes longest, so it must never wait. It goes in three rounds: what our
    own code and Hermes' build need, what npm's builds need, and the rest. Each round fetches the packages of the next.
    """
    from_apt = [each for each in coming if isinstance(each, tasks.Packages)]
    from_npm = [each for each in coming if isinstance(each, tasks.Npm) and each.packages]
    everything = {each.id: each.names for each in from_apt}
    base = {each.id: each.names for each in from_apt if each.id == _BASE}
    for_npm = {each.id: [name for name in each.names if name in _FOR_NPM and from_npm] for each in from_apt}

    def succeeds(install: Callable[[Any, Run], None], what: object) -> bool:
        with suppress(Failure, OSError):
            install(what, own := Run(has_fresh_apt_lists=run.has_fresh_apt_lists))
            run.changes.extend(own.changes)
            return True
        return False

    def install(now: dict[str, list[str]], then: dict[str, list[str]]) -> bool:
        later = [name for owner, names in then.items() for name in names if name not in now.get(owner, ())]
        with suppress(Failure, OSError), apt.downloading(later, run):
            return succeeds(partial(apt.install, is_for_good=now is base), now)
        return False

    if not install(base, for_npm if from_npm else everything):
        return list(from_apt)
    invalidate_caches()  # these need the libraries that have just come
    from hermesctl.resources import archives, npm, program
    from hermesctl.services.releases import build

    with ThreadPoolExecutor(2, initializer=_give_way_to_apt) as pool:
        first: dict[type[tasks.Task], Any] = {tasks.Release: build.ensure, tasks.Archives: archives.apply}
        builds = [(each, pool.submit(succeeds, first[type(each)], each)) for each in coming if type(each) in first]
        if from_npm and install(for_npm, everything):
            builds += [(each, pool.submit(succeeds, npm.apply, each)) for each in from_npm]
        builds += [(each, pool.submit(succeeds, program.apply, each)) for each in coming if type(each) is tasks.Program]
        has_all = succeeds(apt.install, everything)
    failed = [each for each in from_apt if not has_all and each.id != _BASE]
    return [*failed, *(each for each, built in builds if not built.result())]


def _give_way_to_apt() -> None:
    """For this thread and the programs that it starts. With `nice`, dpkg's many processes would still queue."""
    with suppress(OSError):
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
