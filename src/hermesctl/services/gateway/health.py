"""Whether the gateway is really there. `active` is no proof: Hermes says READY with a rejected token."""

import re
import time

from hermesctl.base import tree
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract import layout
from hermesctl.contract.platforms import PLATFORMS
from hermesctl.hermes.agent import Agent
from hermesctl.services.gateway import unit

IDLE_SECONDS = 120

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
    row = PLATFORMS[platform]
    if _token_rejected(state, platform):
        return f"{platform} rejected the bot token. Put a valid one in hermes_secrets.{row.token}."
    return f"{platform} is not connected. Check {row.token}, and {row.hint}. For details: journalctl -u {layout.UNIT}"


def wait_for_turns(hosted: Agent, seconds: float = IDLE_SECONDS) -> list[str]:
    """Gives a note for the user if one is still running."""
    deadline = time.monotonic() + seconds
    while live_state(hosted, unit.status()).get("active_agents"):
        if time.monotonic() >= deadline:
            return [f"A turn was still running after {seconds} s, and was interrupted."]
        time.sleep(0.5)
    return []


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
            raise Failure("\n".join(reasons) or f"The gateway reports no state. See: journalctl -u {layout.UNIT}")
        time.sleep(0.2)


def _token_rejected(state: Data, platform: str) -> bool:
    return bool(_REJECTED.search(str(tree.get(state, ("platforms", platform, "error_message"), ""))))
