"""Keeping the jobs that nobody declared to what a household's chats have."""

from collections.abc import Iterator

from hermesctl import bridge
from hermesctl.base import log, redact, tree
from hermesctl.base.files import Data
from hermesctl.base.run import Run
from hermesctl.contract import access_variables, postures, reminders, stored_jobs
from hermesctl.contract.desired import Config
from hermesctl.hermes.agent import Agent, DamagedJobs


def confine(hosted: Agent, desired: Config, run: Run) -> None:
    """Narrow or pause each job that has more than a chat, and pause those of people who have been removed."""
    earlier = hosted.declared.config()
    if postures.HOUSEHOLD not in (desired.posture, earlier and earlier.posture):
        return
    with hosted.acting() if run.check else hosted.editing():
        changes = {}
        for job in undeclared(hosted):
            title = f"the agent's cron job {redact.printable(stored_jobs.name_of(job))}"
            for what, fields in _changes(job, title, desired, earlier):
                if run.change(what):
                    changes[str(job.get("id"))] = fields
        if changes:
            bridge.call(hosted, "models", {"jobs": changes})


def undeclared(hosted: Agent) -> list[Data]:
    """Return the jobs that are to run and are not declared. Of several with a declared name, only one can be."""
    names, found = set(cron.jobs if (cron := hosted.declared.cron()) else ()), []
    with log.ignoring(DamagedJobs):  # no job runs then, and the audit says so
        for job in hosted.cron_jobs():
            if str(job.get("name")) in names and not job.get("origin"):
                names.remove(job["name"])
            elif stored_jobs.is_to_run(job):
                found.append(job)
    return found


def _changes(job: Data, title: str, desired: Config, earlier: Config | None) -> Iterator[tuple[str, Data]]:
    is_household = desired.posture == postures.HOUSEHOLD
    if earlier and _admits_its_maker(earlier, job) and not _admits_its_maker(desired, job):
        yield _pause(title, "whoever made it no longer gets in")
    elif is_household and (fields := reminders.excess(job)):
        yield _pause(title, f"only a declared job may have {' or '.join(fields)} in a household")
    elif is_household and (kept := reminders.narrowed(job, desired)):
        yield f"narrow the toolsets of {title} to {', '.join(kept)}", {reminders.TOOLSETS: kept}


def _pause(title: str, why: str) -> tuple[str, Data]:
    return f"pause {title}, as {why}", {"enabled": False, "state": "paused", "paused_reason": why}


def _admits_its_maker(config: Config, job: Data) -> bool:
    origin = tree.section(job, "origin")
    listed = config.env.get(access_variables.variable(str(origin.get("platform")), "allowed_users"), "")
    return str(origin.get("user_id")) in access_variables.ids(listed)
