"""A plan in a few lines."""

from collections.abc import Iterator
from typing import Any

from hermes_host.proxmox.tofu import CONTAINER, NEVER_DELETES, Addresses, host_of
from hermesctl.base import tree
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data

_GUEST = "the container"
_REBOOTING = ("memory", "initialization", "network_interface", "console", "operating_system")
_ONLY_IN_THE_STATE = ("timeout_", "vm_id")  # an import leaves these empty. Filling them in does nothing to the guest
_THINGS = {
    CONTAINER: _GUEST,
    "proxmox_download_file": "the template file",
    "proxmox_backup_job": "the backup job",
    "proxmox_virtual_environment_firewall_options": "the firewall's options",
    "proxmox_virtual_environment_firewall_rules": "the firewall's rules",
}


def of(changes: list[Data]) -> list[Data]:
    """Return each change's host, action, what, details and reboots. Refuse a plan that deletes a container."""
    entries, by_address = [], {each["address"]: each["change"] for each in changes}
    for resource in changes:
        change, is_container = resource["change"], resource["type"] == CONTAINER
        if is_container and "delete" in change["actions"]:
            raise Failure(f"Refused: the plan deletes {resource['address']}. {NEVER_DELETES}")
        action = "replace" if len(change["actions"]) > 1 else change["actions"][0]
        differences = list(_differences(change["before"], change["after"])) if action == "update" else []
        if is_container and differences:
            differences = [each for each in differences if not each[0][0].startswith(_ONLY_IN_THE_STATE)]
            action = action if differences else "no-op"
        if is_container and change["before"] and (disk := by_address.get(Addresses(host_of(resource["address"])).disk)):
            old, new = change["before"]["disk"][0]["size"], disk["after"]["triggers_replace"]["size"]
            if old < new and "create" in disk["actions"]:
                action, differences = "update", [*differences, (("disk", "size"), old, new)]
        if action in ("no-op", "read") or resource["type"] == "terraform_data":  # which is only our bookkeeping
            continue
        details = [f"{tree.dotted(path)} {old} -> {new}" for path, old, new in differences]
        if is_container and action == "create":
            new = change["after"]
            sizes = f"{new['cpu'][0]['cores']} cores, {new['memory'][0]['dedicated']} MiB, {new['disk'][0]['size']} GiB"
            details = [f"{new['vm_id']} on {new['node_name']}", sizes]
        entries.append(
            {
                "host": host_of(resource["address"]),
                "action": action,
                "what": _THINGS.get(resource["type"], resource["type"]),
                "details": details,
                "reboots": is_container and any(path[0] in _REBOOTING for path, _, _ in differences),
            }
        )
    return entries


def to_be_created(entries: list[Data]) -> set[str]:
    """Return the hosts whose container is to be created."""
    return {each["host"] for each in entries if (each["action"], each["what"]) == ("create", _GUEST)}


def rewired(entries: list[Data]) -> set[str]:
    """Return the hosts whose interfaces the provider is to write again."""
    network = ("network_interface", "initialization.ip_config")
    return {each["host"] for each in entries if any(detail.startswith(network) for detail in each["details"])}


def as_text(entries: list[Data]) -> str:
    lines = [
        f"{entry['host']}: {entry['action']} {entry['what']}"
        + (f" ({', '.join(entry['details'])})" if entry["details"] else "")
        + (". This reboots the guest." if entry["reboots"] else "")
        for entry in entries
    ]
    return "\n".join(lines) or "The containers are as declared."


def _differences(old: Any, new: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    if path == ("rule",):
        old, new = ([_in_words(rule) for rule in rules or ()] for rules in (old, new))
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new) > 0 and isinstance(new[0], dict):
        for before, after in zip(old, new, strict=True):  # the provider's blocks are lists
            yield from _differences(before, after, path)
    elif isinstance(old, dict) and isinstance(new, dict):
        for key in new:  # a value that is not known yet is absent
            yield from _differences(old.get(key), new[key], (*path, key))
    elif old != new and (old or new):
        yield path, old, new


def _in_words(rule: Data) -> str:
    """Return a firewall rule on one line, as `in ACCEPT SSH source=192.0.2.7`."""
    said = {key: value for key, value in rule.items() if value and key not in ("pos", "enabled")}
    first = [said.pop(key) for key in ("type", "action", "macro") if key in said]
    line = " ".join([*first, *(f"{key}={value}" for key, value in said.items())])
    return f"{line} (off)" if rule.get("enabled") is False else line
