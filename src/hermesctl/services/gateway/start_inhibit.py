"""Keeps the gateway from starting while its files are partly old and partly new, also across a kill or a reboot.

A running gateway reads some rights anew for each message and others only at its start. A mix of the two
declarations can give someone more than either does.
"""

from typing import Literal

from hermesctl.base import files, record
from hermesctl.contract import layout

# config: its files are being written. units: they are, and the units and egress rules have yet to follow.
Reason = Literal["config", "units", "release", "restore"]


def reasons() -> list[Reason]:
    """Return why the gateway may not start. A damaged record keeps it down until the next converge."""
    was_there = files.has_record(path := layout.STATE / "hold.json")
    found = record.value(list[Reason], path, "reasons")
    return ["config"] if was_there and found is None else found or []


def why() -> str:
    who, command = ("restore", "restore HOST") if "restore" in reasons() else ("converge", "up")
    return f"a {who} is changing it, or was cut short.\nIf none is running, run: hermes-host {command}"


def place(*new: Reason) -> None:
    _write(sorted({*reasons(), *new}))


def lift(*done: Reason) -> None:
    if set(done) & set(reasons()):
        _write([each for each in reasons() if each not in done])


def _write(remaining: list[Reason]) -> None:
    files.write_record(layout.STATE / "hold.json", {"reasons": remaining})
