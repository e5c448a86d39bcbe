"""The monitor's checks. `status` runs the same ones."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from hermesctl.base.errors import Failure
from hermesctl.contract.findings import finding
from hermesctl.services.monitor import alerting, audits, brain, broker, connection, jobs, models, storage
from hermesctl.services.monitor.context import MonitorContext
from hermesctl.services.monitor.state import Problem

Check = Callable[[MonitorContext], Iterator[Problem]]
# The state on disk names them, so their names stay.
_CHECKS: tuple[Check, ...] = (
    storage.records,  # first, as a later check may write a damaged record anew
    broker.broker,
    *(models.spending, connection.gateway, connection.platforms, connection.replies, models.answers, models.logins),
    *(storage.action_log, jobs.jobs),
    *(connection.dashboard, brain.brain, storage.database, storage.backups, audits.audit, alerting.undelivered),
)


def run(context: MonitorContext) -> list[Problem]:
    """Return the problems of all checks. A check that fails hides no other, and is a problem itself."""
    problems = [replace(each, check=check.__name__) for check in _CHECKS for each in _guarded(check, context)]
    secrets = context.hosted.secrets() if problems else set()
    return [replace(each, finding=each.finding.redacted(secrets)) for each in problems]


def _guarded(check: Check, context: MonitorContext) -> Iterator[Problem]:
    try:
        yield from check(context)
    except Exception as error:  # the agent's files can hold anything
        why = str(error) if isinstance(error, Failure | OSError) else f"It met a {type(error).__name__}."
        message = f"The check of {check.__name__} could not run. {why}"
        yield Problem(finding("watch.incomplete", message), check.__name__, is_sure=False)
