"""Every look of the minute's check. `status` takes the same ones."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from hermesctl.base import redact
from hermesctl.base.errors import Failure
from hermesctl.contract.findings import finding
from hermesctl.services.monitor import alerting, audits, brain, connection, models, storage
from hermesctl.services.monitor.context import MonitorContext
from hermesctl.services.monitor.state import Problem

_CHECKS: tuple[Callable[[MonitorContext], Iterable[Problem]], ...] = (
    storage.records,  # first, as a later look may write a damaged record anew
    *(models.spending, connection.gateway, connection.platforms, connection.replies, models.answers, models.logins),
    *(connection.dashboard, brain.brain, storage.database, storage.backups, audits.audit, alerting.undelivered),
)


def take(context: MonitorContext) -> dict[str, list[Problem]]:
    """By the name of the look. One that fails hides nothing of the others, and is a problem itself."""
    found = dict[str, list[Problem]]()
    for look in _CHECKS:
        problems = found[look.__name__] = []
        try:
            problems += look(context)
        except Exception as error:  # the agent's files can hold anything
            why = str(error) if isinstance(error, Failure | OSError) else f"It met a {type(error).__name__}."
            message = f"The check of {look.__name__} could not run. {why}"
            problems.append(Problem(finding("watch.incomplete", message), look.__name__, is_sure=False))
    secrets = context.hosted.secrets() if any(found.values()) else set()

    def cleaned(problem: Problem) -> Problem:
        message = redact.printable(redact.text(problem.finding.message, secrets))
        return replace(problem, finding=replace(problem.finding, message=message))

    return {name: list(map(cleaned, problems)) for name, problems in found.items()}
