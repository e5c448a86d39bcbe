"""What a container needs of its node. Proxmox lists only what the token has rights on, so much is asked otherwise."""

import re
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_address

from hermes_host.declaration import pins
from hermes_host.declaration.lxc import Lxc
from hermes_host.declaration.problems import Problem, suggest
from hermes_host.proxmox import privileges
from hermes_host.proxmox.cluster import Cluster, Forbidden, Refused
from hermes_host.proxmox.privileges import Need
from hermesctl.base.versions import numbers

Found = Iterator[Problem | Need]

_INSTALLERS_STORAGES = ("local-lvm", "local-zfs", "local-btrfs", "local")
_KNOWS_DEBIAN_13 = {5: (5, 3, 1), 6: (6, 0, 10)}  # pve-container, on Proxmox VE 8 and 9
_LAST_SEEN_TOO_OLD = {8: (8, 4, 12), 9: (9, 0, 6)}  # Proxmox VE itself, whose version any token may read
_UPDATE = (
    "too old for Debian 13. Without a subscription, first add the repository No-Subscription under Updates, "
    "Repositories. Then run on the node: apt update && apt full-upgrade"
)
_TAILSCALE_DNS = "100.100.100.100"


def problem(key: str, message: str, *, is_warning: bool = False) -> Problem:
    return Problem(("lxc", key), message, is_warning)


class Node:
    """Each check gives its problems, and the grants that will be needed once its advice is followed."""

    def __init__(self, cluster: Cluster, lxc: Lxc) -> None:
        self.cluster, self.lxc, self.path = cluster, lxc, f"nodes/{lxc.node}"

    def storage(self, key: str, name: str, content: str, *roles: str) -> Found:
        visible = {each["storage"]: each for each in self.cluster.get(f"{self.path}/storage", content=content)}
        if not (visible[name].get("active") if name in visible else self._has_storage(name, content)):
            others = [other for other, each in visible.items() if each.get("active")]
            others += [
                each for each in _INSTALLERS_STORAGES if each not in visible and self._has_storage(each, content)
            ]
            advice = suggest(name, others) if others else f"To list them, run there: pvesm status --content {content}"
            advice = f"Set {key}: {others[0]}" if len(others) == 1 else advice
            yield problem(key, f"{self.lxc.node} has no active storage {name} for {content}. {advice}")
            if len(others) != 1:
                return
            name = others[0]
        yield from (Need(f"/storage/{name}", role) for role in roles)

    def bridge(self) -> Found:
        name = self.lxc.bridge
        yield (need := self.use_of(name, self.lxc.vlan))
        bridges = [each["iface"] for each in self.cluster.get(f"{self.path}/network", type="any_bridge")]
        if name not in bridges and not privileges.lacking(self.cluster, need):
            advice = suggest(name, bridges) if bridges else "If it is a new VNet, apply the SDN's changes."
            yield problem("bridge", f"{self.lxc.node} has no bridge {name}. {advice}")

    def use_of(self, bridge: str, vlan: int | str | None) -> Need:
        """Return the grant that an interface on this bridge needs."""
        return Need(f"/sdn/zones/{self._zone_of(bridge)}/{bridge}{f'/{vlan}' if vlan else ''}", "HermesBridge")

    def own_template(self, volume: str) -> Found:
        storage, _, name = volume.partition(":vztmpl/")
        yield Need(f"/storage/{storage}", "HermesDisk")
        if self.has_template(volume) is False:
            yield problem("template", f"is not on {self.lxc.node}. Run there: pveam download {storage} {name}")

    def has_template(self, volume: str) -> bool | None:
        """Return whether the node has this template, or None if the token may not look."""
        try:
            volumes = self.cluster.get(f"{self.path}/storage/{volume.partition(':')[0]}/content", content="vztmpl")
        except Forbidden:
            return None
        return volume in [each["volid"] for each in volumes]

    def download(self) -> Found:
        url = self.lxc.template_url
        yield from self.storage("template_storage", self.lxc.template_storage, "vztmpl", "HermesDisk", "HermesTemplate")
        yield Need(f"/{self.path}", "HermesDownload")
        try:
            self.cluster.get(f"{self.path}/query-url-metadata", url=url)
        except Forbidden:
            if url == pins.TEMPLATE_URL and (advice := self._newer_template()):
                message = f"is no longer in Proxmox's list, and may be gone. {advice}"
                yield problem("template_url", message, is_warning=True)
        except Refused as refusal:
            advice = self._newer_template() or "Check the node's network. Then run `pveam update` there, and try again."
            yield problem("template_url", f"cannot be fetched by {self.lxc.node}. {refusal}\n{advice}")

    def age(self, version: str) -> Found:
        """Check that the node, which runs this version of Proxmox VE, is new enough for Debian 13."""
        yield Need(f"/{self.path}", "HermesAudit", "The checks of the node's version and name servers were skipped.")
        try:
            packages = self.cluster.get(f"{self.path}/apt/versions")
        except Forbidden:
            if numbers(version) <= _LAST_SEEN_TOO_OLD.get(numbers(version)[0], ()):
                yield problem("node", f"Proxmox VE {version} is most likely {_UPDATE}", is_warning=True)
            return
        for package in packages:
            installed = numbers(package.get("OldVersion", "")) if package.get("Package") == "pve-container" else ()
            if installed and installed < _KNOWS_DEBIAN_13.get(installed[0], ()):
                yield problem("node", f"its pve-container is {_UPDATE}")

    def name_servers(self) -> Found:
        with suppress(Forbidden, ValueError):  # `age` says that it was skipped
            first = self.cluster.get(f"{self.path}/dns").get("dns1", "")
            if not self.lxc.dns and (first == _TAILSCALE_DNS or ip_address(first).is_loopback):
                message = f"is not set, so the guest would copy {first}, which only the node can reach. Name another."
                yield problem("dns", message, is_warning=True)

    def _has_storage(self, name: str, content: str) -> bool:
        # Proxmox looks for the storage before it looks at the token's rights.
        return not self.cluster.refuses(f"{self.path}/storage", storage=name, content=content)

    def _zone_of(self, bridge: str) -> str:
        # The refusal to show a VNet names the path on which it is granted.
        try:
            if not re.fullmatch(r"vmbr\d+", bridge):
                return str(self.cluster.get(f"cluster/sdn/vnets/{bridge}")["zone"])
        except Refused as refusal:
            if found := re.search(r"/sdn/zones/([\w-]+)/", str(refusal)):
                return found[1]
        return "localnetwork"

    def _newer_template(self) -> str | None:
        def version(url: str) -> tuple[int, ...]:
            return numbers(url.rpartition("/")[2])

        offered = [
            each
            for each in self.cluster.get(f"{self.path}/aplinfo")
            if (each.get("package"), each.get("architecture")) == ("debian-13-standard", "amd64")
            and version(each["location"]) > version(self.lxc.template_url)
        ]
        if not offered:
            return None
        newest = max(offered, key=lambda each: version(each["location"]))
        return f"Set in lxc:\n    template_url: {newest['location']}\n    template_sha512: {newest['sha512sum']}"
