"""Whether the brain still reaches its remote."""

from collections.abc import Iterator
from pathlib import Path

from hermesctl.contract.findings import finding
from hermesctl.hermes import stopped
from hermesctl.services.git import working_copy
from hermesctl.services.monitor.context import MonitorContext, clock
from hermesctl.services.monitor.state import Problem

_DAY = 86400


def last_sync(context: MonitorContext) -> int | None:
    """Return the time of the last sync: 0 for a brain that has never been synced, and None without one."""
    if not ((brain := context.hosted.declared.brain()) and brain.path):
        return None
    with context.hosted.acting():
        return working_copy.outcome(Path(brain.path)).synced_at or 0


def brain(context: MonitorContext) -> Iterator[Problem]:
    if (at := last_sync(context)) is None or context.now - stopped.until() < _DAY:  # no sync runs during a stop
        return
    with context.hosted.acting():
        path = working_copy.brain_of(context.hosted)
        is_old, has_failed = context.now - at > _DAY, bool(working_copy.outcome(path).trouble)
        # Asking git costs more than all other checks, so it waits until a sync has failed or is a day old.
        oldest = working_copy.oldest_unpushed(context.hosted, path) if is_old != has_failed else None
    if (is_old and has_failed) or (oldest is not None and context.now - oldest > _DAY):
        last = f"The last sync was at {clock(at)}." if at else "No sync has worked yet."
        yield Problem(finding("brain.stale", f"The brain has gone unpushed for more than a day. {last}"))
