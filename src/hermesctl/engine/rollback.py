"""Returning to the earlier declaration, by running again the earlier form of each task that a converge has begun."""

import os
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hermesctl import bridge, resources
from hermesctl.base import files, redact, typed, yamlfile
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks
from hermesctl.contract.exchange import Request
from hermesctl.contract.platforms import PLATFORMS
from hermesctl.engine import verify
from hermesctl.hermes import agent, applied, ledgers, lock, root_secrets, undo_log
from hermesctl.hermes.agent import Agent
from hermesctl.resources import configuration
from hermesctl.services.configuration import proof
from hermesctl.services.gateway import allowlist, health, start_inhibit, unit
from hermesctl.services.gateway.tokens import Settings
from hermesctl.services.releases import upgrade


def prepare(task: tasks.Task, request: Request) -> None:
    """Before the task runs."""
    hosted = agent.hosted()
    entries, earlier = undo_log.read() or _begin(hosted, request), applied.before(task)
    if not (entries and earlier) or task.key in entries["begun"]:
        return
    is_other = earlier.digest != task.digest
    entries["begun"].append(task.key)
    entries["differs"] |= is_other or any(entries["variables"].get(key) != new for key, new in request.secrets.items())
    if not isinstance(task, tasks.Sshd):  # a key that was taken away stays away
        entries["earlier"][task.key] = _record_of(earlier)
    if isinstance(task, tasks.Brain | tasks.Clones) and is_other and request.rights_will_change:
        entries["admitted"] = entries["owners"]  # the new files stay, and were not meant for a guest's old tools
    with hosted.acting(), suppress(Failure, OSError):  # the task says what is wrong with such a file
        if isinstance(task, tasks.Configuration):
            entries["files"] = {str(path): files.read_text(path) for path in _own_files(hosted) if path.exists()}
        elif isinstance(earlier, tasks.CronJobs):
            entries["jobs"] = [job for job in hosted.cron_jobs() if job.get("name") in earlier.jobs]
    undo_log.note(**entries)


def _begin(hosted: Agent, request: Request) -> Data:
    gateway, config = (applied.read(kind.module) for kind in (tasks.Gateway, tasks.Configuration))
    if start_inhibit.reasons() or not (gateway and isinstance(config, tasks.Configuration)):
        return {}  # nothing whole is there to return to
    admitted, faults = allowlist.admitted(), []
    if tasks.Audit.module in request.to_come:
        faults = verify.faults_now(has_servers_ahead=request.has_servers_ahead)
    entries = {
        "runner": typed.dump(request.runner),
        "may_probe": request.may_probe,
        "begun": [],
        "differs": False,
        "gateway": _record_of(gateway),
        "earlier": {config.key: _record_of(config)},  # always, as any task may shut everyone out for a while
        "variables": hosted.managed_variables() | root_secrets.read(),
        "admitted": admitted,
        "owners": {name: sorted(set(ids) & allowlist.owners(config.managed, name)) for name, ids in admitted.items()},
        "faults": faults,
        "was_running": unit.status()["ActiveState"] == "active",
    }
    undo_log.begin(entries)
    return entries


def after(failure: Exception) -> str:
    """A task has failed. Gives what came of it."""
    entries = undo_log.read()
    if isinstance(failure, verify.AuditFails):
        if set(failure.faults) <= set(entries["faults"]):
            undo_log.close()
            return "It failed in the same way before this run, so the run's changes stay."
        if not (entries["was_running"] and entries["differs"]):
            undo_log.close()
            return "No earlier agent that worked is there to return to, so the run's changes stay."
    return go()


def watch() -> None:
    """What the unit runs while a change is unproved, also after a reboot."""
    os.umask(0o022)
    while undo_log.read():
        if not (lock.is_live() or lock.has_a_task_at_work()):
            with files.locked(layout.CONVERGE_LOCK, wait=1800):
                if (entries := undo_log.read()) and not lock.is_live():
                    secrets = agent.hosted().secrets()
                    said = f"The run of {entries['runner']['name']} was cut short. {go()}"
                    print(redact.text(said, secrets | agent.hosted().secrets()))
        time.sleep(0.5)


def go() -> str:
    """After a kill it can be run again. The caller holds the lock."""
    hosted, entries, said = agent.hosted(), undo_log.read(), list[str]()
    lock.disown()
    earlier = sorted((tasks.Step(**each) for each in entries["earlier"].values()), key=_place_in_a_run)
    tried = _loaded(hosted)
    try:
        if entries.get("files") or entries.get("upgrade"):
            said += health.wait_for_turns(hosted)
        if replaced := upgrade.take_back(hosted):
            said.append(f"What the new release left is in {replaced}.")
        for task, role in [(step.task(), step.role) for step in earlier]:
            try:
                said += _run_again(hosted, task, role, entries)
            except (Failure, OSError) as failure:  # the agent may well answer without it
                said.append(f"{task.key} could not be taken back: {failure}")
        gateway = (last := tasks.Step(**entries["gateway"])).task()
        assert isinstance(gateway, tasks.Gateway)
        applied.keep(gateway, last.role)
        resources.apply(replace(gateway, may_upgrade=False), _run(entries, gateway))
        if entries["may_probe"]:
            said += proof.after_the_way_back(hosted, tried, _loaded(hosted))
        said.insert(0, "The earlier declaration is back, and the old agent is answering.")
    except (Failure, OSError) as failure:
        said.insert(0, f"The host went back to the earlier declaration, but the old agent is not answering: {failure}")
    undo_log.close()
    return "\n".join(said)


def _run_again(hosted: Agent, task: tasks.Task, role: str, entries: Data) -> list[str]:
    said = []
    if isinstance(task, tasks.Configuration):
        for platform, admitted in entries["admitted"].items():
            name, nobody = PLATFORMS[platform].allowed_users, PLATFORMS[platform].nobody
            declared = task.env.get(name, nobody).split(",")
            if out := [user for user in declared if user not in (*admitted, nobody)]:
                said.append(f"Still shut out on {platform}, until a run succeeds: {', '.join(out)}.")
                staying = ",".join(user for user in declared if user not in out)
                task = replace(task, env=task.env | {name: staying or nobody})
        _restore_own_files(hosted, entries.get("files", {}))
    elif isinstance(task, tasks.CronJobs):  # with their ids and their history
        with hosted.editing():
            present = {job.get("name") for job in hosted.cron_jobs()}
            if removed := [job for job in entries.get("jobs", ()) if job["name"] not in present]:
                bridge.call(hosted, "cron", {"put_back": removed, "jobs": {}})
    try:
        resources.apply_and_keep(task, role, _run(entries, task))
    except (Failure, OSError):
        # What has stopped the new task may stop this one too, though all that the gateway loads is back.
        if isinstance(task, tasks.Configuration) and configuration.is_in_place(task, _run(entries, task)):
            start_inhibit.lift("config")
        raise
    return said


def _restore_own_files(hosted: Agent, texts: dict[str, str]) -> None:
    """The earlier task knows nothing of a chain that was set on the host, or of a value that the new one replaced."""
    with hosted.acting():
        differing = {path: text for path, text in texts.items() if files.read_text(Path(path)) != text}
    if differing:
        start_inhibit.place("config", "units")
        unit.stop()
        with hosted.editing():
            for path, text in differing.items():
                files.write(Path(path), text)


def _run(entries: Data, task: tasks.Task) -> Run:
    secrets = {name: entries["variables"][name] for name in task.secrets() if name in entries["variables"]}
    return Run(secrets=secrets, prove=verify.prove, may_probe=False)


def _own_files(hosted: Agent) -> list[Path]:
    return [hosted.config_file, hosted.home / ".env", ledgers.config_file(hosted), hosted.state_dir / "undo.json"]


def _loaded(hosted: Agent) -> Settings:
    config: Data = {}
    with hosted.acting(), suppress(Failure, OSError):  # a broken file is put back all the same
        config = yamlfile.read(hosted.config_file)
    return Settings(config, hosted.managed_variables())


def _place_in_a_run(step: tasks.Step) -> int:
    return list(tasks.MODULES).index(step.module)


def _record_of(task: tasks.Task) -> Data:
    return vars(tasks.Step.of(task, applied.role_of(task.key)))
