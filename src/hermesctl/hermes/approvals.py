"""What the owner has accepted although nobody declared it: by kind, each name with a digest of its content."""

from hermesctl.base import files, tree
from hermesctl.contract import layout
from hermesctl.hermes import migrations
from hermesctl.hermes.agent import Agent

_FILE = "approved.json"


def read() -> dict[str, dict[str, str]]:
    return files.read_record(layout.STATE / _FILE)


def write(hosted: Agent, approved: dict[str, dict[str, str]]) -> None:
    # A weak password can be guessed from its digest, so only root and the agent can read these.
    files.write_record(layout.STATE / _FILE, approved, 0o640, hosted.user.pw_gid)


def add_settings(hosted: Agent, values: dict[tree.KeyPath, object]) -> None:
    """Approve the settings that hermes-host itself has put into the agent's config."""
    approved, digests = read(), {tree.dotted(key): files.digest(value) for key, value in values.items()}
    write(hosted, approved | {"config": approved.get("config", {}) | digests})


def covers(approved: dict[str, dict[str, str]], kind: str, name: str, digest: str) -> bool:
    stored = approved.get(kind, {}).get(name)
    return stored == digest or migrations.approves_any_content(kind, stored)
