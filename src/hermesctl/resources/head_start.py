"""The tasks of a fresh host in one round trip, with their slow installs side by side.

No failure is reported here. In its turn the task finds its work undone, tries it again, and says what is wrong.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import Any

from hermesctl import resources
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import tasks
from hermesctl.contract.exchange import Done
from hermesctl.resources import archives, npm
from hermesctl.services.releases import build
from hermesctl.services.store import apt

_FOR_NPM = ("nodejs", "npm")


def apply(task: tasks.HeadStart, run: Run) -> dict[str, Done]:
    """Gives, by digest, the tasks that need not come to the host: those before the first that fails."""
    failed, done = _install_side_by_side([step.task() for step in task.steps], run), {}
    for step in takewhile(lambda step: step.task() not in failed, task.steps):
        each = step.task()
        own = replace(run, changes=[], notes=[], secrets={name: run.secrets[name] for name in each.secrets()})
        try:
            resources.apply_and_keep(each, step.role, own)
        except (Failure, OSError):
            run.notes += own.notes  # some are given only once
            break
        done[each.digest], run.has_fresh_apt_lists = Done(own.changes, own.notes), own.has_fresh_apt_lists
    return done


def _install_side_by_side(coming: list[tasks.Task], run: Run) -> list[tasks.Task]:
    """apt keeps one core busy, and the builds take the other. Gives the tasks whose install has failed."""
    from_apt = [each for each in coming if isinstance(each, tasks.Packages)]
    from_npm = [each for each in coming if isinstance(each, tasks.Npm) and each.packages]
    for_npm = {each.id: [name for name in each.names if name in _FOR_NPM] for each in from_apt}
    others = [name for each in from_apt for name in each.names if name not in _FOR_NPM]

    def succeeds(install: Callable[[Any, Run], None], what: object) -> bool:
        with suppress(Failure, OSError):
            install(what, own := Run(has_fresh_apt_lists=run.has_fresh_apt_lists))
            run.changes.extend(own.changes)
            return True
        return False

    with ThreadPoolExecutor(2, initializer=_give_way_to_apt) as pool:
        first: dict[type[tasks.Task], Any] = {tasks.Release: build.ensure, tasks.Archives: archives.apply}
        builds = [(each, pool.submit(succeeds, first[type(each)], each)) for each in coming if type(each) in first]
        if from_npm:
            with suppress(Failure, OSError), apt.downloading(others, run):
                if succeeds(apt.install, for_npm):
                    builds += [(each, pool.submit(succeeds, npm.apply, each)) for each in from_npm]
        has_all = succeeds(apt.install, {each.id: each.names for each in from_apt})
    return [*(() if has_all else from_apt), *(each for each, built in builds if not built.result())]


def _give_way_to_apt() -> None:
    os.nice(10)  # on Linux, for this thread and the programs that it starts
