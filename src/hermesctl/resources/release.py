"""Hermes itself. Where one is in use already, the gateway's task makes the switch."""

from hermesctl.base.run import Loaded, Run
from hermesctl.contract import layout, tasks
from hermesctl.hermes import agent, declared, records
from hermesctl.services.releases import build, downgrade, installer
from hermesctl.services.store import apt, own_packages


def apply(task: tasks.Release, run: Run) -> None:
    hosted = agent.hosted()
    downgrade.check(hosted, task)
    build.ensure(task, run)
    downgrade.check(hosted, task)  # now that a commit's source is here
    own_packages.show_to_each_python(run)
    if build.record_of(hosted, task).installer:
        apt.ensure(task.packages_id, task.installer_packages, run)
    if not records.is_installed():
        if run.change(f"use Hermes {task.version}"):
            build.use(hosted, task, run)
    elif not build.is_in_use(hosted, task):
        run.change(f"prepare the switch to Hermes {task.version}")
        run.reloads.append(Loaded.RELEASE)
    with hosted.acting():
        for path in installer.published_commands(hosted):
            if run.change(f"remove {path}, which passes over {layout.BIN / 'hermes'}"):
                path.unlink()
    declared.keep(task, run)
