"""Whether the owner would hear of trouble: by an alert in each home channel, by the metrics and by the action log."""

from collections.abc import Iterator

from hermesctl.audit.context import AuditContext
from hermesctl.contract.desired import HEARTBEAT
from hermesctl.contract.findings import Finding, finding
from hermesctl.contract.platforms import PLATFORMS
from hermesctl.services import action_journal


def sendable(context: AuditContext) -> Iterator[Finding]:
    if not (declared := context.agent.declared.gateway()):
        return
    obstacles = context.rehearsed("alerts")["obstacles"]
    has_another_way = any(name != HEARTBEAT for name in declared.watch.urls) or not all(obstacles.values())
    for name in (name for name in obstacles if obstacles[name]):
        message = f"No alert can be sent to the home channel on {name}: {obstacles[name].rstrip('.')}."
        # The sender of a platform that we do not test may need what a rehearsal forbids.
        yield finding("alert.unsendable", message, about=name, warns=has_another_way or not PLATFORMS[name].calls)


def served(context: AuditContext) -> Iterator[Finding]:
    if (declared := context.agent.declared.gateway()) and declared.watch.metrics:
        from hermesctl.services.monitor.metrics import why_unserved  # only here, as it is slow to import

        if why := why_unserved():
            yield finding("metrics.unserved", why)


def logged(context: AuditContext) -> Iterator[Finding]:
    return action_journal.findings(context.agent)
