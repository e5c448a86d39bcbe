"""A container's root disk. tofu/modules/container/disk.tf says why the provider is kept away from it."""

import re

from hermes_host.proxmox.cluster import Cluster
from hermesctl.base.files import Data

_IN_GIB = {"": 2**-30, "K": 2**-20, "M": 2**-10, "G": 1, "T": 2**10}


def of(config: Data) -> tuple[str, int]:
    """Return the disk's storage, and its size in whole GiB."""
    size = re.search(r"\bsize=([\d.]+)([KMGT]?)", config["rootfs"])
    storage = re.search(r"([^,=:]+):", config["rootfs"])
    return storage[1] if storage else "", int(float(size[1]) * _IN_GIB[size[2]]) if size else 0


def grow(cluster: Cluster, node: str, vmid: int, size: int) -> None:
    path = f"nodes/{node}/lxc/{vmid}"
    if of(cluster.get(f"{path}/config"))[1] < size:  # Proxmox refuses the size that it has
        cluster.task("put", f"{path}/resize", disk="rootfs", size=f"{size}G")
