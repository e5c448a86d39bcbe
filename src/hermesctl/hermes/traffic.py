"""What the gateway notes of its own work: times, ids and names of models, and never the text of a message.

`bridge.resident` writes them. The agent can write them too, so notes that have lost their shape count as empty.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from hermesctl.base import files, log, typed
from hermesctl.base.errors import Failure
from hermesctl.contract import layout

CONFLICT_SECONDS = 120  # two gateways that share a token collide more often than this
# Why a model gave no answer, worded to follow "the model is".
REASONS = {
    "quota": "over quota",
    "auth": "refusing its key or login",
    "login": "without a key or login",
    "entitlement": "not on offer",
    "unavailable": "unavailable",
    "capped": "held by the spend cap",
    "unpriced": "held by the spend cap, as it has no known price",
    "setup": "unable to start a turn",
    "other": "giving no usable reply",
}


@dataclass(frozen=True)
class Message:
    at: int
    platform: str
    user: str = ""  # only of one that was refused


@dataclass(frozen=True)
class Turn:
    at: int
    model: str
    source: str
    reason: str = ""  # why no model has answered it


@dataclass(frozen=True)
class Fallback:
    since: int
    model: str
    primary: str  # the model's name in the chain of that time
    reason: str


@dataclass(frozen=True)
class Conflict:
    since: int
    at: int


@dataclass
class History:
    """The notes that outlast a restart."""

    last_in: Message | None = None
    last_out: Message | None = None
    unsent: Message | None = None  # a reply that failed, until its platform takes a message again
    refused: Message | None = None
    last_turn: Turn | None = None
    fallback: Fallback | None = None
    conflict: Conflict | None = None  # over Telegram's updates
    dispatched: dict[str, list[str]] = field(default_factory=dict)  # by platform, ids of messages that may come again
    unlogged_at: int = 0  # when the action log last lost a line


@dataclass
class Live:
    """The notes that end with the gateway."""

    pid: int = 0
    polled_at: int = 0  # when Telegram last answered a request for updates; 0 after a failure
    has_polled: bool = False  # or polled_at is only the time of the start
    heartbeat: float = 0.0  # of the event loop, by time.monotonic()
    turns: dict[str, Turn] = field(default_factory=dict)  # by "PID.NUMBER"
    unlogged_at: int = 0  # as in the history, which a full disk stops


@dataclass(frozen=True)
class LoadedPlugin:
    folder: str
    toolsets: list[str | None]


@dataclass(frozen=True)
class PluginReport:
    pid: int = 0
    plugins: dict[str, LoadedPlugin] = field(default_factory=dict)  # by the name in its manifest


R = TypeVar("R", History, Live)


def read(kind: type[R], home: Path) -> R:
    with log.ignoring(Failure, OSError):
        return typed.load(kind, files.read_record(_file(kind, home)), kind.__name__)
    return kind()


@contextmanager
def editing(kind: type[R], home: Path) -> Iterator[R]:
    """Edit a record under a lock, as later releases of Hermes run each job in a process of its own."""
    path = _file(kind, home)
    with files.locked(path.with_suffix(".lock"), wait=1):
        record = read(kind, home)
        yield record
        files.write_record(path, typed.dump(record), 0o600)


def running_turns(live: Live) -> list[Turn]:
    return [turn for key, turn in live.turns.items() if Path("/proc", key.partition(".")[0]).exists()]


def _file(kind: type[R], home: Path) -> Path:
    return home / "hermes-host/traffic.json" if kind is History else layout.GATEWAY_RUNTIME / "live.json"
