"""A schedule runs when it says, on every release, or is refused."""

import random
from datetime import datetime

import pytest
from croniter import croniter

from hermes_host.declaration.schedule import normalised, runs_per_month
from hermesctl.base.run import Run
from hermesctl.hermes import agent
from hermesctl.resources import cron_jobs
from support.declare import desired

SCHEDULES = {
    "0 7-7 * * *": "0 7 * * *",
    "59/5 07-7,9 1-1/2 12/3 6/2": "59 7,9 1 12 6",
    "0 7 * * MON-FRI": "0 7 * * 1-5",
    "0 7 * Jan,JULY sat-Sun": "0 7 * 1,7 6,0",
    "0 7 * NOV-FEB Fri-Mon/2": "0 7 * 11,12,1,2 5,0",
    "0 7 * * SUN-SUN,wednesday": "0 7 * * 0,3",
    "*/15 8-18/2 1,15 * 1-5": "*/15 8-18/2 1,15 * 1-5",
}


@pytest.mark.parametrize(("written", "stored"), SCHEDULES.items())
def test_names_and_equal_ranges_become_plain_numbers(written, stored):
    assert normalised(written) == stored


def test_a_range_over_midnight_is_refused_with_one_that_works():
    with pytest.raises(ValueError, match=r"runs backwards. Write 22-23,0-2\."):
        normalised("0 22-2 * * *")
    assert runs_per_month(normalised("0 22-23,0-2 * * *")) == 5 * 31


def test_an_equal_range_runs_once_a_day():
    assert runs_per_month(normalised("0 7-7 * * *")) == 31


@pytest.mark.parametrize("written", ["*/90 * * * *", "0 */48 * * *", "0 7 * * MON-FRY", "0 7 * MON *"])
def test_what_cron_cannot_do_is_refused(written):
    with pytest.raises(ValueError, match=r"^its "):
        normalised(written)


@pytest.mark.parametrize(
    ("index", "least", "most", "cycle"), [(0, 0, 59, 60), (1, 0, 23, 24), (2, 1, 31, 31), (3, 1, 12, 12), (4, 0, 7, 7)]
)
def test_hermes_library_reads_each_range_as_cron_does(index, least, most, cycle):
    chance = random.Random(index)
    for _ in range(150):
        first, last = sorted(chance.choice([least, most, most - 1, chance.randint(least, most)]) for _ in "ab")
        step = chance.choice([1, 1, 2, 3, 7])
        item, end = chance.choice([(f"{first}-{last}", last), (str(first), max(first, least + cycle - 1))])
        fields = ["*"] * 5
        fields[index] = f"{item}/{step}"
        read = croniter(normalised(" ".join(fields)), datetime(2024, 1, 1)).expanded[index]
        meant = {each % cycle for each in range(first, end + 1, step)}
        assert meant == (set(range(cycle)) if read == ["*"] else {each % cycle for each in read}), fields


def test_each_release_stores_such_a_schedule_with_the_right_next_run(home, monkeypatch):
    for name, value in home.env.items():
        monkeypatch.setenv(name, str(value))
    cron = desired(cron={"a": {"schedule": "5 7-7 * Feb SAT-SUN", "prompt": "Report."}}).cron
    cron_jobs.reconcile(agent.find(), cron, Run())
    [job] = agent.find().cron_jobs()
    run = datetime.fromisoformat(job["next_run_at"])
    assert (run.minute, run.hour, run.month, run.weekday() >= 5) == (5, 7, 2, True)
