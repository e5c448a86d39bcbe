"""Restarting the gateway where that can help, less and less often, and not for ever."""

from hermesctl.base import redact
from hermesctl.contract.findings import finding, some
from hermesctl.services.gateway import health, unit
from hermesctl.services.monitor.connection import OUTAGES
from hermesctl.services.monitor.context import MonitorContext, clock
from hermesctl.services.monitor.state import MonitorState, Problem

_WAITS = (0, 120, 300, 900, 3600)  # in seconds, before each restart of a row. There is none after the last
_ROW_SECONDS = 86400  # after which a restart no longer counts
_WELL_SECONDS = 1800  # without a need for one, after which none does
_LONGEST_NAMES = 400


def expire_restarts(state: MonitorState, problems: list[Problem], now: int) -> None:
    """Forget the restarts that no longer count. The end of an outage earns one at once, however many have failed."""
    out = {each.instance for each in problems if each.finding.id in OUTAGES}
    if set(state.outages) - out or now - state.needed_a_restart_at > _WELL_SECONDS:
        state.restarts = []
    state.outages = sorted(out)
    state.restarts = [at for at in state.restarts if 0 <= now - at < _ROW_SECONDS]
    if any(each.restart_helps for each in problems):
        state.needed_a_restart_at = now


def given_up(state: MonitorState, problems: list[Problem], now: int) -> list[Problem]:
    is_spent = len(state.restarts) >= len(_WAITS) and now - state.restarts[-1] >= _WAITS[1]
    if is_spent and (sick := [each for each in problems if each.restart_helps]):
        message = f"{len(_WAITS)} restarts have not mended {sick[0].key}, so there are no more today."
        return [Problem(finding("gateway.unhealed", message), group=sick[0].group)]
    return []


def heal(context: MonitorContext, confirmed: list[Problem]) -> tuple[str, dict[str, str]]:
    """Restart the gateway if that is due. Return a line for the journal, and an alert if a turn was cut short."""
    state, now = context.state, context.now
    sick, count = [each for each in confirmed if each.restart_helps], len(state.restarts)
    due_since, state.restart_due_since = min(state.restart_due_since or now, now), 0
    if not sick or count >= len(_WAITS) or (count and now - state.restarts[-1] < _WAITS[count]):
        return "", {}
    is_frozen, turns = any(each.finding.id == "gateway.frozen" for each in sick), health.running_turns(context.hosted)
    named = redact.text(some(turns), context.hosted.secrets())[:_LONGEST_NAMES]
    if turns and not is_frozen and now - due_since < health.TURN_SECONDS:
        state.restart_due_since = due_since  # the next run tries again, so that this one can alert and end
        return f"The restart for {sick[0].key} waits for {named}.", {}
    state.restarts.append(now)
    unit.restart(is_frozen=is_frozen, waits=False)
    done = f"Restarted the gateway for {sick[0].key}: restart {count + 1} of at most {len(_WAITS)}."
    cut = f"{clock(now)} The restart for {sick[0].key} has interrupted {named}. If no reply comes, ask again."
    return done, {"interrupted": cut} if turns else {}
