"""The plugins and hooks in an agent's home that no declaration put there."""

import hashlib
from pathlib import Path

from hermesctl.base import files
from hermesctl.contract import layout
from hermesctl.hermes.agent import Agent

# What a plugin writes beside its code as it runs is no change of the plugin.
_NOT_CODE = (".pyc", ".log", ".jsonl", ".db", ".db-wal", ".db-shm", ".lock", ".tmp")


def undeclared(agent: Agent) -> dict[str, dict[str, str]]:
    """By name, a digest of each file."""
    found = dict[str, dict[str, str]]()
    for path in sorted(path for folder in ("plugins", "hooks") for path in (agent.home / folder).glob("[!.]*")):
        if not path.resolve().is_relative_to(layout.OPT):
            found[path.name] = found.get(path.name, {}) | content(path, agent.home)
    return found


def content(place: Path, root: Path) -> dict[str, str]:
    paths = (path for path in (place, *place.rglob("*")) if path.is_file() and ".git" not in path.parts)
    return {
        str(path.relative_to(root)): hashlib.sha256(files.read_bytes(path)).hexdigest()
        for path in paths
        if not path.name.endswith(_NOT_CODE)
    }
