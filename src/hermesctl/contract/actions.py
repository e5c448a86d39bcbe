"""The action log: where it is, how it is stored, and what a reader gets from it."""

import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

NAMESPACE = "hermes-actions"  # of systemd's journal, so that it has limits of its own
SOCKET = Path(f"/run/systemd/journal.{NAMESPACE}/socket")
IDENTIFIER = "hermes-action"  # the SYSLOG_IDENTIFIER of an event. journald's own notices have another
FORMAT = 1
CUT = "[cut]"
BROKER = "broker"  # the source of the broker's lines


def send(message: str, patience: float) -> None:
    """Send an event's JSON. `patience` is in seconds, for a journal that is busy."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
        line.settimeout(patience)
        line.connect(str(SOCKET))
        line.send(f"SYSLOG_IDENTIFIER={IDENTIFIER}\nMESSAGE={message}\n".encode())


def cut(text: str, length: int) -> str:
    """Return the text or, if it is longer, both of its ends, so that padding hides neither."""
    tail = length // 3
    return text if len(text) <= length else text[: length - tail] + CUT + text[-tail:]


@dataclass(frozen=True, kw_only=True)
class Event:
    """One entry of the journal, whose MESSAGE is this as JSON in ASCII, without the fields that are None.

    The time is the journal's. The agent can send anything, so a reader trusts no shape, and skips unknown keys.
    Each event repeats who asked, so that it can be read without the start of its turn.
    """

    format: int
    # turn: one begins. call: a tool is about to run. outcome: it has ended. approval: one was decided. end: of a turn.
    event: Literal["turn", "call", "outcome", "approval", "end"]
    process: str  # unique to the process that wrote it
    number: int  # from 1 in each process, so a gap is as many lost lines
    source: str  # a platform, cli, cron:NAME or broker
    user: str | None = None
    turn: str | None = None
    parent: str | None = None  # for a delegate, the turn that started it. Source and user are that turn's
    model: str | None = None  # the last one that has answered in the turn
    call: str | None = None  # joins a call, its approvals and its outcome. A call may never get an outcome
    tool: str | None = None
    arguments: Any = None  # of a call. For an approval: its command and description
    # Of an outcome: ok, error, blocked or cancelled. Of an end: ok, error or interrupted.
    # Of an approval, Hermes' word: once, session, always, deny, timeout, smart_approve, smart_deny and so on.
    status: str | None = None
    exit_code: int | None = None  # of a command's outcome
    usd: float | None = None  # at the end of a turn, without its delegates. None if it is not known


@dataclass(frozen=True, kw_only=True)
class Action:
    """One call of a tool, or one command on a node. A field that does not apply is None."""

    time: str  # ISO 8601, with its offset
    source: str  # a platform, cli, cron:NAME, node:NAME or broker
    user: str | None = None
    turn: str | None = None
    tool: str | None = None
    arguments: Any = None
    status: str | None = None
    exit_code: int | None = None  # of a command
    model: str | None = None
    approval: str | None = None  # the answer, if someone was asked
    parent: str | None = None  # for a delegate's call, the turn that started the delegate
    turn_usd: float | None = None  # the cost of the whole turn, so the same in each of its calls
    unit: str | None = None  # systemd's unit and the process that wrote the line, as journald has seen them
    pid: int | None = None
