"""The `lxc:` block. OpenTofu checks it too, by the same rules: `rules()` is written to a file in its module."""

import re
from dataclasses import asdict, dataclass
from ipaddress import IPv4Address, IPv4Interface
from typing import Annotated, Any, Literal, Self

from pydantic import GetCoreSchemaHandler, model_validator
from pydantic_core import CoreSchema, core_schema

from hermes_host.declaration import pins
from hermes_host.declaration.types import Section, setting
from hermesctl.base.files import Data


@dataclass(frozen=True)
class Rule:
    """A check that is plain data. Patterns keep to what both Python and OpenTofu understand."""

    kind: Literal["text", "number", "flag", "list"]
    advice: str
    pattern: str = "[1-9][0-9]*|0"
    least: int = 0
    most: int = 0

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_before_validator_function(self._check, handler(source))

    def _check(self, value: Any) -> Any:
        if self.kind == "list" and isinstance(value, str):
            value = [value]
        if not self._allows(value):
            raise ValueError(self.advice)
        return value

    def _allows(self, value: Any) -> bool:
        match self.kind:
            case "flag":
                return isinstance(value, bool)
            case "number":
                return bool(re.fullmatch(self.pattern, str(value))) and self.least <= int(value) <= self.most
        items = value if self.kind == "list" else [value]
        return isinstance(items, list) and all(
            isinstance(each, str) and re.fullmatch(self.pattern, each) for each in items
        )


def _number(least: int, most: int, unit: str = "a whole number") -> Rule:
    return Rule("number", f"must be {unit} from {least} to {most}, in plain digits.", least=least, most=most)


_OCTET = "(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_ADDRESS = rf"({_OCTET}\.){{3}}{_OCTET}"
_PREFIX = "/(3[0-2]|[12]?[0-9])"
_ID = "[A-Za-z][A-Za-z0-9_.-]*"
HOST_NAME = r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?"
SSH_KEY = r"(ssh|ecdsa|sk)-[a-z0-9@.-]+ [A-Za-z0-9+/]+=*( [^{}\x00-\x1f]*)?"

_NAME = Rule("text", "must be a name as Proxmox shows it.", _ID)
_FLAG = Rule("flag", "must be true or false.")
_IP = Rule("text", "must be dhcp, or an address with its prefix, such as 192.0.2.9/24.", f"dhcp|{_ADDRESS}{_PREFIX}")
_GATEWAY = Rule("text", "must be an IPv4 address without a prefix.", _ADDRESS)
_MAC = Rule("text", 'must be in quotes and capitals, such as "BC:24:11:00:00:01".', "([0-9A-F]{2}:){5}[0-9A-F]{2}")
_DNS = Rule("list", "must be a list of IP addresses.", f"{_ADDRESS}|[0-9a-f]*:[0-9a-f:]+")
_DOMAIN = Rule("text", "must be a domain in lower case.", HOST_NAME)
_TAGS = Rule("list", "must be a list of words in lower case.", "[a-z0-9_][a-z0-9_.+-]*")
_KEYS = Rule("list", "must be a list of public keys, each as in its .pub file.", SSH_KEY)
_VOLUME = Rule("text", "must be a volume, such as local:vztmpl/FILE.tar.zst.", f"{_ID}:vztmpl/[A-Za-z0-9_.+-]+")
_URL = Rule("text", "must be the URL of a tar archive.", r"https?://[A-Za-z0-9_.:/~+-]+\.tar\.(zst|xz|gz)")
_SHA512 = Rule("text", "must be 128 hexadecimal digits.", "[0-9a-f]{128}")
_NETWORKS = Rule("list", "must be a list of addresses or networks.", f"{_ADDRESS}({_PREFIX})?")
_SCHEDULE = Rule(
    "text",
    'must be a Proxmox schedule in quotes, such as "sun 03:00".',
    "[a-z0-9 ,.:*/~-]*[0-9*][a-z0-9 ,.:*/~-]*|daily|weekly|monthly|mon|tue|wed|thu|fri|sat|sun",
)


class Lxc(Section):
    """The Proxmox container. It is literal data, written on the host itself: no templates, and no group's vars."""

    node: Annotated[str, _NAME] = setting(example="corvus")
    """The node. It cannot be changed by an edit."""
    vmid: Annotated[int, _number(100, 999_999_999)] = setting(example=209)
    """The container's id."""
    ip: Annotated[str, _IP] = setting(example="192.0.2.9/24")
    """`dhcp`, or an IPv4 address with its prefix."""
    gateway: Annotated[str | None, _GATEWAY] = setting(None, example="192.0.2.1")
    """With a fixed address, the default is the first address of its network."""
    cores: Annotated[int, _number(1, 128)] = setting(2, example=4)
    """CPU cores."""
    memory: Annotated[int, _number(512, 4_194_304, "a number of MiB (8 GiB is 8192)")] = setting(4096, example=8192)
    """MiB."""
    swap: Annotated[int, _number(0, 4_194_304, "a number of MiB")] = setting(512, example=0)
    """MiB."""
    disk: Annotated[int, _number(4, 4000, "a number of GiB")] = setting(20, example=40)
    """GiB. It can grow while the container runs, and never shrink."""
    storage: Annotated[str, _NAME] = setting("local-lvm", example="local-zfs")
    """The storage for the disk. It cannot be changed by an edit."""
    bridge: Annotated[str, _NAME] = setting("vmbr0", example="vmbr1")
    """The network bridge."""
    vlan: Annotated[int | None, _number(1, 4094)] = setting(None, example=20)
    """A VLAN tag."""
    mac: Annotated[str | None, _MAC] = setting(None, example="BC:24:11:00:00:09")
    """A fixed MAC address, for a DHCP reservation."""
    dns: Annotated[list[str], _DNS] = setting([], example=["192.0.2.53"])
    """Name servers. The default is the node's."""
    search_domain: Annotated[str | None, _DOMAIN] = setting(None, example="lab.example")
    """The DNS search domain."""
    tags: Annotated[list[str], _TAGS] = setting(["hermes"], example=["hermes", "agents"])
    """Proxmox tags."""
    start_on_boot: Annotated[bool, _FLAG] = True
    """Start with the node."""
    start_order: Annotated[int | None, _number(0, 9999)] = setting(None, example=5)
    """Its place in the node's start order."""
    protection: Annotated[bool, _FLAG] = True
    """Proxmox refuses to delete it."""
    ssh_keys: Annotated[list[str], _KEYS] = setting([], example=["ssh-ed25519 AAAA me"])
    """Root's keys. A converge adds them, and removes those that you have taken off this list."""
    template: Annotated[str | None, _VOLUME] = setting(None, example="local:vztmpl/debian-13.tar.zst")
    """A Debian 13 template that is there already. Without it, one is downloaded."""
    template_url: Annotated[str, _URL] = setting(pins.TEMPLATE_URL, example="https://mirror.example/debian-13.tar.zst")
    """Where to download the template."""
    template_sha512: Annotated[str, _SHA512] = setting(pins.TEMPLATE_SHA512, example="0123456789abcdef" * 8)
    """The download's checksum."""
    template_storage: Annotated[str, _NAME] = setting("local", example="nas")
    """The storage for the download."""
    firewall: Annotated[bool, _FLAG] = False
    """Turn on the guest's firewall, which drops all that comes in. The datacenter's firewall must be on too."""
    ssh_from: Annotated[list[str], _NETWORKS] = setting([], example=["192.0.2.0/24"])
    """Addresses from which that firewall lets in SSH, the metrics and an API that listens for the network."""
    backup_storage: Annotated[str | None, _NAME] = setting(None, example="nas")
    """Add a backup job to this storage. Leave it out if a job of yours covers all guests."""
    backup_schedule: Annotated[str, _SCHEDULE] = setting("03:00", example="02:00")
    """When that job runs."""
    backup_keep: Annotated[int, _number(1, 999)] = setting(7, example=14)
    """How many backups it keeps."""

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.gateway and self.ip == "dhcp":
            raise ValueError("has a gateway, which comes from DHCP here. Remove it.")
        if self.ip != "dhcp":
            own = IPv4Interface(self.ip)
            gateway = IPv4Address(self.gateway or int(own.network.network_address) + 1)
            if own.ip in (gateway, own.network.network_address) or gateway not in own.network:
                raise ValueError("needs an ip and a gateway that are two hosts of one network. Check both.")
        if self.ssh_from and not self.firewall:
            raise ValueError("has ssh_from, which does nothing without `firewall: true`.")
        if any((source := IPv4Interface(each)).ip != source.network.network_address for each in self.ssh_from):
            raise ValueError("has an address with a prefix in ssh_from. Write 192.0.2.9, or 192.0.2.0/24.")
        return self

    @property
    def address(self) -> str | None:
        return None if self.ip == "dhcp" else str(IPv4Interface(self.ip).ip)


def rules() -> Data:
    return {
        name: asdict(field.metadata[0])
        | {"required": field.is_required(), "default": None if field.is_required() else field.default}
        for name, field in Lxc.model_fields.items()
    }
