"""A snapshot of the container before an upgrade. It is a second line of defence, so a failure is only a note."""

import time

from hermes_host.inventory.host import Host
from hermes_host.proxmox import cluster
from hermesctl.base.errors import Failure

_PREFIX = "hermes-host-"
_KEPT = 2


def before_upgrade(host: Host) -> list[str]:
    if host.lxc is None or host.is_trial or not cluster.is_configured():
        return []
    path, name = f"nodes/{host.lxc.node}/lxc/{host.lxc.vmid}/snapshot", _PREFIX + time.strftime("%Y%m%d-%H%M%S")
    try:
        connection = cluster.connect([host])
        connection.task("post", path, snapname=name, description="Before a change of the Hermes release")
        for old in sorted(each["name"] for each in connection.get(path) if each["name"].startswith(_PREFIX))[:-_KEPT]:
            connection.task("delete", f"{path}/{old}")
    except Failure as failure:
        return [f"Warning: the container's snapshot needs VM.Snapshot and a storage that has snapshots. {failure}"]
    return [f"The container has the snapshot {name}."]
