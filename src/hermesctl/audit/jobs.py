"""What the agent will do: whether each cron job can run, and how its last run went."""

import time
from collections.abc import Iterator

from hermesctl.audit.context import AuditContext
from hermesctl.base.files import Data
from hermesctl.bridge.cron import seconds_at
from hermesctl.contract import chain
from hermesctl.contract.desired import PULL_JOB
from hermesctl.contract.findings import Finding, finding
from hermesctl.hermes.agent import DamagedJobs
from hermesctl.services.git import jobs
from hermesctl.services.models import pinned_models

_OVERDUE_SECONDS = 900
_DAY = 86400  # more than a change of time zone moves a run


def history(context: AuditContext) -> Iterator[Finding]:
    try:
        context.agent.cron_jobs()
    except DamagedJobs as damage:
        message, _, command = str(damage).partition("\n")
        yield finding("cron.damaged", message, f"Run: {command}")
    catching_up = context.gateway and time.time() - context.gateway.started < 300
    for job in context.jobs:
        if job.get("last_status") not in (None, "ok") or job.get("last_delivery_error"):
            what = "delivery" if job.get("last_status") == "ok" else "run"
            yield finding("cron.failed", f"The last {what} of {_name(job)} failed.")
        if (due := job.get("next_run_at")) and time.time() - seconds_at(due) > _OVERDUE_SECONDS and not catching_up:
            yield finding("cron.overdue", f"{_name(job)} was due at {due}.", about=_name(job))
    clones = context.agent.declared.brain()
    for trouble in jobs.last_failures(context.agent, PULL_JOB).values() if clones and clones.repos else ():
        yield finding("cron.failed", trouble.message)


def next_runs(context: AuditContext) -> Iterator[Finding]:
    """Report the jobs that cannot run. On our hosts, one that the agent made is only a warning."""
    for job, found in zip(context.jobs, context.rehearsed("jobs")["jobs"], strict=True):
        is_declared = context.is_declared_job(job)
        if found["blocked"]:
            message = f"Hermes refuses every run of {_name(job)}, for {found['blocked']}."
            yield finding("cron.blocked", message, about=_name(job), warns=context.agent.is_hosted and not is_declared)
        for hindrance in (*found["hindrances"], *_other_hindrances(context, job, found["next_run"])):
            yield finding("cron.unrunnable", hindrance, fails=is_declared)


def _other_hindrances(context: AuditContext, job: Data, next_run: str | None) -> Iterator[str]:
    due = job.get("next_run_at")
    if not next_run and not (due and seconds_at(due) > time.time() - _OVERDUE_SECONDS):
        yield f"{_name(job)} has no next run."
    elif due and next_run and context.is_declared_job(job) and seconds_at(due) > seconds_at(next_run) + _DAY:
        yield f"{_name(job)} is put off until {due}. Pause and resume it with `hermes cron`."
    primary = next(iter(chain.of(context.merged)), None)
    is_stranded = primary and pinned_models.was_made_under_another(job, primary)
    if is_stranded and context.rehearsed("release")["cron"]["reads_snapshots"]:
        yield f"{_name(job)} was made under another model, and Hermes may skip it."


def _name(job: Data) -> str:
    return str(job.get("name") or job.get("id"))
