"""What a backup takes of the agent's home. The caller acts as the agent, so this is what the agent itself can read."""

import os
import re
import stat
from dataclasses import dataclass, field
from pathlib import Path

from hermesctl.base import files, log, mounts
from hermesctl.base.errors import Failure
from hermesctl.contract import layout

# All paths are from the top of the home. Whatever is not named here is backed up.
# A converge installs these, and a restore keeps those that are there now.
INSTALLED = (".hermes/releases", ".hermes/installs")
_TOOLS = ".hermes/tools"  # `hermes pm` keeps a folder for each tool here, and its list in facts.json
# Programs that may have been installed since the backup. A restore keeps those that its snapshot lacks.
_PROGRAMS = (
    *(f".hermes/{name}" for name in ("tools", "hermes-agent", "node", "bin", "lsp")),
    *(".local/lib", ".local/share/uv"),
)
# Hermes makes or fetches these again when it needs them. The rest of its `cache` has attachments and results.
_IN_HERMES_CACHE = (
    *("banner_snapshot.json", "discord_capabilities.json", "*catalog.json", "nous_recommended_cache.json"),
    *("openrouter_model_metadata.json", "plugin_toolset_keys.json", "reasoning_caps.json", "schema_columns.json"),
    *("tool_discovery_cache.json", "mcp-npx", "piper-voices", "whisper.cpp"),
    *("bws_cache*.json", "op_cache.json", "*/hermes-snap-*"),  # these hold the values of secrets
)
_CACHES = (
    *(".cache", ".npm/_*", *(f".hermes/cache/{name}" for name in _IN_HERMES_CACHE)),
    *(f".hermes/{name}_cache.json" for name in ("models", "models_dev", "provider_models", "ollama_cloud_models")),
    *(".hermes/context_length_cache.yaml", ".hermes/.skills_prompt_snapshot.json"),
    ".hermes/hermes-host/snapshots",  # the backup before each upgrade has the same data
)
# They describe processes, which a restored home does not have.
_OF_RUNNING_PROCESSES = (
    *(".hermes/gateway.lock", ".hermes/gateway.pid", ".hermes/gateway_state.json", ".hermes/processes.json"),
    *(".hermes/state/gateway.*", ".hermes/cron/.*.lock", ".hermes/cron/ticker_*", ".local/state/hermes/gateway-locks"),
    ".hermes/.restart_*",
)
_NOT_TAKEN = re.compile(
    "|".join(re.escape(each).replace(r"\*", "[^/]*") for each in (*INSTALLED, *_CACHES, *_OF_RUNNING_PROCESSES))
)
_CACHE_SIGNATURE = b"Signature: 8a477f597d28d172789f06886806bc55"  # of the Cache Directory Tagging Specification
_BLOCK = 512  # the unit of st_blocks

_HEADER = b"SQLite format 3\0"
_SMALLEST_PAGE = 512
SIDE_FILES = ("-wal", "-shm", "-journal")


@dataclass
class Contents:
    databases: list[Path] = field(default_factory=list)
    unwanted: list[Path] = field(default_factory=list)
    out_of_reach: dict[Path, str] = field(default_factory=dict)  # with the reason
    links_to_elsewhere: list[Path] = field(default_factory=list)
    size: int = 0  # what the files take on a disk, which is less than their length if they are sparse


def of(home: Path) -> Contents:
    found, mounted, folders = Contents(), set(map(str, mounts.points_in(home))), [str(home)]
    tools, linked = _managed_tools(home), set[int]()
    while folders:
        folder = Path(folders.pop())
        try:
            entries = list(os.scandir(folder))
        except (FileNotFoundError, NotADirectoryError):
            continue
        if folder not in (home, layout.HERMES_HOME) and _is_a_cache(folder, {entry.name for entry in entries}):
            found.unwanted.append(folder)
            continue
        for entry in entries:
            if _NOT_TAKEN.fullmatch(entry.path[len(str(home)) + 1 :]) or (folder == tools and entry.is_dir()):
                found.unwanted.append(Path(entry.path))
            elif entry.path in mounted:
                found.out_of_reach[Path(entry.path)] = "it is a mount"
            elif entry.is_symlink():
                if folder == layout.HERMES_HOME and _leads_out(Path(entry.path), home):
                    found.links_to_elsewhere.append(Path(entry.path))
            elif not os.access(entry, os.R_OK | os.X_OK if entry.is_dir() else os.R_OK, effective_ids=True):
                if os.path.lexists(entry):
                    found.out_of_reach[Path(entry.path)] = "the agent cannot read it"
            elif entry.is_dir():
                folders.append(entry.path)
            else:
                found.size += _size_on_disk(entry, linked)
                found.databases += [Path(entry.path)] if is_database(entry.path) else []
    return found


def kept_by_a_restore(live: Path, restored: Path) -> list[str]:
    """Return the paths that a restored home takes over from the live one."""
    lacking = [name for name in _PROGRAMS if not os.path.lexists(restored / name)]
    return list(dict.fromkeys([*INSTALLED, *lacking, *([_TOOLS] if _managed_tools(live) else [])]))


def _managed_tools(home: Path) -> Path | None:
    return home / _TOOLS if os.path.lexists(home / _TOOLS / "facts.json") else None


def _is_a_cache(folder: Path, names: set[str]) -> bool:
    if folder.name == "__pycache__" and all(name.endswith(".pyc") for name in names):
        return True
    # uv and virtualenv tag a virtual environment too, though nothing makes one again, and it may be a project's folder.
    if "CACHEDIR.TAG" in names and "pyvenv.cfg" not in names:
        with log.ignoring(Failure, OSError):
            return files.read_bytes(folder / "CACHEDIR.TAG").startswith(_CACHE_SIGNATURE)
    return False


def _size_on_disk(entry: os.DirEntry[str], linked: set[int]) -> int:
    """Count a file with several names once. `linked` has the inodes of those that were counted."""
    try:
        facts = entry.stat(follow_symlinks=False)
    except FileNotFoundError:
        return 0
    if facts.st_ino in linked:
        return 0
    if facts.st_nlink > 1:
        linked.add(facts.st_ino)
    return min(facts.st_size, facts.st_blocks * _BLOCK)


def is_database(path: str | Path) -> bool:
    """Return whether the file has SQLite's header. Its name says nothing."""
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
