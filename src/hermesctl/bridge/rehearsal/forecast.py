"""The coming weeks of each cron job: Hermes' own bookkeeping on a copy of the job, with a moved clock and no run."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from datetime import datetime, timedelta

from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.bridge import api
from hermesctl.bridge.cron import seconds_at
from hermesctl.bridge.rehearsal import clock, sandbox

_TICK = timedelta(minutes=1)
_TICKS_FOR_A_RUN = 4  # Hermes may spend a tick on mending a job's record
_MOST_DATES = 2000  # that Hermes is asked for one by one, over all the jobs that end
_BAD_RECORD = (ValueError, TypeError, AttributeError, KeyError, OverflowError)


@contextmanager
def scratch_store() -> Iterator[list[Data]]:
    """Give Hermes an empty store of jobs. It is kept in memory, as Hermes would wait for the disk at each step."""
    store: list[Data] = []

    def save(jobs: list[Data], **_: object) -> None:
        store[:] = jobs

    with (
        api.use_cron_store(sandbox.scratch),
        api.replaced(load_jobs=lambda: deepcopy(store), save_jobs=save, completed_occurrence=lambda *_: False),
    ):
        yield store


def of(jobs: list[Data]) -> list[Data]:
    """Return for each job its `first` run, if any. One that ends within the horizon has its `last`, and a `cause`."""
    today = api._hermes_now()
    moved = clock.Clock(today)
    most_dates = _MOST_DATES // max(1, sum(runs_left(job) is not None for job in jobs))
    found = []
    with scratch_store() as store, api.replaced(_hermes_now=lambda: moved.now):
        for job in jobs:
            store[:], moved.now = [deepcopy(job)], today
            found.append(_play(store, moved, max(most_dates, 10)))
    return found


def runs_left(job: Data) -> int | None:
    """Return what is left of a job's limit, or None if it has none."""
    match tree.section(job, "repeat"):
        case {"times": int(times), **rest} if times > 0:
            return max(0, times - done) if isinstance(done := rest.get("completed", 0), int) else None
    return None


def _play(store: list[Data], moved: clock.Clock, most_dates: int) -> Data:
    schedule = tree.section(store[0], "schedule")
    is_once = schedule.get("kind") == "once"
    if is_once and store[0].get("run_claim"):  # it is running now
        return {"first": moved.now.isoformat(), "last": moved.now.isoformat(), "cause": "once"}
    if not _run(store, moved):
        return {"first": None}
    found: Data = {"first": moved.now.isoformat()}
    horizon = moved.now + clock.HORIZON
    if _goes_on(store):
        left = runs_left(store[0])
        if left is None and _date_after(schedule, horizon):
            return found
        # The runs in between are all alike, so only their dates are worked out, and the last one is played.
        last, found["is_estimate"] = _last_date(schedule, moved.now, horizon, left, most_dates)
        if last > horizon:
            return found
        if left:
            store[0]["repeat"]["completed"] += left - 1
        store[0]["next_run_at"] = last.isoformat()
        if _run(store, moved) and _goes_on(store):
            return found
    missed = _date_after(schedule, moved.now)
    if missed and missed > horizon:  # as for a reminder that is written as a cron line
        return found | {"last": moved.now.isoformat(), "cause": "once"}
    return found | {"last": moved.now.isoformat(), "cause": "once" if is_once else "limit" if missed else "schedule"}


def _run(store: list[Data], moved: clock.Clock) -> bool:
    """Tick until the job is due, and book a run as the scheduler does. Return whether there was one."""
    try:
        for _ in range(_TICKS_FOR_A_RUN):
            if not store:
                break
            moved.move_to(datetime.fromtimestamp(seconds_at(store[0].get("next_run_at")), moved.now.tzinfo))
            for job in api.get_due_jobs():
                api.advance_next_run(job["id"])
                if api.claim_dispatch(job["id"]):
                    api.mark_job_run(job["id"], True)
                    return True
            moved.move_to(moved.now + _TICK)
    except _BAD_RECORD:  # the scheduler would stumble there too
        return False
    return False


def _goes_on(store: list[Data]) -> bool:
    return bool(store and store[0].get("enabled", True) and store[0].get("next_run_at"))


def _date_after(schedule: Data, moment: datetime) -> datetime | None:
    try:
        return datetime.fromisoformat(api.compute_next_run(schedule, moment.isoformat()))
    except _BAD_RECORD:
        return None


def _last_date(
    schedule: Data, start: datetime, horizon: datetime, left: int | None, most: int
) -> tuple[datetime, bool]:
    """Return the date of the last run, or one beyond the horizon, and whether it is an estimate."""
    last = start
    for _ in range(min(left or most, most)):
        if last > horizon or not (following := _date_after(schedule, last)):
            return last, False
        last = following
    if left is None:  # the schedule itself ends, somewhere before the horizon
        beyond = horizon
        while beyond - last > _TICK / 2:
            middle = last + (beyond - last) / 2
            last, beyond = (following, beyond) if (following := _date_after(schedule, middle)) else (last, middle)
        return last, False
    if left <= most:
        return last, False
    # At the pace so far, and then on to a date that the schedule has.
    reached = start + (last - start) * min((left - 1) / most, clock.HORIZON / (last - start) + 1)
    return _date_after(schedule, reached) or last, True
