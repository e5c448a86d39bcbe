"""Declared cron jobs. Their run history is kept, and so is each job of the agent's, if need be under another name."""

from dataclasses import asdict, dataclass, field, replace
from itertools import count
from pathlib import Path

from hermesctl import bridge
from hermesctl.base import files, record, redact, typed
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.base.run import Change, Run
from hermesctl.contract import moving, shebang, stored_jobs, tasks
from hermesctl.contract.desired import Cron, Job
from hermesctl.contract.findings import some
from hermesctl.hermes import agent, declared
from hermesctl.hermes.agent import Agent
from hermesctl.services.configuration import skills

# Beside the declared fields, those that change what a run does. A test compares this with each release's scheduler.
_ALSO_ACTED_ON = (
    *("origin", "context_from", "attach_to_session", "failure_deliver", "interpreter", "reasoning_effort"),
    *("monitor_script", "monitor_url"),
)


@dataclass(frozen=True)
class _Ledger:
    """The names that the last converge declared."""

    jobs: list[str] | None = None
    scripts: list[str] = field(default_factory=list)


def apply(task: tasks.CronJobs, run: Run) -> None:
    hosted = agent.hosted()
    with hosted.acting() if run.check else hosted.editing():
        reconcile(hosted, task, run)
        skills.pin_for_jobs(hosted, task, run)
        earlier = hosted.declared.cron()
        if earlier and earlier.timezone != task.timezone and run.change("work out the jobs' next runs in the new zone"):
            bridge.call(hosted, "cron", {"jobs": {}, "reschedule": True})
    declared.keep(task, run)


def reconcile(hosted: Agent, desired: Cron, run: Run) -> None:
    ledger_file = hosted.state_dir / "cron.json"
    ledger, earlier = record.load(_Ledger, ledger_file), hosted.declared.cron()
    # If the ledger is lost, root's record says which jobs were declared.
    made = list(earlier.jobs if earlier else ()) if ledger.jobs is None else ledger.jobs
    wanted: dict[str, Job | None] = dict.fromkeys(made) | desired.jobs
    ids_file = hosted.state_dir / "cron-ids.json"
    ids = record.value(dict[str, str], ids_file, "ids") or {}
    stored = hosted.cron_jobs()
    ours = _ours(stored, wanted, made, ids)
    adopted = _adopted(hosted, stored, desired, ours, made)
    ours |= adopted
    # A job that is no longer declared, and is gone, leaves its name to the agent.
    wanted = {name: job for name, job in wanted.items() if job or name in ours}
    new_names = _new_names(stored, wanted, ours, run)
    for name, job in adopted.items():
        if run.change(redact.printable(f"adopt the agent's cron job {stored_jobs.name_of(job)} as {name}")):
            new_names[str(job.get("id"))] = name
    if new_names:
        bridge.call(hosted, "cron", {"rename": new_names, "jobs": {}})

    # It grows before the changes and shrinks after them, so that a kill forgets nothing.
    run.keep(ledger_file, asdict(_Ledger(sorted({*made, *desired.jobs}), sorted({*ledger.scripts, *desired.scripts}))))
    for name, text in desired.scripts.items():
        path = hosted.home / "scripts" / name
        if (old := files.read_text(path)) != text and run.change(f"write {path}", old, text):
            files.write(path, text, 0o600)

    if differing := [name for name, change in _changes(ours, wanted).items() if run.report(change)]:
        jobs = {
            name: job and typed.dump(_with_the_rest_unset(job)) for name, job in wanted.items() if name in differing
        }
        bridge.call(hosted, "cron", {"jobs": jobs})
        ours = {job["name"]: job for job in hosted.cron_jobs() if job.get("name") in wanted}
        if still := _changes(ours, wanted):
            raise Failure(f"Hermes did not store these cron jobs as declared: {', '.join(still)}.")

    for name in sorted(set(ledger.scripts) - set(desired.scripts)):
        if (path := hosted.home / "scripts" / name).exists() and run.change(f"remove {path}"):
            path.unlink()
    run.keep(ledger_file, asdict(_Ledger(sorted(desired.jobs), sorted(desired.scripts))))
    run.keep(ids_file, {"ids": {name: job["id"] for name, job in ours.items() if "id" in job}})


def skip_overdue(hosted: Agent) -> list[str]:
    """Keep Hermes from making up for the runs that the jobs have missed, and return notes."""
    overdue = bridge.call(hosted, "cron", {"jobs": {}, "skip_overdue": True})
    said = {"skipped": "skip the runs that they have missed", "paused": "were to run once, in the past, and are paused"}
    return [redact.printable(f"These jobs {said[how]}: {some(names)}.") for how, names in overdue.items() if names]


def _ours(stored: list[Data], wanted: dict[str, Job | None], made: list[str], ids: dict[str, str]) -> dict[str, Data]:
    """Return, by name, the stored jobs that a converge has made. Hermes lets several jobs have one name."""
    found = {}
    for name, job in wanted.items():
        namesakes = [each for each in stored if each.get("name") == name]
        candidates = [each for each in namesakes if name in ids and each.get("id") == ids[name]]
        # An id is not on record after a kill or a rollback.
        candidates += [each for each in namesakes if job and _does_the_same(each, job)]
        candidates += namesakes if name in made and name not in ids else []
        if candidates:
            found[name] = candidates[0]
    return found


def _does_the_same(stored: Data, job: Job) -> bool:
    if script := job.fields.get("script"):
        # The file's name is ours. Its ending is not the same in all releases of hermes-host.
        return Path(str(stored.get("script"))).stem == Path(script).stem
    is_same_work = all(stored.get(key) == job.fields.get(key) for key in ("prompt", "deliver"))
    return is_same_work and _as_it_runs(stored.get("schedule")) == job.schedule


def _adopted(hosted: Agent, stored: list[Data], desired: Cron, ours: Data, made: list[str]) -> dict[str, Data]:
    """Return, by name, the agent's jobs that are now declared, as `export` prints them. Each would else run twice."""
    its_own = [job for job in stored if job not in ours.values()]
    return {
        name: job
        for name, job in zip(moving.job_names(its_own), its_own, strict=True)
        if name in desired.jobs and name not in (*ours, *made) and _has_the_texts(hosted, job, desired, name)
    }


def _has_the_texts(hosted: Agent, stored: Data, desired: Cron, name: str) -> bool:
    """Return whether a job has a declared job's prompt and script. The declared script may have gained a first line."""
    fields = desired.jobs[name].fields
    prompt = "" if stored.get("no_agent") else str(stored.get("prompt") or "")
    if prompt.strip() != fields["prompt"].strip() or bool(stored.get("script")) != bool(script := fields["script"]):
        return False
    if not script:
        return True
    text = desired.scripts[shebang.file_behind(script, desired.scripts[script])]
    path = hosted.home / "scripts" / str(stored["script"])
    own = path.is_file() and path.read_text("utf-8-sig", errors="replace").strip()
    return own in (text.strip(), text.partition("\n")[2].strip())


def _new_names(stored: list[Data], wanted: dict[str, Job | None], ours: dict[str, Data], run: Run) -> Data:
    """Return, by id, a free name for each of the agent's jobs that has a declared job's name."""
    new_names: Data = {}
    taken = {str(job.get("name")) for job in stored}
    for name in wanted:
        for job in (each for each in stored if each.get("name") == name and each is not ours.get(name)):
            choices = (f"{name} (own)" if number == 1 else f"{name} (own {number})" for number in count(1))
            taken.add(new := next(each for each in choices if each not in taken))
            if run.change(f"rename the agent's cron job {name} to {new}"):
                new_names[str(job.get("id"))] = new
                run.note(f"The agent had a cron job of its own named {name}. That job is now named {new}.")
    return new_names


def _with_the_rest_unset(job: Job) -> Job:
    return replace(job, fields=dict.fromkeys(_ALSO_ACTED_ON) | job.fields)


def _as_it_runs(schedule: object) -> str | None:
    """Return the schedule that Hermes goes by, which need not be the `display` that it shows."""
    match schedule:
        case {"kind": "interval", "minutes": int(minutes)}:
            return f"every {minutes}m"
        case {"kind": "cron", "expr": str(expression)}:
            return expression
    return None


def _changes(ours: dict[str, Data], wanted: dict[str, Job | None]) -> dict[str, Change]:
    names = {str(job.get("id")): name for name, job in ours.items()}
    stored = {
        name: job | {"context_from": [names.get(str(each), f"id {each}") for each in stored_jobs.sources(job)]}
        for name, job in ours.items()
    }
    return {name: change for name, job in wanted.items() if (change := _change(name, job, stored.get(name)))}


def _change(name: str, job: Job | None, stored: Data | None) -> Change | None:
    if job is None:
        return Change(f"remove the cron job {name}") if stored else None
    new = _with_the_rest_unset(job).fields | {"schedule": job.schedule, "paused": job.paused, "repeat": None}
    if not stored:
        return Change.of_settings(f"add the cron job {name}", {}, {key: value for key, value in new.items() if value})
    old = stored | {
        "schedule": _as_it_runs(stored.get("schedule")),
        "skills": stored["skills"] if stored.get("skills") is not None else list(filter(None, [stored.get("skill")])),
        "paused": stored.get("state") == "paused" or not stored.get("enabled", True),
        "repeat": (stored.get("repeat") or {}).get("times"),
    }
    keys = [key for key, value in new.items() if (old.get(key) or None) != (value or None)]
    before, after = ({key: each.get(key) for key in keys} for each in (old, new))
    return Change.of_settings(f"change the cron job {name}", before, after) if keys else None
