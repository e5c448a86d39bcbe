"""Putting another home in the place of the agent's: the path that `restore` and `move-in` share.

The new home is finished and rehearsed beside the old one, and one call to the kernel exchanges them. What follows that
call can be done again, and a journal has the next run do it.
"""

import os
import secrets
import shutil
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from hermesctl import resources
from hermesctl.base import files, log, mounts, process, redact, tree, typed
from hermesctl.base.errors import Failure, in_words
from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks
from hermesctl.contract.desired import Config, Cron
from hermesctl.engine import verify
from hermesctl.hermes import agent, applied, approvals, host_name, root_secrets, stopped, undo_log
from hermesctl.hermes.agent import Agent, DamagedJobs
from hermesctl.resources import cron_jobs, docker, forgejo_login
from hermesctl.services.actions import store
from hermesctl.services.backup import contents, fetch, snapshots, state, take, work
from hermesctl.services.broker import logins
from hermesctl.services.configuration import home, plugins
from hermesctl.services.gateway import health, launch, start_inhibit, unit
from hermesctl.services.restore import allowed, brain
from hermesctl.services.usage import ledger

FINISHES = "An earlier restore was cut short after it had put the new home in place. This run finishes that one."

_NEW = "new"
_CONNECT_SECONDS = 60
# Those that write to the home and may need the network, which must not stand between the owner and a restore.
_AFTER_THE_EXCHANGE = (tasks.SshKey, tasks.GitIdentity, tasks.Brain, tasks.Clones, tasks.Swamp, tasks.OwnPackages)


@dataclass(kw_only=True)
class Journal:
    done: str  # what to say at the end
    snapshot: str = ""
    lineage: str = field(default="", metadata={"key": "life"})  # that the backups are to continue
    messages: int = 0
    mark: str = ""  # it is in the new home, and in no other
    kept: str = ""  # the folder for the old home
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.mark = self.mark or secrets.token_hex(16)
        self.kept = self.kept or time.strftime("replaced-%Y%m%d-%H%M%S-") + secrets.token_hex(2)


@contextmanager
def locked() -> Iterator[Agent]:
    hosted = agent.require_root()
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    if not applied.read(tasks.Gateway.module) or set(start_inhibit.reasons()) - {"restore"}:
        raise Failure("Refused: the last converge of this host has not ended.\nRun: hermes-host up")
    if undo_log.is_changing():
        raise Failure("Refused: a converge or another restore is at work on this host.\nTry again when it has ended.")
    with files.locked(layout.CONVERGE_LOCK), files.locked(layout.BACKUP_LOCK, wait=1800):
        yield hosted


def unfinished(hosted: Agent) -> Journal | None:
    """Return the journal of a run that was cut short after the exchange."""
    if record := files.read_record(layout.RESTORE_JOURNAL):
        journal = typed.load(Journal, record, str(layout.RESTORE_JOURNAL))
        with hosted.acting():
            is_in_place = files.read_any_text(_mark(hosted)) == journal.mark
        if is_in_place or (layout.BACKUP_WORK / journal.kept).exists():
            return journal
    return None


@contextmanager
def staging(hosted: Agent, journal: Journal, *, backs_up: bool) -> Iterator[Path]:
    """Yield a folder for the new home. Unless that takes the old one's place, the old agent goes on as it was."""
    safety = ""
    try:
        work.require_a_replaceable_home()
        if not layout.HOME.exists():
            layout.HOME.mkdir(mode=0o700)
            os.chown(layout.HOME, hosted.user.pw_uid, hosted.user.pw_gid)
        if mounted := mounts.points_in(layout.HOME):
            raise Failure(f"A mount would move away with the old home. Unmount it for now: umount {mounted[0]}")
        new = work.fresh(_NEW)
        if backs_up and state.settings():
            safety = _back_up(hosted)
            journal.notes.append(f"The state before it is also in the snapshot {safety[:8]}.")
        yield new
    except BaseException as error:
        if unfinished(hosted):
            raise
        abort(hosted)
        if safety:  # only a few of its kind are kept, and a restore that was refused must push out none
            with log.ignoring(Failure):
                take.repository(is_urgent=True)("forget", safety)
        if isinstance(error, Failure | OSError):
            raise Failure(f"{redact.text(in_words(error), hosted.secrets())}\nNothing was changed.") from None
        raise


def abort(hosted: Agent) -> None:
    if not unfinished(hosted):
        work.remove(layout.BACKUP_WORK / _NEW)
        if layout.RESTORE_JOURNAL.exists():
            _start_the_agent(hosted)


def exchange(
    hosted: Agent, folder: Path, journal: Journal, shared: Iterable[str], fill: Callable[[], Iterable[str]]
) -> None:
    """Finish the new home and swap it in. It gets `shared` from the old. `fill` sees it in place, as the agent."""
    new = folder / layout.HOME.name
    if journal.snapshot:  # the forge may be slow to answer
        journal.notes += _with_the_brain(hosted, brain.set_aside)
    files.sync_file_system(new)  # now, so that the one before the exchange has little to write
    journal.notes += health.wait_for_turns(hosted)
    print("Stopping the agent.", flush=True)
    _keep(journal)
    start_inhibit.place("restore")
    _stop_the_agent(hosted)
    with log.ignoring(Failure, OSError):  # the last calls before the stop
        ledger.sample(hosted)
    with hosted.acting():
        live = allowed.present(hosted)
        for name in (name for name in shared if os.path.lexists(layout.HOME / name)):
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            options = ("--archive", "--link", "--remove-destination", "--no-target-directory")
            process.output(["cp", *options, layout.HOME / name, new / name])
    with _with_the_approvals_in(hosted, folder / "records"), mounts.shown_at(layout.HOME, new):
        with hosted.editing():
            journal.notes += allowed.require_a_config(hosted, live)
            journal.notes += fill()
            journal.notes += allowed.narrow(hosted, live, hosted.declared.required(Config))
        journal.notes += _as_declared(hosted, folder / "records")
        with hosted.editing():
            launch.check_config(hosted)
            files.write(_mark(hosted), journal.mark)
            journal.messages = take.messages_in(hosted.home / "state.db")
        with hosted.acting():  # as the launcher does. Root's rehearsal is started by systemd, which sees the old home
            verify.require_a_closed_gate(hosted)
    _keep(journal)
    files.sync_file_system(new)  # the exchange must not reach the disk before the files do
    mounts.exchange(new, layout.HOME)


def finish(hosted: Agent, journal: Journal) -> None:
    kept, notes = layout.BACKUP_WORK / journal.kept, journal.notes
    if not kept.exists():
        (layout.BACKUP_WORK / _NEW).chmod(0o700)  # it may hold what the agent is no longer allowed
        (layout.BACKUP_WORK / _NEW).rename(kept)
    for path in (kept / layout.HOME.name / name for name in contents.INSTALLED):
        if path.resolve() == path and path.is_dir():
            shutil.rmtree(path)
    notes += _replay(hosted) + _with_the_brain(hosted, brain.catch_up)
    try:
        ledger.take_over(hosted, kept / "records/usage.db")
    except (Failure, OSError) as failure:
        notes.append(f"Warning: {failure}")
    try:
        if journal.snapshot:
            store.take_over(kept / "records/actions")
    except OSError as error:
        notes.append(f"Warning: the snapshot's action log stays in {kept}/records. {in_words(error)}")
    if state.settings():
        with state.editing() as known:
            known.lineage = journal.lineage or known.lineage
            known.predecessor, known.messages = "", journal.messages
            known.damaged, known.left_out = [], []  # they were about the old home
            known.serial = 0  # another host may have added to the lineage that this one continues
            if journal.lineage:  # it has just been proved, so it is not forgotten before a later one is
                known.checked, known.checked_at = journal.snapshot, int(time.time())
    _keep(journal)
    _start_the_agent(hosted)
    where = f"The home that it has replaced is kept in {kept}.\nDelete it when all is well."
    run = Run()
    run.note(journal.done, where, *dict.fromkeys(notes), *([stopped.UNPROVED] if stopped.since() else []))
    try:
        health.require_connected(hosted, hosted.declared.platforms(), _CONNECT_SECONDS)
        if any(state.failures()):  # they were about the old home
            with log.ignoring(Failure):
                taken = take.backup(hosted, restic=take.repository(is_urgent=True))
                run.note(f"Backed up anew, as the snapshot {taken[:8]}.")
                fetch.check(hosted, taken)
        verify.conclude(run)
    finally:
        print(redact.text(host_name.filled_in("\n".join(map(str, run.notes))), hosted.secrets()), flush=True)


def _back_up(hosted: Agent) -> str:
    print(f"Backing up the present home. {stopped.meanwhile()}", flush=True)
    try:
        return take.backup(hosted, snapshots.BEFORE_RESTORE, take.repository(is_urgent=True))
    except Failure as failure:
        raise Failure(
            f"The present home is backed up first. {failure}\n"
            f"Mend that, or add --without-backup. The present home is then kept only in {layout.BACKUP_WORK}."
        ) from None


def _beside_the_gateway(hosted: Agent) -> list[str]:
    has_a_dashboard = bool((gateway := hosted.declared.gateway()) and gateway.dashboard)
    return unit.beside(swamp=bool(hosted.declared.required(Config).swamp), dashboard=has_a_dashboard)


def _stop_the_agent(hosted: Agent) -> None:
    """Stop all that would go on writing to the old home."""
    unit.stop()
    for name in _beside_the_gateway(hosted):
        process.output(["systemctl", "stop", name])
    if (tools := hosted.declared.toolchain()) and tools.sandbox and (own := docker.containers()):
        process.attempt(["docker", "stop", *own])


def _start_the_agent(hosted: Agent) -> None:
    start_inhibit.lift("restore")
    unit.restart()
    for name in [] if stopped.since() else _beside_the_gateway(hosted):
        process.attempt(["systemctl", "start", name])
    layout.RESTORE_JOURNAL.unlink()


@contextmanager
def _with_the_approvals_in(hosted: Agent, records: Path) -> Iterator[None]:
    """Add the snapshot's approvals. The owner gave them, and the agent cannot change root's part of a snapshot."""
    before = approvals.read()
    if restored := files.read_record(records / "approved.json"):
        approvals.write(hosted, tree.merged(before, restored))
    try:
        yield
    except BaseException:
        if restored:
            approvals.write(hosted, before)
        raise


def _as_declared(hosted: Agent, records: Path) -> list[str]:
    config, run = hosted.declared.required(Config), Run(secrets=hosted.managed_variables())
    plugins.link(hosted, config, run)
    reconcile_the_forges_login(hosted, records, run)
    logins.take_over(hosted, records)
    with hosted.editing():
        home.reconcile(hosted, config, run, config.models)
        try:
            hosted.cron_jobs()
        except DamagedJobs:
            (hosted.home / "cron/jobs.json").rename(damaged := hosted.home / "cron/jobs.json.damaged")
            run.note(f"The restored store of cron jobs is damaged. The agent's own jobs are in {damaged}.")
        cron_jobs.reconcile(hosted, hosted.declared.required(Cron), run)
        return [*map(str, run.notes), *cron_jobs.skip_overdue(hosted)]


def reconcile_the_forges_login(hosted: Agent, records: Path, run: Run) -> None:
    """Replace the login that was declared when the snapshot was taken by the one that is declared now."""
    if isinstance(login := applied.read(tasks.ForgejoLogin.module), tasks.ForgejoLogin):
        then = files.read_json(records / "applied" / f"{login.key}.json")
        forgejo_login.reconcile(hosted, login, tree.get(then, ("arguments", "login", "host"), None), run)


def _replay(hosted: Agent) -> list[str]:
    run = Run(secrets=hosted.managed_variables() | root_secrets.of(root_secrets.FILES))
    for task in filter(None, (applied.read(kind.module) for kind in (tasks.HomeFiles, *_AFTER_THE_EXCHANGE))):
        try:
            resources.apply(task, run)
        except (Failure, OSError) as failure:
            run.warn(str(failure))
    return [*map(str, run.notes)]


def _with_the_brain(hosted: Agent, step: Callable[[Agent, Path], list[str]]) -> list[str]:
    with hosted.acting():
        return step(hosted, Path(found.path)) if (found := hosted.declared.brain()) and found.path else []


def _keep(journal: Journal) -> None:
    files.write_record(layout.RESTORE_JOURNAL, typed.dump(journal), 0o600)


def _mark(hosted: Agent) -> Path:
    return hosted.state_dir / "restored"
