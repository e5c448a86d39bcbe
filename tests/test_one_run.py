"""One run at a time holds the host, and a run that has lost its hold changes nothing more."""

import os

import pytest

from hermesctl.base.errors import Failure
from hermesctl.contract import layout
from hermesctl.contract.exchange import Runner
from hermesctl.hermes import lock

FIRST, SECOND = Runner("1", "one@desk"), Runner("2", "two@ci")


@pytest.fixture(autouse=True)
def held(machine, monkeypatch):
    monkeypatch.setattr(lock, "WAIT_SECONDS", 0.3)
    run_a_task(FIRST, is_first=True)


def run_a_task(runner, is_first=False):
    with lock.for_a_task(runner, is_first=is_first):
        assert lock.has_a_task_at_work()


def fall_silent():
    long_ago = layout.LEASE.stat().st_mtime - lock.LAPSE_SECONDS
    os.utime(layout.LEASE, (long_ago, long_ago))


@pytest.mark.parametrize("runner", [SECOND, None])
def test_another_run_is_refused_with_the_name_of_the_first(runner):
    with pytest.raises(Failure, match="Refused: one@desk has been converging this host since"):
        run_a_task(runner, is_first=True)
    run_a_task(FIRST)
    lock.give_up()
    run_a_task(runner, is_first=True)


def test_a_silent_run_carries_on_unless_another_has_come_between():
    fall_silent()
    assert not lock.is_live()
    run_a_task(FIRST)
    assert lock.is_live()
    fall_silent()
    run_a_task(SECOND, is_first=True)
    with pytest.raises(Failure, match="Refused: two@ci"):
        run_a_task(FIRST)
    lock.give_up()
    with pytest.raises(Failure, match="has lost its hold"):
        run_a_task(FIRST)


def test_no_task_follows_once_the_host_has_taken_the_run_back():
    lock.disown()
    with pytest.raises(Failure, match="has taken back the changes of this run"):
        run_a_task(FIRST)
