"""The gateways on this machine, and the units that would start one."""

import pwd
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from hermesctl.base import log, process
from hermesctl.contract import layout

_FORKED_WITHOUT_EXEC = 0x40  # the kernel's PF_FORKNOEXEC


class Gateway(NamedTuple):
    pid: int
    uid: int
    home: Path
    program: Path
    started: float  # as time.time() was then
    variables: dict[str, str]  # as it was started


def gateways() -> list[Gateway]:
    """Return the gateways that the caller may look at, in this machine's own namespace."""
    found, booted = [], time.time() - float(Path("/proc/uptime").read_text().split()[0])
    forked_from = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(*process.GONE, KeyError):
            stat = process.stat(entry.name)  # before the command line, which an exec in between would replace
            words = (entry / "cmdline").read_text(errors="replace").split("\0")
            if _is_gateway(words) and (entry / "ns/pid").readlink() == Path("/proc/self/ns/pid").readlink():
                environ = (entry / "environ").read_text(errors="replace").split("\0")
                variables = dict(line.partition("=")[::2] for line in environ)
                pid, uid = int(entry.name), entry.stat().st_uid
                home = variables.get("HERMES_HOME") or f"{variables.get('HOME') or pwd.getpwuid(uid).pw_dir}/.hermes"
                if stat.flags & _FORKED_WITHOUT_EXEC:
                    forked_from[pid] = stat.parent
                found.append(Gateway(pid, uid, Path(home), Path(words[0]), booted + stat.started, variables))
    # For a moment, each program that a gateway starts has the gateway's command line.
    pids = {each.pid for each in found}
    return [each for each in found if forked_from.get(each.pid) not in pids]


def _is_gateway(words: list[str]) -> bool:
    if "gateway" not in words or not Path(words[0]).name.startswith("python"):
        return False
    at = words.index("gateway")
    return any("hermes" in word for word in words[1:at]) and words[at + 1] in ("run", "", "--replace")


def unit_files(homes: list[Path]) -> list[Path]:
    folders = [layout.UNITS, *(home / ".config/systemd/user" for home in homes)]
    found = []
    for folder in folders:
        with log.ignoring(OSError):
            for path in sorted(filter(Path.is_file, folder.glob("*.service"))):
                starts = re.findall(r"(?m)^ExecStart=.*", path.read_text(errors="replace"))
                if any("hermes" in line and "gateway" in line for line in starts):
                    found.append(path)
    return found
