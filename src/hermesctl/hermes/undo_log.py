"""What the host needs in order to roll a converge back. The log exists only while a change is unproved.

It holds the earlier secrets, so only root can read it.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from hermesctl.base import files, process, typed
from hermesctl.base.files import Data
from hermesctl.base.run import Run
from hermesctl.contract import layout
from hermesctl.contract.exchange import Runner
from hermesctl.contract.tasks import Step
from hermesctl.hermes import lock, records

UNIT = "hermes-way-back.service"

# Not a role's template: it has to be there before the first change, whichever roles run.
_UNIT_TEXT = """\
# Written by hermes-host.
[Unit]
Description=Roll back a converge that was cut short
ConditionPathExists={log}
# Each converge starts it, and systemd would refuse the sixth in ten seconds.
StartLimitIntervalSec=0
Wants=network-online.target
After=network-online.target

[Service]
ExecStart={program} run-undo
Restart=on-abnormal
RestartSec=1

[Install]
WantedBy=multi-user.target
"""


@dataclass(kw_only=True)
class UndoLog:
    runner: Runner
    may_probe: bool
    gateway: Step
    was_running: bool
    variables: dict[str, str] = field(repr=False)
    earlier: dict[str, Step] = field(default_factory=dict)  # by key, each resource as it was last applied
    begun: list[str] = field(default_factory=list)  # the keys that the run has reached, in order
    differs: bool = False  # the run has brought other arguments or secrets, and has not only mended drift
    admitted: dict[str, list[str]] = field(default_factory=dict)  # by platform, who gets in again after a rollback
    owners: dict[str, list[str]] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)  # the audit's failures before the run
    files: dict[str, str] = field(default_factory=dict, repr=False)  # the agent's own settings, by path
    jobs: list[Data] = field(default_factory=list)  # the declared ones, with their ids and history
    confined: dict[str, Data] = field(default_factory=dict)  # by id, what the agent's jobs had before a household
    pruned: str = ""  # the path of the copy of what the run has pruned
    upgrade: records.Upgrade | None = None  # one that has succeeded so far


def read() -> UndoLog | None:
    return records.load(UndoLog, layout.UNDO_LOG)


def begin(log: UndoLog) -> None:
    """Write the log, and start the unit that rolls back if this process dies."""
    if Run().file(layout.UNITS / UNIT, _UNIT_TEXT.format(log=layout.UNDO_LOG, program=layout.PROGRAM)):
        process.output(["systemctl", "enable", UNIT])
    write(log)
    process.output(["systemctl", "restart", UNIT])


def write(log: UndoLog) -> None:
    files.write_record(layout.UNDO_LOG, typed.dump(log), 0o600)


def update(**fields: Any) -> None:
    if log := read():
        write(replace(log, **fields))


def delete() -> None:
    layout.UNDO_LOG.unlink(missing_ok=True)


def close() -> None:
    """Delete the log, and stop the unit, which would else take the lock for nothing."""
    if is_open():
        delete()
        process.attempt(["systemctl", "stop", UNIT])


def is_open() -> bool:
    return layout.UNDO_LOG.exists()


def is_changing() -> bool:
    """Return whether a converge or a rollback is at work, during which everything looks like a fault."""
    return lock.is_held() or (is_open() and process.attempt(["systemctl", "is-active", UNIT]).returncode == 0)
