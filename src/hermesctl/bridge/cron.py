"""Changes to Hermes' own job store, under its own lock. Its CLI exits 0 whatever happens."""

import time
from contextlib import suppress
from datetime import datetime
from typing import NoReturn

from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.bridge import api, credentials
from hermesctl.contract import stored_jobs


def answer(request: Data) -> Data:
    def refuse() -> NoReturn:
        raise PermissionError("a login's refresh is left to the gateway")

    credentials.leave_alone(refuse)
    with api._jobs_lock():
        if removed := request.get("put_back"):
            api.save_jobs([*api.load_jobs(), *removed])
        if new_names := request.get("rename"):
            _rename(new_names)
        for name, wanted in request["jobs"].items():
            try:
                reconcile(name, wanted)
            except ValueError as error:
                return {"failure": f"hermes_cron.{name}: Hermes refuses it: {error}"}
        _set_references({name: wanted["fields"] for name, wanted in request["jobs"].items() if wanted})
        if request.get("reschedule"):
            _reschedule()
        return _skip_overdue() if request.get("skip_overdue") else {}


def _rename(by_id: dict[str, str]) -> None:
    """Change the names and nothing else. Hermes' `update_job` may also move the next run."""
    jobs = api.load_jobs()
    for job in reversed(jobs):  # of two copies with one id, the first is the declared job
        if name := by_id.pop(str(job.get("id")), None):
            job["name"] = name
    api.save_jobs(jobs)


def _set_references(wanted: dict[str, Data]) -> None:
    """Give each job the ids of its sources, now that all exist, and its folder, of whose absence the audit tells."""
    if not wanted:
        return
    jobs = api.load_jobs()
    by_name = {job.get("name"): job for job in reversed(jobs)}
    for name, fields in wanted.items():
        sources = [by_name[each]["id"] for each in fields.get("context_from") or ()]
        by_name[name] |= {"context_from": sources or None, "workdir": fields.get("workdir")}
    api.save_jobs(jobs)


def _reschedule() -> None:
    """Work out each next run anew. It is stored as a moment, which Hermes found in the earlier time zone."""
    jobs = api.load_jobs()
    for job in jobs:
        schedule = tree.section(job, "schedule")
        if schedule.get("kind") == "cron" and job.get("next_run_at"):
            with suppress(ValueError, KeyError):  # it cannot run at all, and the audit says so
                job["next_run_at"] = api.compute_next_run(schedule)
    api.save_jobs(jobs)


def _skip_overdue() -> Data:
    """Move overdue jobs to their next run, or pause them. Hermes would run each at its first tick."""
    jobs, now = api.load_jobs(), time.time()
    names: Data = {"skipped": [], "paused": []}
    for job in jobs:
        job |= {claim: None for claim in ("run_claim", "fire_claim") if claim in job}  # of a process that is gone
        schedule = tree.section(job, "schedule")
        if not job.get("enabled", True) or seconds_at(job.get("next_run_at") or schedule.get("run_at")) > now:
            continue
        if schedule.get("kind") in ("cron", "interval"):
            with suppress(ValueError, KeyError):  # it cannot run at all, and the audit says so
                job["next_run_at"] = api.compute_next_run(schedule)
        else:
            job |= {"enabled": False, "state": "paused", "paused_reason": "Its time passed while the agent was away."}
        names["skipped" if job.get("enabled", True) else "paused"].append(stored_jobs.name_of(job))
    api.save_jobs(jobs)
    return names


def seconds_at(moment: object) -> float:
    """Parse a time in a job. One that cannot be read never comes, and so counts as long past."""
    with suppress(ValueError):
        return datetime.fromisoformat(str(moment)).timestamp()
    return 0


def reconcile(name: str, wanted: Data | None) -> None:
    """Make, change or remove the job of this name."""
    # With a snapshot of the model, Hermes would skip the job after the next switch.
    api.replace(_compute_provider_model_snapshots=lambda *_, **__: (None, None))
    found = [job for job in api.list_jobs(include_disabled=True) if job.get("name") == name]
    if wanted is None:
        for job in found[:1]:
            api.remove_job(job["id"])
        return
    fields, schedule = wanted["fields"], api.parse_schedule(wanted["schedule"])
    if not found:
        at_creation = {key: fields[key] for key in ("prompt", "script", "no_agent", "deliver")}
        found = [api.create_job(name=name, schedule=wanted["schedule"], **at_creation)]
    job = found[0]
    if job.get("state") == "completed":  # a limit has ended it, and from 0.21.5 Hermes resumes only a paused job
        api.save_jobs([each | {"state": "paused"} if each.get("id") == job["id"] else each for each in api.load_jobs()])
        job["state"] = "paused"
    changes = fields | {"skill": None, "workdir": None, "repeat": (job.get("repeat") or {}) | {"times": None}}
    if job["schedule"] != schedule:  # setting it also moves the next run
        changes["schedule"] = schedule
    api.update_job(job["id"], changes)
    if wanted["paused"]:
        api.pause_job(job["id"])
    elif job.get("state") == "paused" or not job.get("enabled", True):
        api.resume_job(job["id"])
