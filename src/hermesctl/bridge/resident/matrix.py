"""Having the Matrix messages answered that were sent while the gateway was away.

Hermes ignores all that is older than its connection. But it moves the room's read marker to each message that it
takes, and the homeserver keeps that marker. So a restore of the agent's home has nothing answered a second time.
"""

import time
from collections.abc import Callable
from typing import Any

from hermesctl.base import log, tree
from hermesctl.base.files import Data
from hermesctl.bridge.resident import backlog
from hermesctl.hermes import stopped

_OLDEST_SECONDS = 86400  # as on Telegram
_markers: dict[str, str] = {}  # by room. A sync has only those that have moved


async def dispatch_sync(original: Callable[..., Any], adapter: Any, sync: Data, /, *rest: Any, **options: Any) -> Any:
    """Look at every sync. After a quick restart, Synapse repeats the earlier ones from a cache."""
    with log.ignoring(Exception):
        for name, room in tree.get(sync, ("rooms", "join"), {}).items():
            for note in tree.get(room, ("account_data", "events"), ()):
                if note["type"] == "m.fully_read":
                    _markers[name] = note["content"]["event_id"]
            _redate(tree.get(room, ("timeline", "events"), []), _markers.get(name), adapter)
    return await original(adapter, sync, *rest, **options)


def _redate(events: list[Data], marker: str | None, adapter: Any) -> None:
    """Of the messages from before the connection, date the unread ones to now, and the others far into the past."""
    ids, now = [each["event_id"] for each in events], time.time()
    first_unread = ids.index(marker) + 1 if marker in ids else 0
    for position, event in enumerate(events):
        if event["type"] != "m.room.message" or adapter._is_self_sender(event["sender"]):
            continue
        sent_at = event["origin_server_ts"] / 1000
        is_unread = position >= first_unread and sent_at > max(now - _OLDEST_SECONDS, stopped.until())
        is_new = is_unread and backlog.is_new("matrix", event["event_id"])  # a cached sync has a marker of its time
        if sent_at < adapter._startup_ts and (marker or not is_new):
            event["origin_server_ts"] = int((now if is_new else adapter._startup_ts - _OLDEST_SECONDS) * 1000)
