"""What the owner has accepted although nobody declared it: by kind, each name with a digest of its content."""

from hermesctl.base import files, record, tree
from hermesctl.contract import command_allowlist, layout
from hermesctl.hermes import migrations
from hermesctl.hermes.agent import Agent

Approvals = dict[str, dict[str, str]]  # by kind and then by name, the digest


def read() -> Approvals:
    """Return the approvals. A kind that has lost its shape approves nothing."""
    stored = files.read_record(layout.APPROVALS)
    return {kind: record.entry(dict[str, str], names) or {} for kind, names in stored.items()}


def write(hosted: Agent, approved: Approvals) -> None:
    # A weak password can be guessed from its digest, so only root and the agent can read these.
    files.write_record(layout.APPROVALS, approved, 0o640, hosted.user.pw_gid)


def add_settings(hosted: Agent, values: dict[tree.KeyPath, object]) -> None:
    """Approve the settings that hermes-host itself has put into the agent's config."""
    approved, digests = read(), {tree.dotted(key): files.digest(value) for key, value in values.items()}
    write(hosted, approved | {"config": approved.get("config", {}) | digests})


def covers(approved: Approvals, kind: str, name: str, digest: str) -> bool:
    stored = approved.get(kind, {}).get(name)
    return stored == digest or migrations.approves_any_content(kind, stored)


def allowed_commands(config: files.Data, declared: files.Data) -> list[object]:
    """Return the declared entries of command_allowlist, and those in the agent's config that the owner has approved."""
    approved, own = read(), command_allowlist.entries(declared)
    as_a_whole = covers(approved, "config", command_allowlist.KEY, files.digest(config.get(command_allowlist.KEY)))
    added = (entry for entry in command_allowlist.entries(config) if entry not in own)
    return [*own, *(each for each in added if as_a_whole or covers(approved, "command", str(each), files.digest(each)))]
