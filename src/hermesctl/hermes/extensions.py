"""The plugins and hooks in an agent's home that no declaration put there."""

import hashlib
from pathlib import Path

from hermesctl.base import files
from hermesctl.contract import layout
from hermesctl.contract.desired import OWN_PLUGIN
from hermesctl.hermes.agent import Agent

OWN_PROVIDER = Path("plugins/model-providers", OWN_PLUGIN)  # in the home

# What a plugin writes beside its code as it runs is no change of the plugin.
_NOT_CODE = (".pyc", ".log", ".jsonl", ".db", ".db-wal", ".db-shm", ".lock", ".tmp")


def undeclared(agent: Agent) -> dict[str, dict[str, str]]:
    """Return, by the name of each plugin or hook, a digest of each of its files."""
    return {
        name: {file: digest for place in places for file, digest in content(place, agent.home).items()}
        for name, places in undeclared_places(agent).items()
    }


def undeclared_places(agent: Agent) -> dict[str, list[Path]]:
    """Return, by the name of each plugin or hook, its folders. The providers share one with ours, and one name."""
    found = dict[str, list[Path]]()
    for path in sorted(path for folder in ("plugins", "hooks") for path in (agent.home / folder).glob("[!.]*")):
        places = sorted(path.glob("*")) if path == (agent.home / OWN_PROVIDER).parent else [path]
        if foreign := [each for each in places if not each.resolve().is_relative_to(layout.OPT)]:
            found.setdefault(path.name, []).extend(foreign)
    return found


def content(place: Path, root: Path) -> dict[str, str]:
    paths = (path for path in (place, *place.rglob("*")) if path.is_file() and ".git" not in path.parts)
    return {
        str(path.relative_to(root)): hashlib.sha256(files.read_bytes(path)).hexdigest()
        for path in paths
        if not path.name.endswith(_NOT_CODE)
    }
