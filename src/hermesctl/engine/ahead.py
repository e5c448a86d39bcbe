"""The slow parts of the audit, begun while a converge waits for something else. What fails here, the audit does."""

from contextlib import suppress

from hermesctl.base.errors import Failure
from hermesctl.contract import tasks
from hermesctl.hermes import applied


def at_the_survey(*, is_the_audit_to_come: bool) -> bool:
    """Gives whether the MCP servers were started. Most runs change nothing about how they start."""
    with suppress(Failure, OSError, ImportError):  # a bare host lacks their libraries
        from hermesctl.hermes import agent
        from hermesctl.resources import gateway
        from hermesctl.services import servers

        servers.forget()
        if is_the_audit_to_come and applied.read(tasks.Gateway.module) and not gateway.has_work_that_no_check_shows():
            servers.start_ahead(agent.hosted())
            return True
    return False


def while_the_gateway_connects() -> bool:
    """Gives whether the MCP servers were started. The audit reuses the rehearsal if nothing that it read changes."""
    from hermesctl import audit
    from hermesctl.hermes import agent
    from hermesctl.services import servers

    with suppress(Failure, OSError):
        servers.forget()
        servers.start_ahead(hosted := agent.hosted())
        audit.rehearse(hosted)
        return True
    return False
