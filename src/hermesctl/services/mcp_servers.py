"""Starting the MCP servers as the gateway does, to see their tools.

That takes half of a converge that changes nothing. So the role preflight has them started ahead, while Ansible goes
through the other roles.
"""

import fcntl
import os
import subprocess
import tempfile
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from hermesctl import bridge
from hermesctl.base import files, process
from hermesctl.base.files import Data
from hermesctl.contract import layout
from hermesctl.hermes import agent, lock, stopped
from hermesctl.hermes.agent import Agent
from hermesctl.services.gateway import unit


def start(found: Agent) -> Future[Data]:
    return bridge.begin(
        found, "mcp", {}, prefix=unit.same_environment() if found.is_hosted and os.geteuid() == 0 else []
    )


def start_ahead(run_id: str) -> None:
    """Start the servers, and leave the answer in a file that stays locked until it is whole."""
    if stopped.since() or lock.is_held():  # the host may be another by the time that this run has the lock
        return
    command = [
        *unit.same_environment(),
        f"--property=RuntimeMaxSec={bridge.SECONDS}",
        *bridge.command(agent.hosted(), "mcp"),
    ]
    descriptor, draft = tempfile.mkstemp(dir=layout.RUN)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    Path(draft).rename(_file(files.digest(run_id)))
    subprocess.run(command, input=b"{}", stdout=descriptor, check=False)


def take(run_id: str) -> Future[Data] | None:
    """Return the answer that was begun for this run, if any. Delete all others, as this run may outdate them."""
    taken = None
    with suppress(FileNotFoundError):
        answer = _file(files.digest(run_id)).open()

        def wait() -> Data:
            with answer:
                fcntl.flock(answer, fcntl.LOCK_SH)
                return bridge.answer_in(answer.read())

        taken = process.in_a_thread(wait)
    for path in layout.RUN.glob(_file("*").name):
        path.unlink()
    return taken


def _file(name: str) -> Path:
    return layout.RUN / f"hermes-host-servers-{name}.json"
