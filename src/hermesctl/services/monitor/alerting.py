"""Alerting on each problem once, and once more when it has cleared. Each destination has an outbox of its own."""

from collections.abc import Iterator

from hermesctl.contract.desired import HEARTBEAT, Watch
from hermesctl.contract.findings import Finding, finding
from hermesctl.hermes import host_name
from hermesctl.services.monitor import connection, notifiers
from hermesctl.services.monitor.context import MonitorContext, clock
from hermesctl.services.monitor.outbox import Outbox
from hermesctl.services.monitor.state import MonitorState, Problem, SentAlert

_HEADINGS = {"fail": "Failure", "warn": "Warning", "info": "Notice"}
_LONGEST_MESSAGE = 600
_QUICK_TRIES, _SLOW_SECONDS = 5, 600  # to write to a home channel, Hermes itself has to be started
_TRIES_BEFORE_ALERTING = 2


def new_alerts(state: MonitorState, present: list[Problem], confirmed: list[Problem], now: int) -> dict[str, str]:
    """Return the line to send for each problem that has begun or cleared, and note it as sent."""
    lines, keys, groups = dict[str, str](), {each.key for each in present}, {each.group for each in present} - {""}
    blind = {each.instance for each in present if each.finding.id == "watch.incomplete"}
    blind |= {connection.platforms.__name__} if connection.GATEWAY in groups else set()
    for problem in (each for each in confirmed if each.key not in state.sent and not each.is_silent):
        state.sent[problem.key] = SentAlert(now, problem.group, problem.check)
        lines[problem.key] = line_of(problem.finding, now)
    for key, alert in list(state.sent.items()):
        if key not in keys and alert.group not in groups and alert.check not in blind:
            del state.sent[key]
            began = f" It began at {clock(alert.since)}." if alert.since else ""
            lines[key] = f"{clock(now)} {key} has cleared.{began}"
    return lines


def line_of(found: Finding, now: int) -> str:
    found = host_name.in_a_finding(found)
    heading, fix = f"{clock(now)} {_HEADINGS[found.severity]}", f"\n{found.fix}" if found.fix else ""
    return f"{heading}: {found.id}: {found.message[:_LONGEST_MESSAGE]}{fix}"


def enqueue(state: MonitorState, watch: Watch, lines: dict[str, str]) -> None:
    names = [*(name for name in watch.urls if name != HEARTBEAT), *watch.platforms]
    state.outboxes = {name: state.outboxes.get(name, Outbox()) for name in names}
    for name, outbox in state.outboxes.items():
        own = _undelivered(name, outbox).key  # it would arrive only when it is no longer true
        outbox.add([line for key, line in lines.items() if key != own])


def deliver(context: MonitorContext, problems: list[Problem]) -> None:
    """Send to all destinations at once. A platform that is known to be out is not tried until it is back."""
    out = {each.instance for each in problems if each.finding.id in connection.OUTAGES}

    def is_due(name: str, outbox: Outbox) -> bool:
        is_resting = outbox.tries >= _QUICK_TRIES and 0 <= context.now - outbox.tried_at < _SLOW_SECONDS
        return bool(outbox.lines) and name not in out and not (is_resting and name in context.declared.watch.platforms)

    due = {name: outbox for name, outbox in context.state.outboxes.items() if is_due(name, outbox)}
    while due:
        sending = {name: notifiers.begin(context.hosted, name, outbox) for name, outbox in due.items()}
        for name, future in sending.items():
            if (left := future.result()).error:
                left.tries, left.tried_at = due[name].tries + 1, context.now
            context.state.outboxes[name] = due[name] = left
        due = {name: outbox for name, outbox in due.items() if outbox.lines and not outbox.error}


def undelivered(context: MonitorContext) -> Iterator[Problem]:
    watch = context.declared.watch
    for name, outbox in context.state.outboxes.items():
        if outbox.tries >= _TRIES_BEFORE_ALERTING and name in (*watch.urls, *watch.platforms):
            yield _undelivered(name, outbox)
    if (error := context.state.heartbeat_error) and HEARTBEAT in watch.urls:
        yield Problem(finding("alert.heartbeat", f"{HEARTBEAT} cannot be fetched ({error})."), is_sure=False)


def _undelivered(name: str, outbox: Outbox) -> Problem:
    return Problem(finding("alert.undelivered", f"Alerts wait for {name}: {outbox.error}."), name)
