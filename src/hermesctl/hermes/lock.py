"""One run at a time holds the host. It runs on a bare host, so it imports only the standard library.

Ansible keeps no process on the host between two tasks. So the workstation touches a file while the run lives, and the
hold ends by itself once that stops and no task is at work.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hermesctl.base import files
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract import layout
from hermesctl.contract.exchange import Runner

LAPSE_SECONDS = 30
WAIT_SECONDS = LAPSE_SECONDS + 5  # long enough for the hold of a run that has lost its connection


def holder() -> Data:
    """The last run that has taken the hold, whether or not it still has it."""
    return files.read_record(_file())


def who_holds() -> str:
    found = holder()
    return f"{found.get('name')} has been converging this host since {found.get('since')}"


def is_live() -> bool:
    with suppress(FileNotFoundError):
        return abs(time.time() - layout.LEASE.stat().st_mtime) < LAPSE_SECONDS
    return False


def has_a_task_at_work() -> bool:
    with suppress(Failure), files.locked(layout.CONVERGE_LOCK, wait=0):
        return False
    return True


@contextmanager
def for_a_task(runner: Runner | None, *, is_first: bool) -> Iterator[None]:
    """The first task of a run takes the hold. Each later one makes sure that the run has had it ever since."""
    deadline = time.monotonic() + WAIT_SECONDS

    def is_anothers() -> bool:
        return is_live() and holder().get("id") != (runner and runner.id)

    while True:
        if not is_anothers():
            # A task of a dead run may still be at work, or the host may be on its way back.
            with files.locked(layout.CONVERGE_LOCK, wait=1800):
                if not is_anothers():
                    with _held(runner, is_first=is_first):
                        yield
                    return
        if time.monotonic() >= deadline or (runner and not is_first):
            raise Failure(f"Refused: {who_holds()}.\nWhen that run has ended, run this one again.")
        time.sleep(0.2)


def give_up() -> None:
    layout.LEASE.unlink(missing_ok=True)


def disown() -> None:
    """The run's changes are being taken back, so none of its tasks may follow."""
    files.write_record(_file(), holder() | {"is_taken_back": True})


@contextmanager
def _held(runner: Runner | None, *, is_first: bool) -> Iterator[None]:
    if runner and is_first:
        since = time.strftime("%H:%M:%S %Z")
        files.write_record(_file(), {"id": runner.id, "name": runner.name, "since": since})
        files.write(layout.LEASE, runner.id)
    elif runner and holder().get("is_taken_back"):
        raise Failure("The host has taken back the changes of this run.\nRun it again.")
    elif runner and holder().get("id") != runner.id:
        raise Failure("This run has lost its hold on the host, to another run or to a reboot.\nRun it again.")
    try:
        yield
    finally:
        if runner:
            with suppress(FileNotFoundError):  # the run has ended meanwhile
                os.utime(layout.LEASE)


def _file() -> Path:
    return layout.RUN / "hermes-host-run.json"
