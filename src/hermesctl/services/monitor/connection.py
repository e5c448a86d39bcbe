"""Whether the gateway is alive and hears its platforms. Its own "connected" stays long after it has gone deaf."""

from collections.abc import Iterator

from hermesctl.base import process
from hermesctl.contract import layout
from hermesctl.contract.findings import CONVERGE, finding
from hermesctl.contract.platforms import ONLY_AS_DECLARED
from hermesctl.hermes import stopped, traffic
from hermesctl.services import dashboard as serving
from hermesctl.services.gateway import credentials, health, running, unit
from hermesctl.services.monitor import shared_checks
from hermesctl.services.monitor.context import MonitorContext, clock
from hermesctl.services.monitor.shared_checks import RESTART
from hermesctl.services.monitor.state import Problem

GATEWAY = "gateway"  # the group of the problems that hide those of a platform
OUTAGES = ("platform.unreachable", "platform.token")
_ENDINGS = {"watchdog": "froze", "oom-kill": "ran out of memory"}
_CRASH_SECONDS = 600  # for which a crash stays a problem, so that a series of them is one alert
_CHECK_SECONDS = 60
_POLL_SECONDS = 40  # a request for updates returns after 10 s, and one is noted each 10 s
_COLLISION_SECONDS = 45  # after a restart, Telegram holds the old request open for less than this


def gateway(context: MonitorContext) -> Iterator[Problem]:
    if stopped.since():
        found = shared_checks.agent_stopped(context.hosted)
        yield Problem(found, group=GATEWAY, is_sure=False, is_silent=found.severity == "info")
        return
    is_active = context.unit["ActiveState"] == "active"
    if context.unit["ActiveState"] in ("inactive", "failed"):
        # One that is inactive was stopped on purpose, and one that the launcher refuses would be refused again.
        may_start = context.unit["ActiveState"] == "failed" and not unit.refusal()
        verdicts = context.verdicts.values()
        is_reachable = not verdicts or any(each.state in ("ok", "unchecked") for each in verdicts)
        yield Problem(shared_checks.gateway_down(), group=GATEWAY, restart_helps=may_start and is_reachable)
    elif not context.gateway_state:
        message = f"The gateway is {'up, and reports no state' if is_active else 'starting or stopping'}."
        yield Problem(finding("gateway.down", message, RESTART), group=GATEWAY, is_sure=False, restart_helps=is_active)
    elif why_frozen := health.why_frozen(context.hosted, context.unit):
        yield Problem(finding("gateway.frozen", why_frozen), group=GATEWAY, restart_helps=True)
    elif not _is_observed(context):
        message = "The gateway runs without the hook hermes_host, so no turn is seen."
        yield Problem(finding("watch.blind", message, CONVERGE, fails=True), "hook")
    yield from _crashes(context)
    pids = {int(context.unit["MainPID"]), *(each.pid for each in running.gateways())} if is_active else set()
    yield from (Problem(each, is_sure=False) for each in shared_checks.duplicate_gateways(pids))


def _crashes(context: MonitorContext) -> Iterator[Problem]:
    """Report a crash or a kill by the watchdog, after which systemd has started the gateway between two checks."""
    state, invocation = context.state, context.unit["InvocationID"]
    was_ours = state.restarts and state.restarts[-1] >= state.checked_at
    if state.checked_at and state.invocation != invocation and not was_ours:
        match = [f"UNIT={layout.UNIT}", "--output=cat", "--output-fields=UNIT_RESULT", f"--since=@{state.checked_at}"]
        if results := process.attempt(["journalctl", "--quiet", *match]).stdout.split():
            state.crashed_at, state.crash = context.now, results[-1]
    state.invocation = invocation
    if context.gateway_state and 0 <= context.now - state.crashed_at < _CRASH_SECONDS:
        how = _ENDINGS.get(state.crash, f"crashed ({state.crash})")
        yield Problem(finding("gateway.crashed", f"The gateway {how}, and has been started again."))


def replies(context: MonitorContext) -> Iterator[Problem]:
    """Report a reply that could not be sent, unless an outage explains it."""
    if (unsent := context.history.unsent) and unsent.at > context.state.cut_off_at + _CHECK_SECONDS:
        message = f"The reply of {clock(unsent.at)} could not be sent on {unsent.platform[:40]}."
        yield Problem(finding("platform.unsent", message), is_sure=False)


def platforms(context: MonitorContext) -> Iterator[Problem]:
    for name, verdict in context.verdicts.items():
        if verdict.state == "unchecked":
            yield Problem(finding("platform.unchecked", f"The token for {name} is not tested: {verdict.detail}."), name)
        if problem := _platform_problem(context, name):
            context.state.cut_off_at = context.now
            yield problem
    # We cannot ask the others, and so cannot tell whether a restart would help.
    claims = context.gateway_state
    failing = (name for name in claims.get("platforms", ()) if context.platform(name) in ("retrying", "fatal"))
    for name in sorted({*failing, *context.declared.platforms} - {*context.verdicts, *ONLY_AS_DECLARED}):
        for found in shared_checks.disconnected(claims, name, RESTART) if claims else ():
            yield Problem(found, name, name, is_sure=False)


def dashboard(context: MonitorContext) -> Iterator[Problem]:
    if context.declared.dashboard and context.gateway_state:
        found = shared_checks.dashboard_down(serving.answer_to_a_stranger(waits=False))
        yield from (Problem(each, is_sure=False) for each in found)


def _platform_problem(context: MonitorContext, name: str) -> Problem | None:
    verdict, state, hears = context.verdicts[name], context.platform(name), _hears(context, name)
    if verdict.state == "rejected" and not (hears and verdict.status == 404):
        message = f"{name} rejects {credentials.what_it_is(verdict.variable)} ({verdict.detail})."
        fix = f"{credentials.advice(name, verdict.variable)}, and run: hermes-host up"
        return Problem(finding("platform.token", message, fix), name, name)
    if verdict.state == "unreachable" and not hears:  # Hermes knows ways to Telegram that we do not
        found = finding("platform.unreachable", f"{name} cannot be reached ({verdict.detail}).")
        return Problem(found, name, name, is_sure=False)
    if not context.gateway_state:
        return None
    has_given_up = state != "connected"
    conflict = context.history.conflict if name == "telegram" else None
    is_recent = conflict and context.now - conflict.at < traffic.CONFLICT_SECONDS
    collides = conflict and is_recent and (conflict.at - conflict.since >= _COLLISION_SECONDS or not hears)
    if collides or (has_given_up and "conflict" in context.platform(name, "error_code")):
        found = finding("platform.conflict", f"Another program takes the messages of this bot on {name}.")
        return Problem(found, name, name, is_sure=False, restart_helps=has_given_up)
    if has_given_up or hears is False:
        how = f"is {state or 'not connected'}" if has_given_up else "is called connected, but no update arrives"
        fix = f"The gateway is restarted, which should mend it. {credentials.only_through_the_broker(name, verdict)}"
        found = finding("gateway.disconnected", f"{name} {how}.", " ".join(fix.split()))
        return Problem(found, name, name, is_sure=False, restart_helps=True)
    return None


def _is_observed(context: MonitorContext) -> bool:
    return bool(context.gateway_state) and str(context.live.pid) == context.unit["MainPID"]


def _hears(context: MonitorContext, name: str) -> bool | None:
    """Return whether updates arrive from the platform, or None if there is only the gateway's claim."""
    if name != "telegram" or not _is_observed(context) or not health.polls_telegram(context.hosted):
        return None
    return context.now - context.live.polled_at < _POLL_SECONDS
