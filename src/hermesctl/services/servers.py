"""Starting the MCP servers as the gateway does, to see their tools.

That is the slowest part of a converge that changes nothing. So they are started ahead, and Ansible goes on meanwhile.
"""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from hermesctl import bridge
from hermesctl.base import files, tree
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract import layout
from hermesctl.hermes.agent import Agent
from hermesctl.services.gateway import unit


def begin(agent: Agent, names: list[str], *, is_ahead: bool) -> Callable[[], Data]:
    """Gives the function that waits for the servers. Only a success is taken from a start ahead of time."""

    def anew() -> Callable[[], Data]:
        sandbox = unit.same_environment() if agent.is_hosted and os.geteuid() == 0 else []
        return bridge.begin(agent, "mcp", {"servers": names}, prefix=sandbox).result

    def from_that_start() -> Data:
        with suppress(Failure, ValueError), files.locked(_file(), wait=30):
            found: Data = json.loads(files.read_text(_file()))
            if all(tree.get(found, ("servers", name, "tools"), None) for name in names):
                return found
        return anew()()

    return from_that_start if is_ahead and _file().exists() else anew()


def start_ahead(hosted: Agent) -> None:
    if names := list(tree.get(config.home, ("mcp_servers",), ()) if (config := hosted.declared.config()) else ()):
        sandbox = [*unit.same_environment(), "--nice=10"]  # nobody waits for them yet
        bridge.leave_running(hosted, "mcp", {"servers": names}, sandbox, _file())


def forget() -> None:
    _file().unlink(missing_ok=True)


def _file() -> Path:
    return layout.RUN / "hermes-host-servers.json"
