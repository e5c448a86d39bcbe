"""A container that exists, against its declaration and against OpenTofu's state."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

from hermes_host.declaration.lxc import Lxc
from hermes_host.declaration.problems import Problem
from hermes_host.inventory.host import Host
from hermes_host.proxmox import added, disk, snapshots, tofu
from hermes_host.proxmox.cluster import Cluster
from hermes_host.proxmox.node import Node, problem
from hermes_host.proxmox.privileges import Need
from hermes_host.proxmox.tofu import Workspace
from hermesctl.base.files import Data


@dataclass
class Repairs:
    """What the provider would not notice, or would stumble over."""

    to_replace: list[str] = field(default_factory=list)  # addresses
    steps: dict[str, tuple[str, ...]] = field(default_factory=dict)  # OpenTofu's commands that mend the state, by why
    without_template: list[str] = field(default_factory=list)  # hosts
    added: dict[str, Data] = field(default_factory=dict)  # by host, what the module is to keep
    if_rewired: dict[str, list[Problem | Need]] = field(default_factory=dict)  # if the plan changes a host's network


class Guest:
    def __init__(self, cluster: Cluster, host: Host, lxc: Lxc, node: str, workspace: Workspace) -> None:
        self.cluster, self.host, self.lxc, self.node, self.workspace = cluster, host, lxc, node, workspace
        self.path, self.at = f"nodes/{node}/lxc/{lxc.vmid}", tofu.Addresses(host.name)
        self.config: Data = cluster.get(f"{self.path}/config")

    def check(self, state: dict[str, Data], repairs: Repairs, *, has_a_job: bool) -> Iterator[Problem]:
        yield from self._in_the_state(state, has_a_job=has_a_job)
        yield from self._settings()
        storage, size = disk.of(self.config)
        if storage != self.lxc.storage:
            yield problem("storage", f"the disk is on {storage}. Set that, or move the disk in Proxmox first.")
        if size > self.lxc.disk:
            yield problem("disk", f"the disk has {size} GiB, and cannot shrink. Set that. {tofu.NEVER_DELETES}")
        elif size < self.lxc.disk and self.at.disk in state:  # also if a rollback has undone a growth
            repairs.to_replace.append(self.at.disk)
        options, rules = (self.cluster.get(f"{self.path}/firewall/{part}") for part in ("options", "rules"))
        managed = rules if self.lxc.ssh_from or self.at.rules in state else []  # `up` writes all of them, or none
        repairs.added[self.host.name] = added.for_the_module(self.config, options, managed)
        repairs.if_rewired[self.host.name] = list(self._if_rewired())
        if self.lxc.firewall:
            yield from self._firewall(rules, are_managed=bool(managed))
            needed = ["enable", "dhcp"] if self.lxc.ip == "dhcp" else ["enable"]
            if not all(map(options.get, needed)) and self.at.options in state:
                repairs.to_replace.append(self.at.options)
        elif options.get("enable") and not state.get(self.at.options, {}).get("values", {}).get("enabled"):
            advice = "Set `firewall: true`, or turn it off there."
            yield problem("firewall", f"is not set, so `up` would turn off what was turned on in Proxmox. {advice}")

    def _firewall(self, rules: list[Data], *, are_managed: bool) -> Iterator[Problem]:
        """Refuse what would let in more than is declared, now or after `up`."""
        for name, properties in added.interfaces(self.config).items():
            if name != "net0" and properties.get("firewall") != "1":
                wanted = ",".join(f"{key}={value}" for key, value in (properties | {"firewall": "1"}).items())
                line = f"On {self.node}, run: pct set {self.lxc.vmid} --{name} {shlex.quote(wanted)}"
                yield problem("firewall", f"does not cover the interface {name}. {line}")
        # A security group may hold rules of either kind.
        harmless = ("ACCEPT",) if are_managed else ("DROP", "REJECT")
        inbound = [each for each in rules if each.get("enable") and each["type"] != "out"]
        places = [str(each["pos"]) for each in inbound if each["type"] == "group" or each["action"] not in harmless]
        if places:
            harm = "`up` would remove them, which may let in more" if are_managed else "they may let anyone in"
            yield problem(
                "firewall",
                f"the container has inbound rules that the inventory does not declare (at {', '.join(places)}), and "
                f"{harm}. Delete them in Proxmox, and name who may come in under lxc.ssh_from.",
            )

    def _if_rewired(self) -> Iterator[Problem | Need]:
        if losses := list(added.lost_in_a_rewrite(self.config)):
            advice = "Make this change in Proxmox first, and then declare it."
            yield problem("bridge", f"to change the network, OpenTofu would {', and '.join(losses)}. {advice}")
        for name, each in added.interfaces(self.config).items():
            if name != "net0" and "bridge" in each:
                yield Node(self.cluster, self.lxc).use_of(each["bridge"], each.get("tag"))

    def _in_the_state(self, state: dict[str, Data], *, has_a_job: bool) -> Iterator[Problem]:
        lxc, at, shown = self.lxc, self.at, self.workspace.shown
        known = tofu.containers(state)
        own = known.get(self.host.name)
        if own and own["node_name"] == self.node != lxc.node:
            yield problem("node", f"the container is on {self.node}. Migrate it in Proxmox first. {tofu.NEVER_DELETES}")
            return
        if not own and (old := next((name for name, each in known.items() if each["vm_id"] == lxc.vmid), None)):
            line = shown("state", "mv", tofu.Addresses(old).module, at.module)
            yield problem("vmid", f"is that of {old} in OpenTofu's state. If you renamed the host, run:\n    {line}")
            return
        has_moved = bool(own and own["node_name"] != self.node)
        has_rules = bool(lxc.ssh_from and self.cluster.get(f"{self.path}/firewall/rules"))
        there = {at.container: f"{self.node}/{lxc.vmid}"}
        there |= {at.rules: f"container/{self.node}/{lxc.vmid}"} if has_rules else {}
        there |= {at.job: f"hermes-{lxc.vmid}"} if has_a_job and lxc.backup_storage else {}
        lines = [shown("state", "rm", at.module)] if has_moved else []
        lines += [
            shown("import", address, name) for address, name in there.items() if has_moved or address not in state
        ]
        if not lines:
            return
        if self.node != lxc.node:
            key, what = "node", f"container {lxc.vmid} is on {self.node}. Set that. Then"
        elif has_moved:
            key, what = "node", f"container {lxc.vmid} has moved to {self.node}. To have OpenTofu follow,"
        elif own:
            key, what = "vmid", "has firewall rules or a backup job that OpenTofu's state lacks. To replace them,"
        else:
            key, what = "vmid", "exists under this name, but is not in OpenTofu's state. To adopt it,"
        yield problem(key, "\n    ".join([f"{what} run:", *lines]))

    def _settings(self) -> Iterator[Problem]:
        """Check the settings that the module ignores, or would take away."""
        vmid, features = self.lxc.vmid, self.config.get("features", "")
        if not int(self.config.get("unprivileged", 0)):
            yield problem("vmid", "is a privileged container. Back it up in Proxmox, and restore it as unprivileged.")
        has_docker = bool(self.host.declaration and self.host.declaration.sandbox)
        needed = ("nesting", "keyctl") if has_docker else ("nesting",)
        if lacking := [name for name in needed if f"{name}=1" not in features]:
            kept = [each for each in features.split(",") if each and each.partition("=")[0] not in lacking]
            wanted = ",".join([*kept, *(f"{name}=1" for name in lacking)])
            line = f"On {self.node}, run: pct set {vmid} --features {shlex.quote(wanted)} && pct reboot {vmid}"
            if "keyctl" in lacking:
                yield Problem(("hermes_sandbox",), f"Docker needs keyctl, which no token may set. {line}")
            else:
                yield problem("vmid", f"lacks nesting, which systemd's sandboxes need. {line}", is_warning=True)
        if not self.lxc.tags and self.config.get("tags", "").strip():  # the provider would plan no change
            line = f"Declare those, or run on {self.node}: pct set {vmid} --delete tags"
            yield problem("tags", f"is empty, but OpenTofu cannot remove a container's last tags. {line}")
        if self.lxc.cores == 1 and "cores" not in self.config:  # the provider reads no limit as one core
            line = f"On {self.node}, run: pct set {vmid} --cores 1"
            yield problem("cores", f"is 1, but the container has no limit, and OpenTofu cannot set this one. {line}")
        if "link_down=1" in self.config.get("net0", ""):
            yield problem("bridge", "the container's interface is disconnected in Proxmox.", is_warning=True)
        if why := snapshots.why_impossible(self.config):
            yield problem("vmid", why, is_warning=True)
