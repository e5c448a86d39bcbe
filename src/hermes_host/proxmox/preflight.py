"""Ask the cluster before OpenTofu does. Its own errors come one at a time, and half-way through an apply."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace

from hermes_host.declaration.lxc import Lxc
from hermes_host.declaration.problems import Problem, suggest
from hermes_host.inventory import reach
from hermes_host.inventory.host import Host
from hermes_host.proxmox import privileges
from hermes_host.proxmox.cluster import Cluster, Refused
from hermes_host.proxmox.tofu import Workspace, container_address

_KNOWS_DEBIAN_13 = {5: (5, 3, 1), 6: (6, 0, 10)}  # pve-container, on Proxmox VE 8 and 9


def check(cluster: Cluster, hosts: list[Host], workspace: Workspace, managed: Collection[str]) -> list[Problem]:
    version = cluster.get("version")["version"]
    problems = (
        [] if _numbers(version) >= (8,) else [Problem((), f"Proxmox VE {version} is too old. Upgrade to 8 or 9.")]
    )
    for host in hosts:
        if host.lxc:
            found = _Check(cluster, host, host.lxc, workspace, is_new=container_address(host.name) not in managed).all()
            problems += [replace(each, place=host.variables.place(each.key)) if each.key else each for each in found]
    return list(dict.fromkeys(problems))


class _Check:
    def __init__(self, cluster: Cluster, host: Host, lxc: Lxc, workspace: Workspace, *, is_new: bool) -> None:
        self.cluster, self.host, self.lxc, self.workspace, self.is_new = cluster, host, lxc, workspace, is_new
        self.unmet = privileges.missing(cluster, lxc, is_new=is_new)

    def all(self) -> Iterator[Problem]:
        yield from (Problem((), message) for message in self.unmet.values())
        yield from self._vmid()
        yield from self._way_in()
        nodes = {node["node"]: node["status"] for node in self.cluster.get("nodes")}
        if self.lxc.node not in nodes:
            yield _problem("node", f"is not in the cluster. {suggest(self.lxc.node, nodes)}")
        elif nodes[self.lxc.node] != "online":
            yield _problem("node", f"{self.lxc.node} is offline. Bring it back, then run again.")
        else:
            for check in (self._storages, self._bridge, self._template, self._container_tools, self._keyctl):
                try:
                    yield from check()
                except Refused as refusal:
                    yield Problem((), str(refusal))

    def _vmid(self) -> Iterator[Problem]:
        lxc, guest = self.lxc, self.cluster.guests().get(self.lxc.vmid)
        if not self.is_new:
            if guest and guest["node"] != lxc.node:
                yield _problem("node", f"container {lxc.vmid} is on {guest['node']}. See docs/proxmox.md on moving it.")
        elif guest and (guest["type"], guest.get("name")) == ("lxc", self.host.name):
            command = self.workspace.shown("import", container_address(self.host.name), f"{guest['node']}/{lxc.vmid}")
            yield _problem(
                "vmid", f"exists under this name, but is not in OpenTofu's state. To adopt it, run: {command}"
            )
        else:
            try:
                self.cluster.get("cluster/nextid", vmid=lxc.vmid)  # also knows the guests that the token cannot see
            except Refused:
                free = self.cluster.get("cluster/nextid")
                yield _problem("vmid", f"is taken; {free} is free. If you renamed the host, see docs/proxmox.md.")

    def _way_in(self) -> Iterator[Problem]:
        if reach.through_node(self.host):
            return
        other_way = f"or set ansible_connection: {reach.PCT}."
        if self.is_new and not self.lxc.ssh_keys:
            yield _problem("ssh_keys", f"is empty, so the new container would let nobody in. Add your key, {other_way}")
        if self.lxc.firewall and not self.lxc.ssh_from:
            yield _problem("ssh_from", f"is empty, so the firewall would keep you out. Add your address, {other_way}")

    def _storages(self) -> Iterator[Problem]:
        lxc = self.lxc
        wanted = [("storage", lxc.storage, "rootdir"), ("backup_storage", lxc.backup_storage, "backup")]
        if self.is_new and not lxc.template:
            wanted.append(("template_storage", lxc.template_storage, "vztmpl"))
        storages = [each for each in self.cluster.get(f"nodes/{lxc.node}/storage") if each.get("active")]
        for key, name, content in wanted:
            fitting = [each["storage"] for each in storages if content in each["content"].split(",")]
            if name and name not in fitting and self._may_see(f"/storage/{name}"):
                yield _problem(key, f"{lxc.node} has no active storage {name} for {content}. {suggest(name, fitting)}")

    def _bridge(self) -> Iterator[Problem]:
        lxc = self.lxc
        bridges = [each["iface"] for each in self.cluster.get(f"nodes/{lxc.node}/network", type="any_bridge")]
        if lxc.bridge not in bridges and self._may_see(f"/sdn/zones/localnetwork/{lxc.bridge}"):
            yield _problem("bridge", f"{lxc.node} has no bridge {lxc.bridge}. {suggest(lxc.bridge, bridges)}")

    def _template(self) -> Iterator[Problem]:
        storage, _, name = (self.lxc.template or "").partition(":vztmpl/")
        if self.is_new and name and self._may_see(f"/storage/{storage}"):
            volumes = self.cluster.get(f"nodes/{self.lxc.node}/storage/{storage}/content", content="vztmpl")
            if self.lxc.template not in [volume["volid"] for volume in volumes]:
                yield _problem("template", f"is not on {self.lxc.node}. Run there: pveam download {storage} {name}")

    def _container_tools(self) -> Iterator[Problem]:
        with suppress(Refused):  # it takes Sys.Audit, which is not worth asking for
            for package in self.cluster.get(f"nodes/{self.lxc.node}/apt/versions") if self.is_new else ():
                version = _numbers(package.get("OldVersion", "")) if package.get("Package") == "pve-container" else ()
                if version and version < _KNOWS_DEBIAN_13.get(version[0], ()):
                    yield _problem("node", "its pve-container is too old for Debian 13. Run there: apt full-upgrade")

    def _keyctl(self) -> Iterator[Problem]:
        lxc = self.lxc
        if self.host.declaration and self.host.declaration.sandbox:
            exists = not self.is_new and lxc.vmid in self.cluster.guests()
            features = self.cluster.get(f"nodes/{lxc.node}/lxc/{lxc.vmid}/config").get("features", "") if exists else ""
            if "keyctl=1" not in features:
                command = f"pct set {lxc.vmid} --features nesting=1,keyctl=1 && pct reboot {lxc.vmid}"
                message = (
                    f"Docker needs keyctl, which no token may set. On {lxc.node}, once the container exists: {command}"
                )
                yield Problem(("hermes_sandbox",), message, is_warning=not exists)

    def _may_see(self, path: str) -> bool:
        """Lists leave out what the token has no rights on."""
        return all(need.path != path for need in self.unmet)


def _problem(key: str, message: str) -> Problem:
    return Problem(("lxc", key), message)


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))
