"""Declared cron jobs, by name. Their run history, and the agent's own jobs, are left alone."""

from dataclasses import replace

from hermesctl import bridge
from hermesctl.base import files, typed
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.base.run import Change, Run
from hermesctl.contract import tasks
from hermesctl.contract.desired import Cron, Job
from hermesctl.hermes import agent, declared
from hermesctl.hermes.agent import Agent

# Beside the declared fields, those that change what a run does. A test compares this with each release's scheduler.
_ALSO_ACTED_ON = (
    *("origin", "context_from", "attach_to_session", "failure_deliver", "interpreter", "reasoning_effort"),
    *("monitor_script", "monitor_url"),
)


def apply(task: tasks.CronJobs, run: Run) -> None:
    hosted = agent.hosted()
    with hosted.acting() if run.check else hosted.editing():
        reconcile(hosted, task, run)
        earlier = hosted.declared.cron()
        if earlier and earlier.timezone != task.timezone and run.change("work out the jobs' next runs in the new zone"):
            bridge.call(hosted, "cron", {"jobs": {}, "reschedule": True})
    declared.keep(task, run)


def reconcile(hosted: Agent, desired: Cron, run: Run) -> None:
    ledger_file = hosted.state_dir / "cron.json"
    ledger: Data = {"jobs": [], "scripts": []} | files.read_ledger(ledger_file, jobs=list[str], scripts=list[str])
    names = {"jobs": sorted(desired.jobs), "scripts": sorted(desired.scripts)}
    # It grows before the changes and shrinks after them, so that a kill forgets nothing.
    run.keep(ledger_file, {kind: sorted({*ledger[kind], *names[kind]}) for kind in names})
    for name, text in desired.scripts.items():
        path = hosted.home / "scripts" / name
        if (old := files.read_text(path)) != text and run.change(f"write {path}", old, text):
            files.write(path, text, 0o600)

    wanted: dict[str, Job | None] = dict.fromkeys(ledger["jobs"]) | desired.jobs
    if differing := [name for name, change in _changes(hosted, wanted).items() if run.report(change)]:
        jobs = {
            name: job and typed.dump(_with_the_rest_unset(job)) for name, job in wanted.items() if name in differing
        }
        bridge.call(hosted, "cron", {"jobs": jobs})
        if still := _changes(hosted, wanted):
            raise Failure(f"Hermes did not store these cron jobs as declared: {', '.join(still)}.")

    for name in sorted(set(ledger["scripts"]) - set(desired.scripts)):
        if (path := hosted.home / "scripts" / name).exists() and run.change(f"remove {path}"):
            path.unlink()
    run.keep(ledger_file, names)


def _with_the_rest_unset(job: Job) -> Job:
    return replace(job, fields=dict.fromkeys(_ALSO_ACTED_ON) | job.fields)


def _as_it_runs(schedule: object) -> str | None:
    """Hermes shows `display`, and goes by the other keys."""
    match schedule:
        case {"kind": "interval", "minutes": int(minutes)}:
            return f"every {minutes}m"
        case {"kind": "cron", "expr": str(expression)}:
            return expression
    return None


def _changes(hosted: Agent, wanted: dict[str, Job | None]) -> dict[str, Change]:
    stored = hosted.cron_jobs()
    found = {
        name: _change(name, job, [each for each in stored if each.get("name") == name]) for name, job in wanted.items()
    }
    return {name: change for name, change in found.items() if change}


def _change(name: str, job: Job | None, namesakes: list[Data]) -> Change | None:
    if job is None:
        return Change(f"remove the cron job {name}") if namesakes else None
    new = _with_the_rest_unset(job).fields | {"schedule": job.schedule, "paused": job.paused, "repeat": None}
    if not namesakes:
        return Change.of_settings(f"add the cron job {name}", {}, {key: value for key, value in new.items() if value})
    if namesakes[1:]:
        return Change(f"replace the {len(namesakes)} cron jobs named {name} with one")
    [stored] = namesakes
    old = stored | {
        "schedule": _as_it_runs(stored.get("schedule")),
        "skills": stored["skills"] if stored.get("skills") is not None else list(filter(None, [stored.get("skill")])),
        "paused": stored.get("state") == "paused" or not stored.get("enabled", True),
        "repeat": (stored.get("repeat") or {}).get("times"),
    }
    keys = [key for key, value in new.items() if (old.get(key) or None) != (value or None)]
    before, after = ({key: each.get(key) for key in keys} for each in (old, new))
    return Change.of_settings(f"change the cron job {name}", before, after) if keys else None
