"""The least that the token needs, and the pveum lines that grant it."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from hermes_host.declaration.lxc import Lxc
from hermes_host.proxmox.cluster import Cluster

_ROLES = {
    "HermesGuest": (
        *("VM.Allocate", "VM.Audit", "VM.PowerMgmt"),
        *(f"VM.Config.{part}" for part in ("CPU", "Disk", "Memory", "Network", "Options")),
    ),
    "HermesDisk": ("Datastore.AllocateSpace", "Datastore.Audit"),
    "HermesBridge": ("SDN.Use",),
    "HermesTemplate": ("Datastore.AllocateTemplate",),
    "HermesDownload": ("Sys.AccessNetwork",),
    "HermesBackupJob": ("Sys.Audit", "Sys.Modify"),
    "HermesBackupStorage": ("Datastore.Allocate", "Datastore.Audit"),
}


class Need(NamedTuple):
    path: str
    role: str


def missing(cluster: Cluster, lxc: Lxc, *, is_new: bool) -> dict[Need, str]:
    """Each unmet need, with its message."""
    found = {}
    for need in _needs(lxc, is_new):
        held = {name for names in cluster.get("access/permissions", path=need.path).values() for name in names}
        if need.role == "HermesDownload" and held >= set(_ROLES["HermesBackupJob"]):  # the older, wider way
            continue
        if lacking := [name for name in _ROLES[need.role] if name not in held]:
            # A grant on one guest's path is deleted with the guest.
            path = "/vms" if need.path.startswith("/vms/") else need.path
            found[need] = f"{cluster.principal} lacks {', '.join(lacking)} on {path}. On a node, run:\n" + _fix(
                cluster.principal, path, need.role
            )
    return found


def _needs(lxc: Lxc, is_new: bool) -> Iterator[Need]:
    yield Need(f"/vms/{lxc.vmid}", "HermesGuest")
    yield Need(f"/storage/{lxc.storage}", "HermesDisk")
    yield Need(f"/sdn/zones/localnetwork/{lxc.bridge}", "HermesBridge")
    if is_new:
        storage = lxc.template.partition(":")[0] if lxc.template else lxc.template_storage
        yield Need(f"/storage/{storage}", "HermesDisk")
        if not lxc.template:
            yield Need(f"/storage/{storage}", "HermesTemplate")
            yield Need(f"/nodes/{lxc.node}", "HermesDownload")
    if lxc.backup_storage:
        yield Need("/", "HermesBackupJob")
        yield Need(f"/storage/{lxc.backup_storage}", "HermesBackupStorage")


def _fix(principal: str, path: str, role: str) -> str:
    # A token with separate privileges gets only what its user holds too.
    user, _, token = principal.partition("!")
    holders = ["--users", user, *(["--tokens", principal] if token else [])]
    lines = [
        ["pveum", "role", "add", role, "--privs", ",".join(_ROLES[role])],
        ["pveum", "acl", "modify", path, "--roles", role, *holders],
    ]
    return "\n".join(f"    {shlex.join(line)}" for line in lines)
