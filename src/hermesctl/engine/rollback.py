"""Rolling a converge back, by applying again the earlier form of each resource that it has begun."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from hermesctl import bridge, resources
from hermesctl.base import files, log, redact, yamlfile
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.base.run import Run
from hermesctl.contract import home_files, tasks
from hermesctl.contract.exchange import Request
from hermesctl.contract.platforms import PLATFORMS
from hermesctl.engine import verify
from hermesctl.hermes import agent, applied, ledgers, lock, pruned_copy, root_secrets, stopped, undo_log
from hermesctl.hermes.agent import Agent
from hermesctl.hermes.undo_log import UndoLog
from hermesctl.resources import configuration
from hermesctl.services.configuration import household_jobs, pools, proof
from hermesctl.services.gateway import allowlist, health, start_inhibit, unit
from hermesctl.services.gateway.tokens import Settings
from hermesctl.services.releases import upgrade

_PAST_A_ROLLBACK = {"brain.refused": "change the forge's answer", "broker.exposed": "take a key away from the agent"}


def prepare(task: tasks.Task, request: Request, run: Run, faults_now: Callable[[], list[str]]) -> None:
    """Write into the undo log what it takes to undo this resource. The first one of a run begins the log."""
    if run.check or task.is_users_own or isinstance(task, tasks.Program) or not applied.has_a_gateway():
        return
    hosted = agent.hosted()
    is_gateway = isinstance(task, tasks.Gateway)
    if is_gateway and not upgrade.is_due(hosted):  # all else that it does is one job of systemd's
        return
    if not (undo := undo_log.read()):
        config = applied.read(tasks.Configuration.module)
        if not (isinstance(config, tasks.Configuration) and (undo := _new_log(request))):
            return
        undo.earlier[config.key] = _step_of(config)  # always, as any resource may shut everyone out for a while
        undo.admitted = allowlist.admitted()
        undo.owners = {
            name: sorted(set(ids) & allowlist.owners(config.managed, name)) for name, ids in undo.admitted.items()
        }
        undo.faults = faults_now() if request.audits else []
        undo_log.begin(undo)
    # Neither a file with a secret nor a broker stays after a failed run, even if this is the resource's first.
    never_stays = isinstance(task, tasks.HomeFiles | tasks.Broker)
    if not (earlier := applied.before(task) or (task.absent() if never_stays else None)):
        return
    is_other = earlier.digest != task.digest
    undo.begun.append(task.key)
    has_other_secrets = any(undo.variables.get(name) != run.secrets[name] for name in task.secrets())
    undo.differs |= is_gateway or is_other or has_other_secrets
    if not isinstance(task, tasks.Sshd | tasks.Gateway):  # a key that was taken away stays away
        undo.earlier[task.key] = _step_of(earlier)
    if isinstance(task, tasks.Brain | tasks.Clones) and is_other and run.rights_will_change:
        undo.admitted = undo.owners  # the new files stay, and were not meant for a guest's old tools
    with hosted.acting(), log.ignoring(Failure, OSError):  # the resource says what is wrong with such a file
        if isinstance(task, tasks.Configuration):
            undo.files = {str(path): files.read_text(path) for path in _own_files(hosted) if path.exists()}
        elif isinstance(earlier, tasks.CronJobs):
            undo.jobs = [job for job in hosted.cron_jobs() if job.get("name") in earlier.jobs]
    undo_log.write(undo)


def _new_log(request: Request) -> UndoLog | None:
    """Return a log that only starts the gateway again, or None if there is no whole agent to return to."""
    if start_inhibit.reasons() or not (gateway := applied.read(tasks.Gateway.module)):
        return None
    return UndoLog(
        runner=request.runner,
        may_probe=request.may_probe,
        gateway=_step_of(gateway),
        was_running=unit.status()["ActiveState"] == "active" or bool(stopped.since()),
        variables=agent.hosted().managed_variables() | root_secrets.for_resources(),
    )


@contextmanager
def restarting_if_cut_short(request: Request) -> Iterator[None]:
    """Guard a change that stops the gateway and is never undone."""
    if undo := _new_log(request):
        undo_log.begin(undo)
    try:
        yield
    except (Failure, OSError):
        undo_log.close()
        raise
    undo_log.close()


@contextmanager
def on_failure(run: Run) -> Iterator[None]:
    """Roll back if the block fails, and add the outcome to its error as a note. Otherwise the changes stay."""
    try:
        yield
    except Exception as error:
        if not run.check and (undo := undo_log.read()):
            if not (outcome := _why_the_changes_stay(error, undo)):
                run.progress("Roll back", "")
                outcome = _roll_back(undo)
                run.notes[:] = [note for note in run.notes if note not in run.provisional]
            error.add_note(outcome)
            undo_log.close()
        raise
    if not run.check:
        undo_log.close()


def _why_the_changes_stay(error: Exception, undo: UndoLog) -> str | None:
    if not isinstance(error, verify.AuditFails):
        return None
    if set(error.faults) <= set(undo.faults):
        return "It failed in the same way before this run, so the run's changes stay."
    if (new := {each.partition(" ")[0] for each in {*error.faults} - {*undo.faults}}) <= _PAST_A_ROLLBACK.keys():
        return f"A rollback would not {' or '.join(map(_PAST_A_ROLLBACK.__getitem__, new))}, so the run's changes stay."
    if not (undo.was_running and undo.differs):
        return "No earlier agent that worked is there to return to, so the run's changes stay."
    return None


def finish_an_earlier_one(run: Run) -> bool:
    """Roll back a run that was cut short, if this one has the lock before the unit. Return whether there was one."""
    if run.check or not undo_log.is_open():
        return False
    if undo := undo_log.read():
        run.progress("Roll back a run that was cut short", "")
        run.note(f"The run of {undo.runner.name} was cut short. {_roll_back(undo)}")
    undo_log.close()
    return True


def watch() -> None:
    """Wait for the lock, and roll back if an undo log is left. The unit runs this, also after a reboot."""
    os.umask(0o022)
    with lock.held_for_a_rollback():
        if undo := undo_log.read():
            secrets = agent.hosted().secrets()
            said = f"The run of {undo.runner.name} was cut short. {_roll_back(undo)}"
            print(redact.text(said, secrets | agent.hosted().secrets()))
        undo_log.delete()


def earlier_secrets() -> set[str]:
    """Return the secrets that a rollback would bring back."""
    undo = undo_log.read()
    if not undo:
        return set()
    names = {name for step in undo.earlier.values() for name in step.task().secrets()} - {home_files.SECRET}
    return {undo.variables.get(name, "") for name in names}


def _roll_back(undo: UndoLog) -> str:
    """Apply the earlier resources in the order of the list, and return the outcome. After a kill it can run again."""
    hosted, said = agent.hosted(), list[str]()
    tried = _loaded(hosted)
    try:
        if undo.files or undo.upgrade:
            said += health.wait_for_turns(hosted)
        if replaced := upgrade.roll_back(hosted):
            said.append(f"What the new release left is in {replaced}.")
        if undo.pruned:
            try:
                unit.stop()  # it has to load all of that anew
                pruned_copy.put_back(hosted, Path(undo.pruned))
                said.append(
                    f"What was pruned is back. Edits on the host to declared settings are only in {undo.pruned}."
                )
            except (Failure, OSError) as failure:
                said.append(f"What was pruned could not be put back from {undo.pruned}: {failure}")
        for key in filter(undo.earlier.get, dict.fromkeys([*undo.begun, *undo.earlier])):
            try:
                said += _run_again(hosted, undo.earlier[key].task(), undo.earlier[key].role, undo)
            except (Failure, OSError) as failure:  # the agent may well answer without it
                said.append(f"{key} could not be rolled back: {failure}")
        gateway = undo.gateway.task()
        assert isinstance(gateway, tasks.Gateway)
        applied.keep(gateway, undo.gateway.role)
        resources.apply(replace(gateway, may_upgrade=False), _run(undo, gateway))
        if undo.may_probe:
            said += proof.after_a_rollback(hosted, tried, _loaded(hosted))
        outcome = "the agent stays stopped" if stopped.since() else "the old agent is answering"
        said.insert(0, f"The earlier declaration is back, and {outcome}.")
    except (Failure, OSError) as failure:
        said.insert(0, f"The host went back to the earlier declaration, but the old agent is not answering: {failure}")
    return "\n".join(said)


def _run_again(hosted: Agent, task: tasks.Task, role: str, undo: UndoLog) -> list[str]:
    said = []
    if isinstance(task, tasks.Configuration):
        for platform, admitted in undo.admitted.items():
            name, nobody = PLATFORMS[platform].allowed_users, PLATFORMS[platform].nobody
            declared = task.env.get(name, nobody).split(",")
            if out := [user for user in declared if user not in (*admitted, nobody)]:
                said.append(f"Still shut out on {platform}, until a run succeeds: {', '.join(out)}.")
                staying = ",".join(user for user in declared if user not in out)
                task = replace(task, env=task.env | {name: staying or nobody})
        if undo.files:  # the earlier declaration may have had no key, and relied on a pool's
            with hosted.editing():
                pools.put_back(hosted, undo.files.get(str(hosted.set_aside_file), ""))
        _restore_own_files(hosted, undo.files)
        household_jobs.update(hosted, undo.confined)
    elif isinstance(task, tasks.CronJobs):  # with their ids and their history
        with hosted.editing():
            present = {job.get("name") for job in hosted.cron_jobs()}
            if removed := [job for job in undo.jobs if job["name"] not in present]:
                bridge.call(hosted, "cron", {"put_back": removed, "jobs": {}})
    try:
        resources.apply_and_keep(task, role, _run(undo, task))
    except (Failure, OSError):
        # What has stopped the new task may stop this one too, though all that the gateway loads is back.
        if isinstance(task, tasks.Configuration) and configuration.is_in_place(task, _run(undo, task)):
            start_inhibit.lift("config")
        raise
    return said


def _restore_own_files(hosted: Agent, texts: dict[str, str]) -> None:
    """Put back what no record has: a chain that was set on the host, or a value that the new settings replaced."""
    with hosted.acting():
        differing = {path: text for path, text in texts.items() if files.read_text(Path(path)) != text}
    if differing:
        start_inhibit.place("config", "units")
        unit.stop()
        with hosted.editing():
            for path, text in differing.items():
                files.write(Path(path), text)


def _run(undo: UndoLog, task: tasks.Task) -> Run:
    secrets = {name: undo.variables[name] for name in task.secrets() if name in undo.variables}
    return Run(secrets=secrets, prove=verify.prove, may_probe=False)


def _own_files(hosted: Agent) -> list[Path]:
    records = [ledgers.config_file(hosted), hosted.state_dir / "undo.json", hosted.set_aside_file]
    return [hosted.config_file, hosted.home / ".env", *records]


def _loaded(hosted: Agent) -> Settings:
    config: Data = {}
    with hosted.acting(), log.ignoring(Failure, OSError):  # a broken file is put back all the same
        config = yamlfile.read(hosted.config_file)
    return Settings(config, hosted.managed_variables())


def _step_of(task: tasks.Task) -> tasks.Step:
    return tasks.Step.of(task, applied.role_of(task.key))
