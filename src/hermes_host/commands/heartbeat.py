"""Telling a host that its converge is still alive, and that it has ended, however it ends.

Each of Ansible's tasks has a short-lived process. So a process of its own watches ansible-playbook, and outlives it.
"""

import getpass
import os
import shlex
import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from hermesctl.base import files
from hermesctl.contract import layout
from hermesctl.contract.exchange import Runner


def this_run(play_id: str) -> Runner:
    """Called in a task's process. All plays of one run have the same parent, and ids that differ only at the end."""
    name = f"{getpass.getuser()}@{socket.gethostname()} (process {os.getppid()})"
    return Runner(files.digest([name, play_id.rpartition("-")[0]])[:16], name)


def start(runner: Runner, run_on_the_host: Callable[[str], int]) -> int:
    """Gives the new process."""
    playbook = os.getppid()
    if pid := os.fork():
        return pid
    try:
        _detach()
        _beat(playbook, runner, run_on_the_host)
    finally:
        os._exit(0)


def stop(pid: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)


def _detach() -> None:
    """Whoever reads ansible-playbook's output waits for all who hold it open."""
    os.setsid()
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in Path("/dev/fd").iterdir():
        os.dup2(nothing, int(descriptor.name))


def _beat(playbook: int, runner: Runner, run_on_the_host: Callable[[str], int]) -> None:
    def if_still_ours(command: str) -> None:
        lease = shlex.quote(str(layout.LEASE))
        with suppress(Exception):  # the connection may come back in time
            run_on_the_host(f"grep -qx {runner.id} {lease} && {command} {lease}")

    last = time.monotonic()
    while _is_running(playbook):
        if time.monotonic() - last >= layout.HEARTBEAT_SECONDS:
            last = time.monotonic()
            if_still_ours("touch -c")
        time.sleep(0.1)
    if_still_ours("rm -f")


def _is_running(pid: int) -> bool:
    with suppress(OSError):  # a process that has ended keeps its number until its parent has asked for it
        if Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z"):
            return False
    with suppress(ProcessLookupError):
        os.kill(pid, 0)
        return True
    return False
