"""Killing all that runs as the agent, and keeping its user from starting more."""

import os
import re
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path

from hermesctl.base import log, process
from hermesctl.base.errors import Failure
from hermesctl.contract import layout
from hermesctl.contract.findings import some
from hermesctl.hermes.agent import Agent

SECONDS = 15
_OUR_UNITS = (layout.UNIT, layout.SWAMP_UNIT, layout.DASHBOARD_UNIT)
_BACKUPS_CGROUP = "/system.slice/hermes-backup.service\n"  # it opens a copy of the history with the agent's rights


def everything(hosted: Agent) -> list[str]:
    """Kill until nothing is left. Return the units of the owner's own that ran as the agent."""
    # The gateway goes first, or it would see a tool fail and try another way. On SIGINT it would finish its turns.
    process.attempt(["systemctl", "kill", "--signal=KILL", *_OUR_UNITS])
    units, uid = _units(hosted), hosted.user.pw_uid  # while they still run
    _kill_processes(hosted)
    # With an expired account, PAM lets no crontab, `at` job, user manager or login start, also after a reboot.
    expiry = process.attempt(["usermod", "--expiredate=1", hosted.user.pw_name])
    process.attempt(["systemctl", "stop", "--no-block", *_OUR_UNITS, *units, f"user@{uid}.service"])
    process.attempt(["systemctl", "kill", "--signal=KILL", f"user-{uid}.slice"])

    def what_is_left() -> list[str]:
        if containers := _containers():
            process.attempt(["docker", "kill", *containers], timeout=SECONDS)
        pids = _kill_processes(hosted)
        return [*_units(hosted), *(f"container {each}" for each in containers), *(f"process {each}" for each in pids)]

    if not process.poll(lambda: not what_is_left(), SECONDS) and (left := what_is_left()):
        raise Failure(f"The agent will not start again, but these have not ended: {some(left)}.\nReboot the host.")
    process.attempt(["systemctl", "reset-failed", *_OUR_UNITS, f"user@{uid}.service"])
    if expiry.returncode:
        raise Failure(
            f"Nothing of the agent runs, but its crontab could. {process.last_lines(expiry.stderr, 1)}\n"
            "Mend that, and run again: hermes-host stop HOST"
        )
    return [name for name, is_transient in units.items() if not is_transient and name not in _OUR_UNITS]


def survivors(hosted: Agent, since: int) -> list[str]:
    """Return what runs as the agent in spite of a stop. Our own commands start processes and transient units too."""
    found = [name for name, is_transient in _units(hosted).items() if not is_transient]
    booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    for pid in processes(hosted):
        with suppress(*process.GONE):
            found += [f"process {pid}"] if booted + process.stat(pid).started < since else []
    return found


def let_the_user_in(hosted: Agent) -> None:
    process.output(["usermod", "--expiredate=", hosted.user.pw_name])
    if (layout.LINGERING / hosted.user.pw_name).exists():
        process.attempt(["systemctl", "start", "--no-block", f"user@{hosted.user.pw_uid}.service"])


def processes(hosted: Agent) -> list[int]:
    """Return the agent's processes, by their real user id: a converge or a backup borrows only the effective one."""
    uid, found = _uid(hosted), []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(*process.GONE):
            lines = (entry / "status").read_text(errors="replace").split("\n")
            status = {name: value.split() for name, _, value in (line.partition(":") for line in lines)}
            has_ended = status["State"][0] == "Z" and status["Threads"] == ["1"]
            if int(status["Uid"][0]) == uid and not has_ended and not _is_anothers(entry):
                found.append(int(entry.name))
    return found


def _uid(hosted: Agent) -> int:
    if hosted.user.pw_uid == 0:
        raise Failure(f"The user {layout.USER} has root's id, so its processes cannot be told from the system's.")
    return hosted.user.pw_uid


def _is_anothers(entry: Path) -> bool:
    """Return whether a process is the backup's, or is in a container that root has made, whose user has the same id."""
    with suppress(*process.GONE):
        pids, users = ((entry / "ns" / kind).samefile(f"/proc/self/ns/{kind}") for kind in ("pid", "user"))
        return (users and not pids) or (entry / "cgroup").read_text(errors="replace").endswith(f"::{_BACKUPS_CGROUP}")
    return False


def _kill_processes(hosted: Agent) -> list[int]:
    """Kill the agent's processes, and return them. They are suspended first, or one that keeps forking is missed."""
    try:
        _signal_all(hosted, "STOP")
        for pid in (pids := processes(hosted)):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    finally:
        _signal_all(hosted, "CONT")  # for those of the same id that are not the agent's
    return pids


def _signal_all(hosted: Agent, name: str) -> None:
    """Signal all processes of the user in one step of the kernel, which no fork escapes."""
    command = ["setpriv", f"--reuid={_uid(hosted)}", "/bin/sh", "-c", f"kill -{name} -1"]
    with log.ignoring(Failure):
        process.attempt(command, env={"PATH": layout.PATH}, timeout=SECONDS)


def services_of(hosted: Agent, *options: str) -> list[dict[str, str]]:
    """Return the properties of each of the system's services whose user is the agent."""
    command = ["systemctl", "show", *options, "--property=Id,User,ActiveState,Transient", "*.service"]
    blocks = process.attempt(command).stdout.split("\n\n")
    units = [dict(re.findall(r"(?m)^(\w+)=(.*)", block)) for block in blocks]
    return [each for each in units if each.get("User") in (hosted.user.pw_name, str(hosted.user.pw_uid))]


def _units(hosted: Agent) -> dict[str, bool]:
    """Return the services that run as the agent or are about to, and whether each is transient."""
    return {
        each["Id"]: each["Transient"] == "yes" or each["Id"].startswith("user@")
        for each in services_of(hosted)
        if each["ActiveState"] not in ("inactive", "failed")
    }


def _containers() -> list[str]:
    command = ["docker", "ps", "--quiet", "--filter=label=hermes-agent=1"]
    return process.attempt(command, timeout=SECONDS).stdout.split() if shutil.which("docker") else []
