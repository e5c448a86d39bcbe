"""The action log: where it is, and what a reader gets from it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

NAMESPACE = "hermes-actions"  # of systemd's journal, so that it has limits of its own
SOCKET = Path(f"/run/systemd/journal.{NAMESPACE}/socket")


@dataclass(frozen=True, kw_only=True)
class Action:
    """One call of a tool, or one command on a node. A field that does not apply is None."""

    time: str  # ISO 8601, with its offset
    source: str  # a platform, cli, cron:NAME or node:NAME
    user: str | None = None
    turn: str | None = None
    tool: str | None = None
    arguments: Any = None
    status: str | None = None
    model: str | None = None
