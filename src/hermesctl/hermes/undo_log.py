"""What the host needs in order to return to the earlier declaration. It is there only while a change is unproved.

It holds the earlier secrets, so only root can read it.
"""

from pathlib import Path
from typing import Any

from hermesctl.base import files, process
from hermesctl.base.files import Data
from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks
from hermesctl.contract.exchange import Request
from hermesctl.hermes import lock

UNIT = "hermes-way-back.service"

# These change nothing that was declared, or what they take away must stay away.
_NEVER_TAKEN_BACK = (tasks.Survey, tasks.Withdraw, tasks.Prove, tasks.Program, tasks.Gateway, tasks.Audit)
# Not a role's template: it has to be there before the first change, whichever roles run.
_UNIT_TEXT = """\
# Written by hermes-host.
[Unit]
Description=Take back a converge that was cut short
ConditionPathExists={journal}
Wants=network-online.target
After=network-online.target

[Service]
ExecStart={program} run-way-back
Restart=on-abnormal

[Install]
WantedBy=multi-user.target
"""


def covers(task: tasks.Task, request: Request) -> bool:
    """Without a task that proves the change, there is nothing to wait for. The config's handler is one."""
    is_proved_later = isinstance(task, tasks.Configuration) or {"gateway", "audit"} & set(request.to_come)
    has_an_agent = (layout.UNITS / layout.UNIT).exists()
    is_reversible = not (task.is_users_own or isinstance(task, _NEVER_TAKEN_BACK))
    return bool(request.runner and has_an_agent and is_reversible and (is_proved_later or read()))


def read() -> Data:
    return files.read_record(_file())


def begin(entries: Data) -> None:
    if Run().file(layout.UNITS / UNIT, _UNIT_TEXT.format(journal=_file(), program=layout.PROGRAM)):
        process.output(["systemctl", "enable", UNIT])
    files.write_record(_file(), entries, 0o600)
    process.output(["systemctl", "restart", UNIT])


def note(**entries: Any) -> None:
    if found := read():
        files.write_record(_file(), found | entries, 0o600)


update = note


def upgrade() -> Data | None:
    return read().get("upgrade")


def close() -> None:
    _file().unlink(missing_ok=True)


def is_open() -> bool:
    return _file().exists()


def is_being_watched() -> bool:
    return is_open() and process.attempt(["systemctl", "is-active", UNIT]).returncode == 0


def is_changing() -> bool:
    """In the middle of a converge, or of the way back, everything looks like a fault."""
    return lock.is_live() or lock.has_a_task_at_work() or is_being_watched()


def _file() -> Path:
    return layout.STATE / "way-back.json"
