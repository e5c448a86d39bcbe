"""Keeping the jobs that nobody declared to what a household's chats have."""

from hermesctl import bridge
from hermesctl.base import log, redact, tree
from hermesctl.base.files import Data
from hermesctl.base.run import Run
from hermesctl.contract import access_variables, postures, reminders, stored_jobs
from hermesctl.contract.desired import Config
from hermesctl.hermes import undo_log
from hermesctl.hermes.agent import Agent, DamagedJobs
from hermesctl.services.gateway import allowlist

_DEFAULTS = {"enabled": True, "state": "scheduled"}  # of a stored job that lacks the field


def confine(hosted: Agent, desired: Config, run: Run) -> None:
    """Narrow or pause each job that has more than a chat, and pause those of people who have been removed."""
    earlier = hosted.declared.config()
    if postures.HOUSEHOLD not in (desired.posture, earlier and earlier.posture):
        return
    with hosted.acting():
        jobs = undeclared(hosted)
    changes, before = dict[str, Data](), dict[str, Data]()
    for job in jobs:
        is_removed = bool(earlier and _admits_its_maker(earlier, job) and not _admits_its_maker(desired, job))
        what, fields = _pause(job, "whoever made it no longer gets in") if is_removed else _change(job, desired)
        if fields and run.change(what):
            changes[str(job.get("id"))] = fields
            if not is_removed:  # a rollback lets nobody back in
                before[str(job.get("id"))] = {key: job.get(key, _DEFAULTS.get(key)) for key in fields}
    if before and (undo := undo_log.read()):
        undo_log.update(confined=before | undo.confined)
    update(hosted, changes)


def update(hosted: Agent, fields_by_id: dict[str, Data]) -> None:
    if fields_by_id:
        with hosted.editing():
            bridge.call(hosted, "models", {"jobs": fields_by_id})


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


def _change(job: Data, desired: Config) -> tuple[str, Data]:
    if desired.posture != postures.HOUSEHOLD:
        platform, user = _maker(job)
        if postures.is_shared(desired.posture) and user and user not in allowlist.owners(desired.managed, platform):
            return _pause(job, "a guest has reminders only in a household")
    elif fields := reminders.excess(job):
        return _pause(job, f"only a declared job may have {' or '.join(fields)} in a household")
    elif kept := reminders.narrowed(job, desired):
        return f"narrow the toolsets of {_title(job)} to {', '.join(kept)}", {reminders.TOOLSETS: kept}
    return "", {}


def _pause(job: Data, why: str) -> tuple[str, Data]:
    return f"pause {_title(job)}, as {why}", {"enabled": False, "state": "paused", "paused_reason": why}


def _title(job: Data) -> str:
    return f"the agent's cron job {redact.printable(stored_jobs.name_of(job))}"


def _maker(job: Data) -> tuple[str, str]:
    origin = tree.section(job, "origin")
    return str(origin.get("platform")), str(origin.get("user_id") or "")


def _admits_its_maker(config: Config, job: Data) -> bool:
    platform, user = _maker(job)
    return user in access_variables.ids(config.env.get(access_variables.variable(platform, "allowed_users"), ""))
