"""Whether the gateway is really there. `active` is no proof: Hermes says READY with a rejected token."""

import re
import time
from contextlib import suppress

from hermesctl.base import files, process, redact, tree
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract import layout
from hermesctl.contract.platforms import API, PLATFORMS
from hermesctl.hermes import brokered, database, stopped, traffic
from hermesctl.hermes.agent import Agent
from hermesctl.services.gateway import credentials, network, unit

IDLE_SECONDS = 120
TURN_SECONDS = 600  # for which `restart` and the monitor wait for a turn
_BEAT_SECONDS = 75
_WAKING_SECONDS = 2  # in which a gateway beats again after its container was suspended

_REJECTED = re.compile(r"rejected|unauthorized|invalid ?token|improper token|\b401\b", re.IGNORECASE)


def live_state(hosted: Agent, status: dict[str, str]) -> Data:
    """Return Hermes' state file, if the unit's present process wrote it."""
    with hosted.acting():
        state = hosted.gateway_state()
    return state if status["ActiveState"] == "active" and str(state.get("pid")) == status["MainPID"] else {}


def disconnected(state: Data, platforms: list[str]) -> list[str]:
    return [name for name in platforms if tree.get(state, ("platforms", name, "state")) != "connected"]


def explain(state: Data, platform: str) -> str:
    """Say why a platform is not connected, in our own words only: Hermes' error text can hold the token."""
    details = f"For details: journalctl -u {layout.UNIT}"
    if platform == API:
        return f"The API does not listen.\nCheck that hermes_api.listen is free.\n{details}"
    row = PLATFORMS[platform]
    if _token_rejected(state, platform):
        return f"{platform} rejected the bot token.\nPut a valid one in {row.place_of(row.token)}."
    return f"{platform} is not connected.\nCheck {row.token}, and {row.hint}.\n{details}"


def _with_the_broker(hosted: Agent, state: Data, platform: str) -> str:
    """Explain why a platform is not connected, and find out whether that may be the broker's doing."""
    if platform != API and PLATFORMS[platform].token in brokered.real_keys():
        verdict = credentials.ask(platform, credentials.with_the_real_keys(network.current(hosted))).result()
        if advice := credentials.only_through_the_broker(platform, verdict):
            return f"{platform} is not connected. {advice}"
    return explain(state, platform)


def why_frozen(hosted: Agent, status: dict[str, str]) -> str | None:
    with suppress(*process.GONE):
        if process.stat(status["MainPID"]).state == "T":
            return "The gateway's process is suspended."
    if _silence(hosted, status["MainPID"]) > _BEAT_SECONDS:
        time.sleep(_WAKING_SECONDS)
        if (silence := _silence(hosted, status["MainPID"])) > _BEAT_SECONDS:
            return f"The gateway has not stirred for {silence:.0f} s."
    return None


def _silence(hosted: Agent, pid: str) -> float:
    """Return the seconds since the event loop's last beat, or 0 if they are unknown.

    The loop beats every 30 s, with the time on the clock that never jumps: into our hook's notes, and onto the disk.
    """
    now = time.monotonic()
    with hosted.acting():
        live = traffic.read(traffic.Live, hosted.home)
        on_disk = files.read_json(hosted.home / "state/gateway.heartbeat")
    beats = [live.heartbeat] if str(live.pid) == pid and live.heartbeat else []
    is_readable = str(on_disk.get("pid")) == pid and isinstance(on_disk.get("monotonic"), float)
    if is_readable and not database.is_the_disk_full(hosted.home):
        beats.append(on_disk["monotonic"])
    return now - max(beats, default=now)


def running_turns(hosted: Agent) -> list[str]:
    """Name each turn that is running, in a chat or in a job."""
    if not (state := live_state(hosted, unit.status())):
        return []
    with hosted.acting():
        live = traffic.read(traffic.Live, hosted.home)
    if turns := traffic.running_turns(live):
        return [_name(turn) for turn in turns]
    # Our hook notes a turn from its first call to a model. Hermes' count covers the time around that, but can be
    # stale: a job that runs while a chat's turn ends stays in it until the next one does.
    is_hooked = live.pid == state["pid"]
    return ["a turn"] if state.get("active_agents") and (not is_hooked or _had_traffic_lately(hosted)) else []


def _had_traffic_lately(hosted: Agent) -> bool:
    with hosted.acting():
        history = traffic.read(traffic.History, hosted.home)
    return any(time.time() - each.at <= IDLE_SECONDS for each in (history.last_in, history.last_turn) if each)


def _name(turn: traffic.Turn) -> str:
    minutes = max(int(time.time()) - turn.at, 0) // 60
    return redact.printable(f"a {turn.source[:40]} turn ({turn.model}, begun {minutes} min ago)")


def has_a_turn(hosted: Agent) -> bool:
    """Return whether a turn is worth waiting for. That of a frozen gateway will never end."""
    return bool(running_turns(hosted)) and not why_frozen(hosted, unit.status())


def wait_for_turns(hosted: Agent, seconds: float = IDLE_SECONDS) -> list[str]:
    """Wait until no turn runs, and return a note for each that the caller will interrupt."""
    process.poll(lambda: not has_a_turn(hosted), seconds, 0.5)
    notes = [f"Interrupted {name}, which was still running." for name in running_turns(hosted)]
    return [redact.text(note, hosted.secrets()) for note in notes]


def require_connected(hosted: Agent, platforms: list[str], seconds: float) -> None:
    """Wait for the platforms, unless the owner has stopped the agent."""
    state: Data = {}

    def has_an_outcome() -> bool:
        nonlocal state
        status = unit.status()
        if stopped.since():
            return True
        if status["ActiveState"] in ("failed", "inactive") or status["SubState"].startswith("auto-restart"):
            with hosted.acting():
                last = hosted.gateway_state()
            rejected = [_with_the_broker(hosted, last, name) for name in platforms if _token_rejected(last, name)]
            raise Failure("\n".join([unit.why_down(), *rejected]))
        waiting = disconnected(state := live_state(hosted, status), platforms)
        return bool(state and not waiting) or any(_token_rejected(state, name) for name in waiting)

    process.poll(has_an_outcome, seconds, 0.2)
    if stopped.since():
        return
    if (reasons := [_with_the_broker(hosted, state, name) for name in disconnected(state, platforms)]) or not state:
        raise Failure("\n".join(reasons) or f"The gateway reports no state.\nSee: journalctl -u {layout.UNIT}")


def polls_telegram(hosted: Agent) -> bool:
    return "telegram" in hosted.declared.platforms() and not hosted.managed_variables().get("TELEGRAM_WEBHOOK_URL")


def require_updates(hosted: Agent, seconds: float) -> None:
    """Wait for the first poll of Telegram, which Hermes calls connected before it has asked for an update."""

    def has_polled() -> bool:
        return not (live := traffic.read(traffic.Live, hosted.home)).pid or live.has_polled

    with hosted.acting():
        if polls_telegram(hosted) and not process.poll(has_polled, seconds, 0.2):
            raise Failure("The gateway runs, but gets no updates from telegram.\nFor the cause: hermesctl status")


def _token_rejected(state: Data, platform: str) -> bool:
    return bool(_REJECTED.search(str(tree.get(state, ("platforms", platform, "error_message"), ""))))
