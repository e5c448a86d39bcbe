"""Taking all that converges have set up off a machine. The agent's user, its home and Debian's packages stay.

Each step can be repeated. The workstation then deletes hermesctl itself, which it can also do once hermesctl is gone.
"""

import re
import shutil
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

from hermesctl import resources
from hermesctl.base import files, mounts, process
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks
from hermesctl.hermes import applied, lock, undo_log
from hermesctl.hermes.agent import Agent
from hermesctl.resources import sshd
from hermesctl.services import action_journal
from hermesctl.services.backup import state
from hermesctl.services.configuration import hook_consent, plugins, skills
from hermesctl.services.gateway import kill

_AT_VARIABLE = re.compile(r"(?ms)^(\w+)=.*?; export \1\n")


def folders() -> list[Path]:
    """Return the folders that are wholly ours. /opt/hermes itself may be older than we are."""
    in_opt = [path for path in vars(layout).values() if isinstance(path, Path) and path.parent == layout.OPT]
    copies = files.backup_copy(layout.STATE / "any")
    return [*in_opt, *action_journal.folders(), layout.RESTIC_CACHE, *([copies.parent] if copies else []), layout.STATE]


def require_only_our_own(elsewhere: list[Path]) -> None:
    """Refuse to go on if a mount, or one of these paths, would be deleted with a folder of ours."""
    for folder in map(Path.resolve, folders()):
        for path in (*mounts.points_in(folder), *map(Path.resolve, elsewhere)):
            if path.is_relative_to(folder):
                raise Failure(f"{path} is a mount or a repository, and would be deleted with {folder}.\nMove it away.")


def uninstall(hosted: Agent, *, is_by_ssh: bool) -> list[str]:
    """Remove what the records list, then our folders. Return what is left, for the owner."""
    run = Run(is_by_ssh=is_by_ssh)
    with lock.held("`retire`", Future()):
        # Without the first, Hermes counts as gone. Without the second, no reconciler removes a package.
        for path in (layout.RELEASE_RECORD, layout.PACKAGE_LEDGER):
            files.remove_record(path)
        for name in (undo_log.UNIT, layout.UNIT):  # no list has the first, and the resource units spares the second
            process.attempt(["systemctl", "disable", "--now", name])
        run.file(layout.UNITS / undo_log.UNIT, None)
        listed = list(filter(None, map(applied.read, applied.on_record())))
        listed.sort(key=lambda task: not isinstance(task, tasks.Units))  # so that no timer interferes
        staying = [what for task in listed if (what := _remove(task, run))]
        _detach_the_home(hosted, run)
        state.leave_with_the_home(hosted)
        process.output(["systemctl", "daemon-reload"])
        staying += [*_free_the_user(hosted), *_services_of(hosted)]
        process.attempt(["systemctl", "reset-failed", "hermes-*"])
        for path in _leftovers():
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
    shared = (layout.MANAGED, layout.OPT, layout.BACKUP_WORK)
    for folder in shared:
        _remove_if_empty(folder)
    others = [*(path for folder in shared for path in folder.glob("*")), *layout.UNITS.glob("hermes-*")]
    return [*staying, *map(str, sorted(others))]


def _remove(task: tasks.Task, run: Run) -> str | None:
    """Remove what a task has set up, or return what stays of it."""
    if task.is_users_own:
        return f"what your own task {task.key.replace(tasks.OWN, '', 1)} has set up"
    if isinstance(task, tasks.Sshd) and layout.SSHD_CONFIG.exists() and run.is_by_ssh and not sshd.has_own_key():
        return f"{layout.SSHD_CONFIG} and {layout.AUTHORIZED_KEYS}, as you may have no other way to log in"
    if absent := task.absent():
        resources.apply(absent, run)
        for path in task.paths() if isinstance(task, tasks.Units) else ():
            (layout.TIMER_STAMPS / f"stamp-{path.name}").unlink(missing_ok=True)
            if path.parent != layout.UNITS:
                _remove_if_empty(path.parent)
        files.remove_record(applied.file_of(task.key))
    return None


def _detach_the_home(hosted: Agent, run: Run) -> None:
    """Remove the links into /opt, and bring back the skills that declared ones have displaced."""
    skills.reconcile(hosted, {}, run)
    with hosted.editing():
        plugins.unlink(hosted, run)
        if config := hosted.declared.config():  # a hook's command may hold a secret
            hook_consent.reconcile(hosted, replace(config, home={}), run)


def _free_the_user(hosted: Agent) -> list[str]:
    """Make the account usable again after the stop, without letting what the agent has scheduled run."""
    name, aside = hosted.user.pw_name, layout.HOME / "crontab.retired"
    crontab, queued = _output_if_installed("crontab", "-l", "-u", name), _output_if_installed("atq").splitlines()
    at_jobs = [line.split()[0] for line in queued if line.split()[-1:] == [name]]
    # An `at` job begins with the variables of the agent's shell, which may be secrets.
    scripts = [_AT_VARIABLE.sub("", process.output(["at", "-c", job])) for job in at_jobs]
    with hosted.acting():
        for text in filter(None, (crontab, *scripts)):
            if text not in (earlier := files.read_any_text(aside)):
                files.write(aside, earlier + text)
        staying = [f"{aside}, with what the agent has scheduled with cron or `at`"] if aside.exists() else []
    if crontab:
        process.output(["crontab", "-r", "-u", name])
    if at_jobs:
        process.output(["atrm", *at_jobs])
    (layout.LINGERING / name).unlink(missing_ok=True)
    kill.let_the_user_in(hosted)
    return staying


def _services_of(hosted: Agent) -> Iterator[str]:
    """Name the owner's services that run as the agent, which a reboot would start."""
    for unit in kill.services_of(hosted, "--all"):
        if not unit["Id"].startswith("user@"):
            yield f"your {unit['Id']}, which runs as the agent. It was stopped, and is not disabled"


def _output_if_installed(*command: str) -> str:
    return process.attempt(command).stdout if shutil.which(command[0]) else ""


def _leftovers() -> Iterator[Path]:
    for name in (".env", "config.yaml", "SOUL.md"):
        yield from (layout.MANAGED / name, *layout.MANAGED.glob(f".{name}.*.tmp"))
    yield from folders()
    yield from set(layout.RUN.glob("hermes-host[-.]*")) - {layout.CONVERGE_LOCK}


def _remove_if_empty(folder: Path) -> None:
    if folder.is_dir() and not (folder.is_symlink() or folder.is_mount() or any(folder.iterdir())):
        folder.rmdir()
