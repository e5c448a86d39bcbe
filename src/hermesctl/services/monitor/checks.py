"""The monitor's checks. `status` runs the same ones."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from hermesctl.base import redact
from hermesctl.base.errors import Failure
from hermesctl.contract.findings import finding
from hermesctl.services.monitor import alerting, audits, brain, connection, models, storage
from hermesctl.services.monitor.context import MonitorContext
from hermesctl.services.monitor.state import Problem

# The state on disk names them, so their names stay.
_CHECKS: tuple[Callable[[MonitorContext], Iterable[Problem]], ...] = (
    storage.records,  # first, as a later check may write a damaged record anew
    *(models.spending, connection.gateway, connection.platforms, connection.replies, models.answers, models.logins),
    *(connection.dashboard, brain.brain, storage.database, storage.backups, audits.audit, alerting.undelivered),
)


def run(context: MonitorContext) -> dict[str, list[Problem]]:
    """Return the problems by the name of their check. A check that fails hides no other, and is a problem itself."""
    found = dict[str, list[Problem]]()
    for check in _CHECKS:
        problems = found[check.__name__] = []
        try:
            problems += check(context)
        except Exception as error:  # the agent's files can hold anything
            why = str(error) if isinstance(error, Failure | OSError) else f"It met a {type(error).__name__}."
            message = f"The check of {check.__name__} could not run. {why}"
            problems.append(Problem(finding("watch.incomplete", message), check.__name__, is_sure=False))
    secrets = context.hosted.secrets() if any(found.values()) else set()

    def cleaned(problem: Problem) -> Problem:
        message = redact.printable(redact.text(problem.finding.message, secrets))
        return replace(problem, finding=replace(problem.finding, message=message))

    return {name: list(map(cleaned, problems)) for name, problems in found.items()}
