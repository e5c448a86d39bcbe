"""Whether an alert can be sent to each home channel."""

from collections.abc import Iterator

from hermesctl.audit.context import AuditContext
from hermesctl.contract.desired import HEARTBEAT
from hermesctl.contract.findings import Finding, finding
from hermesctl.contract.platforms import PLATFORMS


def sendable(context: AuditContext) -> Iterator[Finding]:
    if not (declared := context.agent.declared.gateway()):
        return
    obstacles = context.rehearsed("alerts")["obstacles"]
    has_another_way = any(name != HEARTBEAT for name in declared.watch.urls) or not all(obstacles.values())
    for name in (name for name in obstacles if obstacles[name]):
        message = f"No alert can be sent to the home channel on {name}: {obstacles[name].rstrip('.')}."
        # The sender of a platform that we do not test may need what a rehearsal forbids.
        yield finding("alert.unsendable", message, about=name, warns=has_another_way or not PLATFORMS[name].calls)
