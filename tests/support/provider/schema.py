"""The attributes and blocks that our module sets or ignores. A test compares them with the real provider's."""

from dataclasses import dataclass

TEXTS, MAP = ["list", "string"], ["map", "string"]


@dataclass
class Attribute:
    type: object
    default: object = None
    required: bool = False
    computed: bool = False
    replaces: bool = False


@dataclass
class Block:
    fields: dict
    replaces: bool = False  # when one comes or goes


def text(default=None, **more):
    return Attribute("string", default, **more)


def number(default=None, **more):
    return Attribute("number", default, **more)


def flag(default, **more):
    return Attribute("bool", default, **more)


_ID, _KEY = text(computed=True), text(required=True, replaces=True)
_ADDRESS = Block({"address": text(""), "gateway": text("")})

CONTAINER = {
    "id": _ID,
    "ipv4": Attribute(MAP, computed=True),
    "node_name": _KEY,
    "vm_id": number(computed=True, replaces=True),
    "description": text(""),
    "tags": Attribute(TEXTS),
    "unprivileged": flag(False, replaces=True),
    "protection": flag(False),
    "start_on_boot": flag(True),
    "pool_id": text("", replaces=True),
    "hook_script_file_id": text(""),
    "environment_variables": Attribute(MAP),
    "operating_system": Block({"template_file_id": _KEY, "type": text("unmanaged")}, replaces=True),
    "features": Block({"nesting": flag(False)}),
    "cpu": Block({"cores": number(1)}),
    "memory": Block({"dedicated": number(512), "swap": number(0)}),
    "disk": Block({"datastore_id": text("local", replaces=True), "size": number(4)}),
    "network_interface": Block(
        {
            "name": text(required=True),
            "bridge": text("vmbr0"),
            "vlan_id": number(0),
            "mac_address": text(computed=True),
            "firewall": flag(False),
        }
    ),
    "initialization": Block(
        {
            "hostname": text(""),
            "ip_config": Block({"ipv4": _ADDRESS, "ipv6": _ADDRESS}),
            "dns": Block({"servers": Attribute(TEXTS), "domain": text("")}),
            "user_account": Block({"keys": Attribute(TEXTS, replaces=True)}, replaces=True),
        }
    ),
    "startup": Block({"order": number(-1)}),
    "console": Block({"enabled": flag(True)}),
    "mount_point": Block({"volume": _KEY, "path": text(required=True)}, replaces=True),
    "device_passthrough": Block({"path": text(required=True)}),
    "idmap": Block(
        {"type": text(required=True), **dict.fromkeys(("container_id", "host_id", "size"), number(required=True))}
    ),
}
DOWNLOAD = {
    "id": _ID,
    **dict.fromkeys(("node_name", "datastore_id", "content_type", "url"), _KEY),
    **dict.fromkeys(("checksum", "checksum_algorithm"), text(replaces=True)),
    "file_name": text(computed=True, replaces=True),
    "overwrite": flag(True, computed=True),
}
OPTIONS = {
    "id": _ID,
    "node_name": text(required=True),
    "container_id": number(),
    **dict.fromkeys(("enabled", "dhcp", "ndp"), flag(False)),
    "radv": flag(True),
    "input_policy": text("DROP"),
    "output_policy": text("ACCEPT"),
}
RULES = {
    "id": _ID,
    "node_name": text(),
    "container_id": number(),
    "rule": Block({"type": text(), "action": text(), **dict.fromkeys(("macro", "source", "proto", "dport"), text(""))}),
}
JOB = {
    "id": _KEY,
    "vmid": Attribute(TEXTS),
    **dict.fromkeys(("storage", "schedule"), text(required=True)),
    **dict.fromkeys(("mode", "compress"), text(computed=True)),
    "prune_backups": Attribute(MAP, computed=True),
}

RESOURCES = {
    "proxmox_virtual_environment_container": CONTAINER,
    "proxmox_download_file": DOWNLOAD,
    "proxmox_virtual_environment_firewall_options": OPTIONS,
    "proxmox_virtual_environment_firewall_rules": RULES,
    "proxmox_backup_job": JOB,
}
