"""Which skills Hermes' curator will archive if nobody uses them: its own transitions, on a copy of its records."""

import os
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

from hermesctl.base.files import Data
from hermesctl.bridge import api
from hermesctl.bridge.rehearsal import clock, sandbox

_A_WEEK_AND_A_DAY = timedelta(days=8)


def answer(request: Data) -> Data:
    """Return, by skill, the day on which it goes, and whether it was loaded in the last week."""
    with sandbox.without_inputs():  # each use of a skill changes the records
        if not (api.load_usage() and api.is_enabled()) or api.is_paused():
            return {}
        rows, runs = _records(), _runs()
        has_jobs = Path(os.environ["HERMES_HOME"], "cron/jobs.json").exists()  # the scheduler is slow to import
        of_jobs = api._cron_referenced_skills() if has_jobs else set()
    going: Data = {}
    lately = (datetime.now(UTC) - _A_WEEK_AND_A_DAY).isoformat()
    in_use = {row["name"] for row in rows if str(row.get("last_activity_at") or "") > lately}

    def archive(name: str) -> tuple[bool, str]:
        going[name] = {"day": day, "is_in_use": name in in_use}
        return True, ""

    def ignore(*_: object) -> None:
        """Leave the records as they are. A skill that has none yet is foreseen after the curator's next run."""

    api.replace(curated_report=lambda: rows, agent_created_report=lambda: rows, _cron_referenced_skills=lambda: of_jobs)
    api.replace(archive_skill=archive, set_state=ignore, seed_record_if_missing=ignore, reanchor_clock=ignore)
    for run in reversed(runs):  # backwards, as on most homes the last run archives nothing, and then none does
        day = run.astimezone().date().isoformat()
        if not api.apply_automatic_transitions(run)["archived"]:
            break
    return going


def _records() -> list[Data]:
    """Return the record of each skill that the curator looks after. All are in the home, so none is searched for."""
    with api.replaced(
        is_external_only=lambda _: False, get_project_skills_dirs=cache(api.get_project_skills_dirs or list)
    ):
        return list((api.curated_report or api.agent_created_report)())


def _runs() -> list[datetime]:
    """Return the times at which the curator is due, at most one a day."""
    now, every = datetime.now(UTC), timedelta(hours=api.get_interval_hours())
    try:
        last = datetime.fromisoformat(api.load_state()["last_run_at"]).astimezone(UTC)
    except (TypeError, ValueError):  # it has never run, and waits for one interval
        last = now
    first, step = max(now, last + every), max(every, timedelta(days=1))
    return [first + step * number for number in range((now + clock.HORIZON - first) // step + 1)]
