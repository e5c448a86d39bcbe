"""What the timer runs each minute: check, heal, alert, and then the heartbeat and the metrics."""

import os

from hermesctl.base import files, log
from hermesctl.base.errors import Failure
from hermesctl.contract import layout
from hermesctl.contract.desired import HEARTBEAT
from hermesctl.hermes import agent, undo_log
from hermesctl.services.monitor import alerting, archived_skills, broker, checks, healing, notifiers, pairings, state
from hermesctl.services.monitor.context import MonitorContext
from hermesctl.services.monitor.state import Problem


def main(*, confirms_problems: bool = True) -> None:
    """Run the monitor once. A run out of turn may follow the timer's within a second, and so confirms no problem."""
    os.umask(0o022)
    with files.locked(layout.MONITOR_LOCK, wait=120):
        was_changing, context = undo_log.is_changing(), MonitorContext(agent.hosted(), state.read())
        problems = checks.run(context)
        if not (was_changing or undo_log.is_changing()):
            _act(context, problems, confirms_problems=confirms_problems)
        context.state.checked_at = context.now
        is_well = all(each.finding.severity == "info" for each in problems)
        if is_well and HEARTBEAT in context.declared.watch.urls:
            context.state.heartbeat_error = notifiers.heartbeat(context.hosted)
        state.keep(context.state)
        if context.declared.watch.metrics:
            from hermesctl.services.monitor import metrics  # slow to import, and off by default

            with log.ignoring(Failure):  # a full disk. The rules then find the metrics stale
                metrics.write(context, problems)


def _act(context: MonitorContext, problems: list[Problem], *, confirms_problems: bool) -> None:
    known = context.state
    healing.expire_restarts(known, problems, context.now)
    problems = [*problems, *healing.given_up(known, problems, context.now), *pairings.revoke(context.hosted)]
    confirmed = [each for each in problems if each.is_sure or (confirms_problems and each.key in known.seen)]
    if confirms_problems:
        known.seen = [each.key for each in problems]
    broker.heal(problems)  # first, as the gateway and the alerts to a home channel need it
    done, interrupted = healing.heal(context, confirmed)
    lines = alerting.new_alerts(known, problems, confirmed, context.now) | interrupted | archived_skills.news(context)
    for line in filter(None, (*lines.values(), done)):
        print(line, flush=True)
    alerting.enqueue(known, context.declared.watch, lines)
    state.keep(known)  # a notifier may hang until systemd ends the check
    alerting.deliver(context, problems)
