"""What a backup takes of the agent's home. The caller acts as the agent, so this is what the agent itself can read."""

import os
import re
import stat
from dataclasses import dataclass, field
from fnmatch import translate
from pathlib import Path

from hermesctl.base import mounts
from hermesctl.contract import layout

# From the top of the home. A restore keeps those that are there now.
INSTALLED = (
    *(f".hermes/{name}" for name in ("releases", "tools", "installs", "hermes-agent", "node", "bin", "lsp")),
    *(".local/lib", ".local/share/uv"),
)
_CACHES = (
    *(".cache", ".npm", ".hermes/cache", ".hermes/*_cache", ".hermes/*_cache.*", ".hermes/hermes-host/snapshots"),
    ".hermes/.skills_prompt_snapshot.json",
)
# They describe processes, which a restored home does not have.
_OF_THE_MOMENT = (
    *(".hermes/*.lock", ".hermes/*.pid", ".hermes/gateway_state.json", ".hermes/processes.json"),
    *(".hermes/state/gateway.*", ".hermes/cron/*.lock", ".hermes/cron/ticker_*", ".local/state/hermes/gateway-locks"),
    ".hermes/.restart_*",
)
_NOT_TAKEN = re.compile(
    "|".join(translate(each).replace(".*", "[^/]*") for each in (*INSTALLED, *_CACHES, *_OF_THE_MOMENT))
)
_ANYWHERE = ("node_modules", "__pycache__")
_OF_A_VENV = (
    "bin",
    "lib",
    "lib64",
    "include",
    "share",
    "pyvenv.cfg",
    "CACHEDIR.TAG",
)  # it may be a project's folder too

_HEADER = b"SQLite format 3\0"
_SMALLEST_PAGE = 512
SIDE_FILES = ("-wal", "-shm", "-journal")


@dataclass
class Contents:
    databases: list[Path] = field(default_factory=list)
    unwanted: list[Path] = field(default_factory=list)
    out_of_reach: dict[Path, str] = field(default_factory=dict)  # with the reason
    links_to_elsewhere: list[Path] = field(default_factory=list)


def of(home: Path) -> Contents:
    found, mounted, folders = Contents(), set(map(str, mounts.points_in(home))), [str(home)]
    while folders:
        folder = folders.pop()
        try:
            entries = list(os.scandir(folder))
        except (FileNotFoundError, NotADirectoryError):
            continue
        is_vital = Path(folder) in (home, layout.HERMES_HOME)
        marks = set() if is_vital else {entry.name for entry in entries} & {"pyvenv.cfg", "CACHEDIR.TAG"}
        if marks == {"CACHEDIR.TAG"}:
            found.unwanted.append(Path(folder))
            continue
        for entry in entries:
            is_of_a_venv = marks and entry.name in _OF_A_VENV
            if _NOT_TAKEN.match(entry.path[len(str(home)) + 1 :]) or entry.name in _ANYWHERE or is_of_a_venv:
                found.unwanted.append(Path(entry.path))
            elif entry.path in mounted:
                found.out_of_reach[Path(entry.path)] = "it is a mount"
            elif entry.is_symlink():
                if Path(folder) == layout.HERMES_HOME and _leads_out(Path(entry.path), home):
                    found.links_to_elsewhere.append(Path(entry.path))
            elif not os.access(entry, os.R_OK | os.X_OK * entry.is_dir(), effective_ids=True):
                if os.path.lexists(entry):
                    found.out_of_reach[Path(entry.path)] = "the agent cannot read it"
            elif entry.is_dir():
                folders.append(entry.path)
            elif is_database(entry.path):
                found.databases.append(Path(entry.path))
    return found


def is_database(path: str | Path) -> bool:
    """By its header: a name says nothing."""
    try:
        facts = os.lstat(path)
        if not stat.S_ISREG(facts.st_mode) or not facts.st_size or facts.st_size % _SMALLEST_PAGE:
            return False
        with open(path, "rb", 0, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as stream:
            return stream.read(len(_HEADER)) == _HEADER
    except FileNotFoundError:
        return False


def _leads_out(link: Path, home: Path) -> bool:
    return not any(map(Path(os.path.realpath(link)).is_relative_to, (home, layout.OPT)))
