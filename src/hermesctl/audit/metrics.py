"""Whether the declared metrics are served."""

from collections.abc import Iterator

from hermesctl.audit.context import AuditContext
from hermesctl.contract.findings import Finding, finding


def served(context: AuditContext) -> Iterator[Finding]:
    if (declared := context.agent.declared.gateway()) and declared.watch.metrics:
        from hermesctl.services.monitor.metrics import why_unserved  # only here, as it is slow to import

        if why := why_unserved():
            yield finding("metrics.unserved", why)
