"""One converge at a time has the host's lock."""

import threading
from concurrent.futures import Future

import pytest

from hermesctl.base import files
from hermesctl.contract import layout, tasks
from hermesctl.engine import entry
from hermesctl.hermes import lock, undo_log

LINK = tasks.Links(id="a", commands={"a": "/a"})


@pytest.fixture(autouse=True)
def short_wait(machine, monkeypatch):
    monkeypatch.setattr(lock, "WAIT_SECONDS", 0.2)


def test_a_second_run_is_refused_with_the_name_of_the_first_and_changes_nothing(machine):
    with lock.held("two@ci", Future()):
        assert undo_log.is_changing()
        assert machine.send(LINK).failure.startswith("Refused: two@ci has been converging this host since")
        assert machine.send(LINK, check=True).notes[0].text.endswith("so the host is still changing.")
        assert not (layout.BIN / "a").is_symlink()
    assert (undo_log.is_changing(), layout.LOCK_HOLDER.exists(), machine.send(LINK).failure) == (False, False, None)


def test_a_run_says_whom_it_waits_for(machine, monkeypatch):
    logged = []
    monkeypatch.setattr(entry, "_log_progress", lambda _, *words: logged.append(": ".join(words)))
    with lock.held("two@ci", Future()):
        machine.send(LINK)
    assert [line.partition(" since")[0] for line in logged] == [
        "Wait for the host: two@ci has been converging this host"
    ]


def test_a_restore_is_not_taken_for_the_last_run(machine):
    machine.send(LINK)
    with files.locked(layout.CONVERGE_LOCK):
        assert "a restore or a restart is at work" in machine.send(LINK).failure


@pytest.mark.parametrize("first", ["an abandoned run", "a rollback"])
def test_a_run_waits_for_one_that_is_about_to_end(machine, first):
    abandoned = Future()
    held = lock.held_for_a_rollback() if first == "a rollback" else lock.held("two@ci", abandoned)
    held.__enter__()
    abandoned.set_result(None)
    threading.Timer(3 * lock.WAIT_SECONDS, held.__exit__, [None] * 3).start()
    assert machine.send(LINK).failure is None


def test_only_root_can_open_the_lock_and_each_run_leaves_a_trace(machine):
    before = lock.last_taken()
    threading.Event().wait(0.02)  # file times follow the clock's tick
    machine.send(LINK)
    assert (layout.CONVERGE_LOCK.stat().st_mode & 0o777, lock.last_taken() > before) == (0o600, True)
