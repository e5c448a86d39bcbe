"""What the host remembers of its backups, and what is wrong with them. Reading it costs no call to the repository."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from hermesctl.base import files, log, typed
from hermesctl.base.errors import Failure
from hermesctl.contract import desired, layout, tasks
from hermesctl.contract.findings import Finding, finding, some
from hermesctl.hermes import applied
from hermesctl.hermes.agent import Agent

_HOURS_OF_GRACE = 3
_LEFT = "lineage.json"


@dataclass
class State:
    opened: str = ""  # a digest of the repository and the name, once both have been proved
    opened_at: int = 0
    # The snapshots of one home. A host forgets only those of its own lineage. A restore continues the snapshot's.
    lineage: str = field(default="", metadata={"key": "life"})
    lineage_since: int = field(default=0, metadata={"key": "born_at"})
    predecessor: str = ""  # the snapshot of another lineage that was there before this one, and has not been restored
    messages: int = 0  # in the last snapshot
    serial: int = 0  # of the last snapshot, or 0 if the repository has to be asked. Asking costs half a second
    taken_at: int = 0
    failure: str = ""
    left_out: list[str] = field(default_factory=list)
    checked: str = ""  # the last snapshot that was restored whole
    checked_at: int = 0
    check_failure: str = ""
    damaged: list[str] = field(default_factory=list)  # databases that are not Hermes' own
    forgot_at: int = 0
    unpruned: str = ""
    old_password: str = ""  # why one that was replaced still opens the repository

    def begin_lineage(self, lineage: str = "") -> None:
        self.lineage, self.lineage_since = lineage or secrets.token_hex(6), int(time.time())

    def is_newcomer(self, messages: int) -> bool:
        """Return whether this may be only the empty stand-in for a lost host. After a week of use it is not."""
        return bool(self.predecessor) and (not messages or abs(time.time() - self.lineage_since) < 7 * 86400)


def settings() -> desired.Backup | None:
    task = applied.read(tasks.Backup.module)
    return task.backup if isinstance(task, tasks.Backup) else None


def required_settings() -> desired.Backup:
    if found := settings():
        return found
    raise Failure(
        "This host has no repository for backups.\nSet hermes_backup in the inventory, and run: hermes-host up"
    )


def read() -> State:
    return typed.load(State, files.read_record(layout.BACKUP_STATE), str(layout.BACKUP_STATE))


@contextmanager
def editing() -> Iterator[State]:
    yield (state := read())
    files.write_record(layout.BACKUP_STATE, typed.dump(state))


def leave_with_the_home(hosted: Agent) -> None:
    """Note the lineage in a home that outlives root's records, so that a later `up` knows it is no new agent."""
    if (known := read()).lineage:
        with hosted.acting():
            files.write_json(hosted.state_dir / _LEFT, {"life": known.lineage, "serial": known.serial})


def left_with_the_home(hosted: Agent) -> tuple[str, int]:
    """Return the lineage and the last serial number that `retire` has noted, which are empty if it has not."""
    with hosted.acting(), log.ignoring(Failure, OSError, typed.Mismatch):
        left = typed.load(State, files.read_json(hosted.state_dir / _LEFT), _LEFT)
        return left.lineage, left.serial
    return "", 0


def failures() -> Iterator[Finding]:
    if layout.RESTORE_JOURNAL.exists():
        yield finding("restore.unfinished", "A restore is running, or was cut short.")
    if not (declared := settings()):
        return
    state = read()
    age = min(abs(time.time() - at) for at in (state.taken_at, state.opened_at))  # the clock may have been ahead
    if state.failure:
        cause, _, advice = state.failure.partition("\n")
        fix = f"{advice} Then run: hermes-host backup HOST" if advice else None
        yield finding("backup.failed", f"The last backup failed ({cause})", fix, about="")
    elif age > (declared.hours + _HOURS_OF_GRACE) * 3600:
        last = f"the last was at {when(state.taken_at)}" if state.taken_at else "there is none yet"
        yield finding("backup.late", f"A backup is overdue ({last}).", about="")
    if state.check_failure:
        yield finding("backup.unrestorable", f"The last check could not restore it ({state.check_failure})", about="")


def remarks() -> Iterator[Finding]:
    task = applied.read(tasks.Backup.module)
    if not isinstance(task, tasks.Backup):
        return
    if task.backup is None:
        if not task.has_another:
            yield finding("backup.none", "Nothing backs this agent up. Set hermes_backup, as in docs/backups.md.")
        return
    state = read()
    if state.is_newcomer(state.messages):
        yield finding(
            "backup.waiting",
            f"The repository holds an earlier agent of this name: the snapshot {state.predecessor}. "
            f"To bring it back, run: hermes-host restore {task.backup.host}",
        )
    elif not state.checked_at:
        yield finding(
            "backup.unproved",
            f"No backup of this agent has been restored yet. To take and prove one now, run: "
            f"hermes-host backup {task.backup.host}",
        )
    if state.left_out:
        yield finding("backup.partial", f"The last backup does not hold: {some(state.left_out)}.")
    if state.damaged:
        yield finding("backup.partial", f"These databases in the backup are damaged: {some(state.damaged)}.")
    if state.old_password:
        yield finding("backup.old_password", state.old_password)
    if state.unpruned:
        yield finding("backup.unpruned", state.unpruned)


def when(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(at))
