"""What the agent will do: whether each cron job can run, and how its last run went."""

import re
import time
from collections.abc import Iterator

from hermesctl.audit.context import AuditContext
from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.bridge.cron import seconds_at
from hermesctl.contract import chain
from hermesctl.contract.desired import PULL_JOB
from hermesctl.contract.findings import CONVERGE, Finding, finding
from hermesctl.contract.stored_jobs import name_of, sources
from hermesctl.hermes import job_runs, stopped
from hermesctl.hermes.agent import DamagedJobs
from hermesctl.services.git import jobs
from hermesctl.services.models import pinned_models

_OVERDUE_SECONDS = 900
_DAY = 86400  # more than a change of time zone moves a run
_IF_DECLARED = "Correct the job in hermes_cron, or declare what it lacks. A program goes in hermes_tools.packages."
_EVERY = re.compile(r"(?i)\b(every|each)\s+(\d+\s*)?(m|h|d|mins?|(minute|hour|day|week|weekday|morning|night)s?)\b")
_REGULAR = re.compile(r"(?i)hourly|daily|nightly|weekly|monthly")


def history(context: AuditContext) -> Iterator[Finding]:
    try:
        context.agent.cron_jobs()
    except DamagedJobs as damage:
        message, _, command = str(damage).partition("\n")
        yield finding("cron.damaged", message, f"Run: {command}")
    catching_up = context.gateway and time.time() - context.gateway.started < 300
    is_excused = catching_up or (context.agent.is_hosted and stopped.since())
    for job in context.jobs:
        if what := job_runs.failure(context.home, job):
            yield finding("cron.failed", f"The last {what} of {name_of(job)} failed.")
        if (due := job.get("next_run_at")) and time.time() - seconds_at(due) > _OVERDUE_SECONDS and not is_excused:
            yield finding("cron.overdue", f"{name_of(job)} was due at {due}.", about=name_of(job))
    clones = context.agent.declared.brain()
    for trouble in jobs.last_failures(context.agent, PULL_JOB).values() if clones and clones.repos else ():
        yield finding("cron.failed", trouble.message)


def next_runs(context: AuditContext) -> Iterator[Finding]:
    """Report the jobs that cannot run. On our hosts, one that the agent made is only a warning."""
    for job, found in zip(context.jobs, context.rehearsed("jobs")["jobs"], strict=True):
        is_declared = context.is_declared_job(job)
        if found["blocked"]:
            message = f"Hermes refuses every run of {name_of(job)}, for {found['blocked']}."
            yield finding(
                "cron.blocked", message, about=name_of(job), warns=context.agent.is_hosted and not is_declared
            )
        for hindrance in (*found["hindrances"], *_other_hindrances(context, job, found)):
            yield finding("cron.unrunnable", hindrance, _IF_DECLARED if is_declared else None, fails=is_declared)
        if _is_stranded(context, job):
            message = f"{name_of(job)} was made under another model, and Hermes may skip it."
            fix = CONVERGE if context.agent.is_hosted else "Ask the agent to pin the job's model."
            yield finding("cron.unrunnable", message, fix, fails=is_declared)


def endings(context: AuditContext) -> Iterator[Finding]:
    """Report the jobs that look as if they went on, and stop in the coming weeks or lose their input."""
    pairs = list(zip(context.jobs, context.rehearsed("jobs")["jobs"], strict=True))
    by_id = {str(job.get("id")): (job, found) for job, found in pairs}
    for job, found in pairs:
        if "last" in found and not context.is_reminder(job) and (why := _why_it_ends(job, found["cause"])):
            message = f"{name_of(job)} runs for the last time {_when(found)}, as {why[0]}."
            fix = CONVERGE if context.is_declared_job(job) and found["cause"] == "limit" else why[1]
            yield finding("cron.ends", message, fix, about=name_of(job), fails=context.is_declared_job(job))
        if found["first"] and found.get("cause") != "once":
            for loss in _lost_inputs(job, found, by_id):
                fix = "Keep that job running, or correct context_from, which takes the ids of jobs."
                yield finding("cron.ends", f"{name_of(job)} takes the output of {loss}.", fix, about=name_of(job))


def _why_it_ends(job: Data, cause: str) -> tuple[str, str] | None:
    """Return the cause in words and the fix, or None for a job that is meant to run once."""
    schedule, times = tree.section(job, "schedule"), tree.section(job, "repeat").get("times")
    edit = f"hermes cron edit {job.get('id')}"
    if cause == "limit":
        return f"its `repeat` is {times}", f"If it is to go on, run: {edit} --repeat 0"
    if cause == "schedule":
        return f"its schedule `{schedule.get('expr')}` has no later date", f"Run: {edit} --schedule SCHEDULE"
    if schedule.get("kind") == "once" and ((isinstance(times, int) and times > 1) or _seems_recurring(job)):
        written = schedule.get("display") or schedule.get("run_at")
        return f"its schedule is a one-shot ({written})", f"Run: {edit} --schedule 'every INTERVAL' --repeat 0"
    return None


def _seems_recurring(job: Data) -> bool:
    """Return whether a one-shot is likely a mistake. To Hermes 0.19.0, `30m` is a delay and no interval."""
    words = f"{name_of(job)} {job.get('prompt') or ''}".replace("-", " ").replace("_", " ")
    is_delay = str(tree.section(job, "schedule").get("display")).startswith("once in")
    is_routine = (job.get("no_agent") or _REGULAR.search(name_of(job))) and "remind" not in words.lower()
    return is_delay and bool(is_routine or _EVERY.search(words))


def _lost_inputs(job: Data, found: Data, by_id: dict[str, tuple[Data, Data]]) -> Iterator[str]:
    for name in sources(job):
        source, of_source = by_id.get(name, ({}, {}))
        ends_with_it = "last" in found and seconds_at(found["last"]) < seconds_at(of_source.get("last")) + _DAY
        if name != "self" and not of_source.get("first"):
            yield f"{source.get('name') or name}, which is no job that runs"
        elif "last" in of_source and not ends_with_it:
            yield f"{name_of(source)}, which runs for the last time {_when(of_source)}"


def _when(found: Data) -> str:
    day, _, hour = found["last"][:16].partition("T")
    return f"around {day}" if found.get("is_estimate") else f"on {day} at {hour}"


def _other_hindrances(context: AuditContext, job: Data, found: Data) -> Iterator[str]:
    due, next_run = job.get("next_run_at"), found["next_run"]
    if not found["first"]:
        schedule = tree.section(job, "schedule")
        written = schedule.get("expr") or schedule.get("run_at") or schedule.get("display")
        yield f"{name_of(job)} has no next run: the scheduler never takes it up, with the schedule `{written}`."
    elif due and next_run and context.is_declared_job(job) and seconds_at(due) > seconds_at(next_run) + _DAY:
        yield f"{name_of(job)} is put off until {due}. Pause and resume it with `hermes cron`."


def _is_stranded(context: AuditContext, job: Data) -> bool:
    primary = next(iter(chain.of(context.merged)), None)
    is_stale = primary and not job.get("no_agent") and pinned_models.was_made_under_another(job, primary)
    return bool(is_stale and context.rehearsed("release")["cron"]["reads_snapshots"])
