"""A snapshot of the container before an upgrade. It is a second line of defence, so a failure is only a note."""

import re
import time

from hermes_host.inventory.host import Host
from hermes_host.proxmox import cluster
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.base.run import Level, Note

_PREFIX = "hermes-host-"
_KEPT = 2


def why_impossible(config: Data) -> str | None:
    """Return why Proxmox refuses every snapshot of this container, if a mount point is the cause."""
    points = {name: value for name, value in sorted(config.items()) if re.fullmatch(r"mp\d+", name)}
    if not (binds := [name for name, value in points.items() if re.search(r"(^|(^|,)volume=)/", value)]):
        return None
    return (
        f"gets no snapshot before an upgrade of Hermes, as Proxmox takes none with a bind mount ({', '.join(binds)}). "
        "To have both, see docs/proxmox.md."
    )


def before_upgrade(host: Host) -> list[Note]:
    if host.lxc is None or not cluster.is_configured():
        return []
    guest = f"nodes/{host.lxc.node}/lxc/{host.lxc.vmid}"
    path, name = f"{guest}/snapshot", _PREFIX + time.strftime("%Y%m%d-%H%M%S")
    try:
        connection = cluster.connect([host])
        if why := why_impossible(connection.get(f"{guest}/config")):
            return [Note(f"the container {why}", Level.WARNING)]
        connection.task("post", path, snapname=name, description="Before a change of the Hermes release")
        for old in sorted(each["name"] for each in connection.get(path) if each["name"].startswith(_PREFIX))[:-_KEPT]:
            connection.task("delete", f"{path}/{old}")
    except Failure as failure:
        why = f"the container's snapshot needs VM.Snapshot and a storage that has snapshots. {failure}"
        return [Note(why, Level.WARNING)]
    return [Note(f"The container has the snapshot {name}.")]
