"""The checks that the audit shares with the monitor. `findings.ALSO_OF_THE_MONITOR` lists their findings."""

import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from hermesctl.base import tree, web
from hermesctl.base.files import Data
from hermesctl.contract import layout
from hermesctl.contract.findings import Finding, finding, some
from hermesctl.hermes import database, stopped
from hermesctl.hermes.agent import Agent
from hermesctl.services.gateway import kill, running, unit

RESTART = "Find the cause with `hermes-host logs HOST`, then run: hermes-host restart HOST"


def gateway_down() -> Finding:
    return finding("gateway.down", unit.why_down(), RESTART, about="")


def agent_stopped(hosted: Agent) -> Finding:
    gateways = [f"process {each.pid}" for each in running.gateways() if each.home == layout.HERMES_HOME]
    if left := {*gateways, *kill.survivors(hosted, stopped.since())}:
        message = f"{stopped.in_words()} Yet these run as the agent: {some(left)}."
        return finding("agent.stopped", message, "Run: hermes-host stop HOST", about="", fails=True)
    return finding("agent.stopped", stopped.in_words())


def duplicate_gateways(pids: Collection[int]) -> Iterator[Finding]:
    if len(pids) > 1:
        yield finding("gateway.duplicate", f"Gateways run as the processes {some(pids)}.", about="processes")


def disconnected(gateway_state: Data, platform: str, fix: str | None = None) -> Iterator[Finding]:
    """Take the gateway's word on a platform. Its error is left out, as that can hold the token."""
    if (state := tree.get(gateway_state, ("platforms", platform, "state"), None)) != "connected":
        yield finding("gateway.disconnected", f"{platform} is {state or 'not connected'}.", fix, about=platform)


def dashboard_down(answer: web.Answer) -> Iterator[Finding]:
    """Judge the dashboard's answer to a stranger. One that lets them in is up, and `dashboard.open`."""
    if answer.status not in (200, 401):
        yield finding("dashboard.down", f"The dashboard does not answer ({answer}).", about="")


def full_disk(home: Path) -> Iterator[Finding]:
    if database.is_the_disk_full(home):
        yield finding("disk.space", f"The disk that holds {home} is nearly full. {sizes(home)[2]}", about="")


def sizes(home: Path) -> tuple[int, int, str]:
    """Return the bytes of state.db and the free bytes of its disk, and a sentence with both."""
    size = sum(path.stat().st_size for path in home.glob("state.db*") if path.is_file())
    free = shutil.disk_usage(home).free
    return size, free, f"state.db has {size / 1e6:.0f} MB, and the disk {free / 1e6:.0f} MB free."
