"""Ask the cluster before OpenTofu does. Its own errors come one at a time, and half-way through an apply."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from hermes_host.declaration.lxc import Lxc
from hermes_host.declaration.problems import Problem, suggest
from hermes_host.inventory import connection
from hermes_host.inventory.host import Host
from hermes_host.proxmox import privileges, tofu
from hermes_host.proxmox.cluster import Cluster, Forbidden, Refused
from hermes_host.proxmox.guest import Guest, Repairs
from hermes_host.proxmox.node import Found, Node, problem
from hermes_host.proxmox.privileges import Need
from hermes_host.proxmox.tofu import Workspace
from hermesctl.base.files import Data
from hermesctl.base.versions import numbers


def check(
    cluster: Cluster, hosts: list[Host], workspace: Workspace, state: dict[str, Data]
) -> tuple[list[Problem], Repairs]:
    version, repairs = cluster.get("version")["version"], Repairs()
    problems = [] if numbers(version) >= (8,) else [Problem((), f"Proxmox VE {version} is too old. Upgrade to 8 or 9.")]
    found = [
        (host, _Check(cluster, host, host.lxc, workspace, state, repairs).all(version)) for host in hosts if host.lxc
    ]
    return [*problems, *judged(cluster, found)], repairs


def judged(cluster: Cluster, found: Iterable[tuple[Host, Iterable[Problem | Need]]]) -> list[Problem]:
    """Return the hosts' problems with their places, and one more for all the grants that the token lacks."""
    problems, needs = [], []
    for host, findings in found:
        for each in findings:
            if isinstance(each, Need):
                needs.append(each)
            else:
                problems.append(replace(each, place=host.variables.place(each.key)) if each.key else each)
    return list(dict.fromkeys([*problems, *privileges.problems(cluster, needs)]))


class _Check:
    def __init__(
        self, cluster: Cluster, host: Host, lxc: Lxc, workspace: Workspace, state: dict[str, Data], repairs: Repairs
    ) -> None:
        self.cluster, self.host, self.lxc, self.workspace = cluster, host, lxc, workspace
        self.state, self.repairs, self.at = state, repairs, tofu.Addresses(host.name)
        self.node, self.listed = Node(cluster, lxc), cluster.guests().get(lxc.vmid)
        self.known = next((each for each in tofu.containers(state).values() if each["vm_id"] == lxc.vmid), None)
        self.is_taken = cluster.refuses("cluster/nextid", vmid=lxc.vmid)  # also by a guest that the token cannot see
        self.is_new = not (self.is_taken and self._is_ours())  # one that was destroyed is new again

    def _is_ours(self) -> bool:
        # After ours was destroyed, another guest may have got its id.
        listed, known = self.listed, self.known
        if not listed or listed["type"] != "lxc":
            return bool(known and not listed)
        if listed.get("name") == self.host.name or not known:
            return bool(listed.get("name") == self.host.name)
        card = self.cluster.get(f"nodes/{listed['node']}/lxc/{self.lxc.vmid}/config").get("net0", "")
        has_our_mac = any(each["mac_address"] and each["mac_address"] in card for each in known["network_interface"])
        return has_our_mac or listed.get("name") == known["initialization"][0]["hostname"]

    def all(self, version: str) -> Found:
        lxc, node = self.lxc, self.node
        yield from self._vmid()
        yield from self._ssh_access()
        nodes = {each["node"]: each["status"] for each in self.cluster.get("nodes")}
        if lxc.node not in nodes:
            yield problem("node", f"is not in the cluster. {suggest(lxc.node, nodes)}")
            return
        if nodes[lxc.node] != "online":
            yield problem("node", f"{lxc.node} is offline. Bring it back, then run again.")
            return
        checks = [node.storage("storage", lxc.storage, "rootdir", "HermesDisk"), node.bridge(), self._firewall()]
        if self.is_new:
            checks += [node.age(version), node.name_servers(), self._keyctl_to_come()]
        for found in (*checks, self._template(), self._job_and_guest()):
            try:
                yield from found
            except Refused as refusal:
                yield Problem((), str(refusal))

    def _vmid(self) -> Found:
        vmid = self.lxc.vmid
        if self.is_new and self.is_taken:  # the token must get no rights on another's guest
            vmid = self.cluster.get("cluster/nextid")
            unseen = "" if self.listed else " If it is this host's own, first let the token see it, with VM.Audit."
            forget = f" Also run:\n    {self.workspace.shown('state', 'rm', self.at.module)}" if self.known else ""
            yield problem("vmid", f"is taken; {vmid} is free.{unseen}{forget}")
        elif self.is_taken and not self.listed:
            message = "is a guest that the token cannot see. Grant rights on it only if it is still this host's."
            yield problem("vmid", message, is_warning=True)
        yield Need(f"/vms/{vmid}", "HermesGuest")
        yield Need(f"/vms/{vmid}", "HermesSnapshot", "No snapshot will be taken before an upgrade of Hermes.")

    def _ssh_access(self) -> Iterator[Problem]:
        if connection.through_node(self.host):
            return
        alternative = f"or set ansible_connection: {connection.PCT}."
        if self.is_new and not self.lxc.ssh_keys:
            message = f"is empty, so the new container would let nobody in. Add your key, {alternative}"
            yield problem("ssh_keys", message)
        if self.lxc.firewall and not self.lxc.ssh_from:
            yield problem("ssh_from", f"is empty, so the firewall would keep you out. Add your address, {alternative}")

    def _firewall(self) -> Found:
        if not self.lxc.firewall:
            return
        yield Need("/", "HermesAudit")  # or nobody would know whether the firewall is in effect
        with suppress(Forbidden):
            if not self.cluster.get("cluster/firewall/options").get("enable"):
                message = (
                    "does nothing, as the datacenter's firewall is off. Turn that on under Datacenter, Firewall, "
                    "Options. The nodes then let in SSH and the web interface only from their own network, so add "
                    "your rules first. Or remove lxc.firewall and lxc.ssh_from."
                )
                yield problem("firewall", message)

    def _keyctl_to_come(self) -> Found:
        if self.host.declaration and self.host.declaration.sandbox:
            vmid = self.lxc.vmid
            message = (
                f"Docker needs keyctl, which no token may set. On {self.lxc.node}, once the container exists: "
                f"pct set {vmid} --features nesting=1,keyctl=1 && pct reboot {vmid}"
            )
            yield Problem(("hermes_sandbox",), message, is_warning=True)

    def _template(self) -> Found:
        lxc, file = self.lxc, self.state.get(self.at.download, {}).get("values")
        wanted = {"node_name": lxc.node, "datastore_id": lxc.template_storage, "url": lxc.template_url}
        if file and self.is_new and not lxc.template and not wanted.items() <= file.items():
            why = f"{self.at.download} is not the template that the new container needs."
            self.repairs.steps[why], file = ("state", "rm", self.at.download), None
        is_there = file and (file["node_name"] != lxc.node or self.node.has_template(file["id"]) is not False)
        if file:
            roles = ["HermesDisk", *(["HermesTemplateRemoval"] if is_there and lxc.template else [])]
            yield from (Need(f"/storage/{file['datastore_id']}", role) for role in roles)
        if self.is_new and lxc.template:
            yield from self.node.own_template(lxc.template)
        elif self.is_new and not is_there:
            yield from self.node.download()
        elif not is_there:  # a container that exists needs it no more, and its address may be dead by now
            self.repairs.without_template.append(self.host.name)

    def _job_and_guest(self) -> Found:
        lxc, has_a_job = self.lxc, False
        if lxc.backup_storage:
            yield from self.node.storage("backup_storage", lxc.backup_storage, "backup", "HermesBackupStorage")
        if lxc.backup_storage or self.at.job in self.state:
            yield Need("/", "HermesBackupJob")
            with suppress(Forbidden):
                has_a_job = f"hermes-{lxc.vmid}" in [each.get("id") for each in self.cluster.get("cluster/backup")]
                if self.at.job in self.state and not has_a_job:  # the provider would fail to read it
                    self.repairs.steps[f"{self.at.job} was deleted."] = ("state", "rm", self.at.job)
        if self.listed and not self.is_new:
            guest = Guest(self.cluster, self.host, lxc, self.listed["node"], self.workspace)
            yield from guest.check(self.state, self.repairs, has_a_job=has_a_job)
        elif has_a_job and self.at.job not in self.state and not self.is_taken:
            line = self.workspace.shown("import", self.at.job, f"hermes-{lxc.vmid}")
            yield problem("backup_storage", f"its job exists, but is not in OpenTofu's state. Run:\n    {line}")
