"""Destroying one host's container on purpose. OpenTofu is kept from that, so it is done through the API."""

import re

from hermes_host.declaration.lxc import Lxc
from hermes_host.inventory.host import Host
from hermes_host.proxmox import privileges, tofu
from hermes_host.proxmox.cluster import Cluster
from hermes_host.proxmox.privileges import Need
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract import layout


class Removal:
    def __init__(self, cluster: Cluster, host: Host, lxc: Lxc, workspace: tofu.Workspace) -> None:
        """Find the container. Refuse one that may be another's, and a token that could not finish the work."""
        self.cluster, self.workspace, self.vmid = cluster, workspace, lxc.vmid
        self.at, state = tofu.Addresses(host.name), workspace.state()
        self.resources = {address: each for address, each in state.items() if tofu.host_of(address) == host.name}
        self.has_a_job = bool(lxc.backup_storage) or self.at.job in self.resources
        self.node, self.config = "", Data()  # they stay empty if the container is gone
        known = tofu.containers(self.resources).get(host.name)
        if known and known["vm_id"] != lxc.vmid:
            raise Failure(f"lxc.vmid: is {lxc.vmid}, but {host.name} is container {known['vm_id']}.\nSet that.")
        if self._exists():
            self._identify(host.name, known)
        needs = [Need(f"/vms/{lxc.vmid}", "HermesGuest")] if self.node else []
        for problem in privileges.problems(
            cluster, [*needs, *([Need("/", "HermesBackupJob")] if self.has_a_job else [])]
        ):
            raise Failure(str(problem))

    def _exists(self) -> bool:
        return self.cluster.refuses("cluster/nextid", vmid=self.vmid)  # also if the token cannot see the guest

    def _identify(self, name: str, known: Data | None) -> None:
        if not known:
            raise Failure(
                f"Guest {self.vmid} is not in OpenTofu's state as {name}, so it may be another's.\n"
                "If it is this host's, run the lines that `hermes-host plan` prints, and then this command again."
            )
        listed = self.cluster.guests().get(self.vmid)
        if listed and listed["type"] == "lxc":
            self.config = self.cluster.get(f"nodes/{listed['node']}/lxc/{self.vmid}/config")
        # A name proves little, as another inventory's agent may have the same.
        mac = known["network_interface"][0]["mac_address"] if known["network_interface"] else None
        if not (listed and mac and mac.lower() in self.config.get("net0", "").lower()):
            why = "has another MAC address than OpenTofu's state" if listed else "is hidden from the token"
            raise Failure(
                f"Guest {self.vmid} {why}, so it may be another's. Forget it with the line below. "
                "If it is this host's, `hermes-host plan` then says how to take it over.\n"
                + self.workspace.shown("state", "rm", self.at.module)
            )
        self.node = listed["node"]

    def mounts(self, *, are_binds: bool) -> list[str]:
        """Return the node's folders that are mounted, which stay, or else the volumes that go with the container."""
        found = []
        for name, value in sorted(self.config.items()):
            if re.fullmatch(r"(mp|unused)\d+", name):
                parts = {key or "volume": text for key, _, text in (part.rpartition("=") for part in value.split(","))}
                if parts["volume"].startswith("/") == are_binds and (
                    are_binds or parts.get("mp") != str(layout.HOME.parent)
                ):
                    found.append(f"{parts['volume']} ({name})")
        return found

    def template(self) -> str | None:
        return self.resources.get(self.at.download, {}).get("values", {}).get("id")  # type: ignore[no-any-return]

    def destroy(self) -> None:
        """Delete the container, its backup job and its state. Each step can be repeated."""
        if self.node:
            path = f"nodes/{self.node}/lxc/{self.vmid}"
            self.cluster.call("put", f"{path}/config", protection=0)
            # One task stops and deletes it. A stop of ours could be left standing, and no backup could then be taken.
            self.cluster.task("delete", path, force=1, purge=1)
        if self._exists():
            raise Failure(f"Proxmox reports success, but still has guest {self.vmid}.\nRun this command again.")
        # `purge` has deleted the job, unless the container went without it. One that has further guests stays.
        for job in self.cluster.get("cluster/backup") if self.has_a_job else ():
            if (job.get("id"), str(job.get("vmid"))) == (f"hermes-{self.vmid}", str(self.vmid)):
                self.cluster.call("delete", f"cluster/backup/{job['id']}")

    def forget(self) -> None:
        if self.resources:
            self.workspace.run("state", "rm", self.at.module)
