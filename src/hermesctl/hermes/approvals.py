"""What the owner has accepted although nobody declared it: by kind, each name with a digest of its content."""

from hermesctl.base import files, tree
from hermesctl.contract import layout

_FILE = "approved.json"


def read() -> dict[str, dict[str, str]]:
    return files.read_record(layout.STATE / _FILE)


def write(approved: dict[str, dict[str, str]]) -> None:
    files.write_record(layout.STATE / _FILE, approved)


def add_settings(values: dict[tree.KeyPath, object]) -> None:
    """Those that hermes-host itself has put into the agent's config."""
    approved, digests = read(), {tree.dotted(key): files.digest(value) for key, value in values.items()}
    write(approved | {"config": approved.get("config", {}) | digests})
