"""The least that the token needs, and the pveum lines that grant it."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from hermes_host.declaration.problems import Problem
from hermes_host.proxmox.cluster import Cluster, Refused

_ROLES = {
    "HermesGuest": (
        *("VM.Allocate", "VM.Audit", "VM.PowerMgmt"),
        *(f"VM.Config.{part}" for part in ("CPU", "Disk", "Memory", "Network", "Options")),
    ),
    "HermesSnapshot": ("VM.Snapshot",),
    "HermesDisk": ("Datastore.AllocateSpace", "Datastore.Audit"),
    "HermesBridge": ("SDN.Use",),
    "HermesTemplate": ("Datastore.AllocateTemplate",),
    "HermesTemplateRemoval": ("Datastore.Allocate",),
    "HermesDownload": ("Sys.AccessNetwork",),
    "HermesAudit": ("Sys.Audit",),
    "HermesBackupJob": ("Sys.Audit", "Sys.Modify"),
    "HermesBackupStorage": ("Datastore.Allocate", "Datastore.Audit"),
}
_ALSO_ALLOWS = {
    "HermesDownload": "have the node fetch any URL. With lxc.template it is not needed.",
    "HermesTemplateRemoval": "delete any volume on that storage. Or delete the downloaded template yourself.",
    "HermesAudit": "read the settings there, such as firewall rules and the list of tasks.",
    "HermesBackupJob": (
        "change the datacenter's firewall and every backup job, and create privileged containers. "
        "Without lxc.backup_storage it is not needed."
    ),
    "HermesBackupStorage": "delete any volume on that storage, other guests' backups included.",
}


class Need(NamedTuple):
    path: str
    role: str
    without: str = ""  # what goes undone without it. Empty if nothing works without it


def lacking(cluster: Cluster, need: Need) -> list[str]:
    if need.role == "HermesDownload" and not lacking(cluster, Need("/", "HermesBackupJob")):  # the older, wider way
        return []
    held = {name for names in cluster.get("access/permissions", path=need.path).values() for name in names}
    return [name for name in _ROLES[need.role] if name not in held]


def problems(cluster: Cluster, needs: Sequence[Need]) -> list[Problem]:
    """Return at most one problem, for all hosts' missing grants, as a role can be added only once."""
    unmet = {need: names for need in dict.fromkeys(needs) if (names := lacking(cluster, need))}
    if not unmet:
        return []
    # A grant replaces what its path inherits, so it must hold all that we need there.
    grants = {
        short.path: list(dict.fromkeys(need.role for need in needs if need.path == short.path)) for short in unmet
    }
    roles = list(dict.fromkeys(role for listed in grants.values() for role in listed))
    is_optional = all(need.without for need in unmet)
    lines = [
        *(
            f"{cluster.principal} lacks {', '.join(names)} on {need.path}. {need.without}"
            for need, names in unmet.items()
        ),
        *(["The checks that need these rights were skipped."] if not is_optional else []),
        "On a node, run:",
        *(f"    {shlex.join(line)}" for line in (*_role_lines(cluster, roles), *_grant_lines(cluster, grants))),
        *(f"{role} also lets the token {_ALSO_ALLOWS[role]}" for role in roles if role in _ALSO_ALLOWS),
        "A grant replaces the roles that the user and the token inherit on its path. Add any they need to --roles.",
    ]
    return [Problem((), "\n".join(line.rstrip() for line in lines), is_optional)]


def _role_lines(cluster: Cluster, roles: list[str]) -> Iterator[list[str]]:
    existing = {}
    with suppress(Refused):
        existing = {each["roleid"]: set(each.get("privs", "").split(",")) for each in cluster.get("access/roles")}
    for role in roles:
        if role not in existing:
            yield ["pveum", "role", "add", role, "--privs", ",".join(_ROLES[role])]
        elif not existing[role].issuperset(_ROLES[role]):
            yield ["pveum", "role", "modify", role, "--privs", ",".join(_ROLES[role]), "--append", "1"]


def _grant_lines(cluster: Cluster, grants: dict[str, list[str]]) -> Iterator[list[str]]:
    # A token with separate privileges gets only what its user holds too.
    user, _, token = cluster.principal.partition("!")
    holders = ["--users", user, *(["--tokens", cluster.principal] if token else [])]
    for path, roles in grants.items():
        off_the_nodes = ["--propagate", "0"] if path == "/" else []
        yield ["pveum", "acl", "modify", path, "--roles", ",".join(roles), *holders, *off_the_nodes]
