"""Whether the gateway is really there. `active` is no proof: Hermes says READY with a rejected token."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from hermesctl.base import files, tree
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract import layout
from hermesctl.contract.platforms import API, PLATFORMS
from hermesctl.hermes import database, traffic
from hermesctl.hermes.agent import Agent
from hermesctl.services.gateway import unit

IDLE_SECONDS = 120
_BEAT_SECONDS = 75

_REJECTED = re.compile(r"rejected|unauthorized|invalid ?token|improper token|\b401\b", re.IGNORECASE)


def live_state(hosted: Agent, status: dict[str, str]) -> Data:
    """Hermes' state file, if the unit's present process wrote it."""
    with hosted.acting():
        state = hosted.gateway_state()
    return state if status["ActiveState"] == "active" and str(state.get("pid")) == status["MainPID"] else {}


def disconnected(state: Data, platforms: list[str]) -> list[str]:
    return [name for name in platforms if tree.get(state, ("platforms", name, "state")) != "connected"]


def explain(state: Data, platform: str) -> str:
    """Our own words only: Hermes' error text can hold the token."""
    details = f"For details: journalctl -u {layout.UNIT}"
    if platform == API:
        return f"The API does not listen.\nCheck that hermes_api.listen is free.\n{details}"
    row = PLATFORMS[platform]
    if _token_rejected(state, platform):
        return f"{platform} rejected the bot token.\nPut a valid one in {row.place_of(row.token)}."
    return f"{platform} is not connected.\nCheck {row.token}, and {row.hint}.\n{details}"


def why_frozen(hosted: Agent, status: dict[str, str]) -> str | None:
    """Hermes' event loop writes its beat every 30 s, with the time on the clock that never jumps."""
    with hosted.acting():
        beat = files.read_json(hosted.home / "state/gateway.heartbeat")
    with suppress(OSError):
        if Path("/proc", status["MainPID"], "stat").read_text(errors="replace").rpartition(") ")[2].startswith("T"):
            return "The gateway's process is suspended."
    # Without a beat of this process, only systemd's watchdog can tell. On a full disk none can be written.
    if str(beat.get("pid")) == status["MainPID"] and isinstance(beat.get("monotonic"), float):
        silence = time.monotonic() - beat["monotonic"]
        if silence > _BEAT_SECONDS and not database.is_the_disk_full(hosted.home):
            return f"The gateway has not stirred for {silence:.0f} s."
    return None


def has_a_turn(hosted: Agent) -> bool:
    """In a chat or in a job. That of a frozen gateway will never end."""
    state = live_state(hosted, status := unit.status())
    with hosted.acting():
        turns = traffic.running_turns(traffic.read(traffic.Live, hosted.home))
    return bool(state and (state.get("active_agents") or turns) and not why_frozen(hosted, status))


def wait_for_turns(hosted: Agent, seconds: float = IDLE_SECONDS) -> list[str]:
    """Gives a note for the user if one is still running."""
    deadline = time.monotonic() + seconds
    while has_a_turn(hosted):
        if time.monotonic() >= deadline:
            return [f"A turn was still running after {seconds} s, and was interrupted."]
        time.sleep(0.5)
    return []


def restart_and_meanwhile(hosted: Agent, work: Callable[[], None]) -> None:
    """`work` runs while Hermes connects, which is mostly waiting. By then it has started its own MCP servers."""
    unit.restart(waits=False)
    while (status := unit.status())["Job"] and not _is_connecting(hosted, status):
        time.sleep(0.1)
    if status["Job"]:
        work()
    while unit.status()["Job"]:  # as a plain restart waits
        time.sleep(0.1)


def _is_connecting(hosted: Agent, status: dict[str, str]) -> bool:
    with hosted.acting():
        return status["SubState"] == "start" and str(hosted.gateway_state().get("pid")) == status["MainPID"]


def require_connected(hosted: Agent, platforms: list[str], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while True:
        status = unit.status()
        if status["ActiveState"] in ("failed", "inactive") or status["SubState"].startswith("auto-restart"):
            with hosted.acting():
                last = hosted.gateway_state()
            rejected = [explain(last, name) for name in platforms if _token_rejected(last, name)]
            raise Failure("\n".join([unit.why_down(), *rejected]))
        state = live_state(hosted, status)
        waiting = disconnected(state, platforms)
        if state and not waiting:
            return
        if time.monotonic() >= deadline or any(_token_rejected(state, name) for name in waiting):
            reasons = [explain(state, name) for name in waiting]
            raise Failure("\n".join(reasons) or f"The gateway reports no state.\nSee: journalctl -u {layout.UNIT}")
        time.sleep(0.2)


def polls_telegram(hosted: Agent) -> bool:
    return "telegram" in hosted.declared.platforms() and not hosted.managed_variables().get("TELEGRAM_WEBHOOK_URL")


def require_updates(hosted: Agent, seconds: float) -> None:
    """Hermes calls Telegram connected before it has asked for a single update."""
    deadline = time.monotonic() + seconds
    with hosted.acting():
        while polls_telegram(hosted) and (live := traffic.read(traffic.Live, hosted.home)).pid and not live.has_polled:
            if time.monotonic() >= deadline:
                raise Failure("The gateway runs, but gets no updates from telegram.\nFor the cause: hermesctl status")
            time.sleep(0.2)


def _token_rejected(state: Data, platform: str) -> bool:
    return bool(_REJECTED.search(str(tree.get(state, ("platforms", platform, "error_message"), ""))))
