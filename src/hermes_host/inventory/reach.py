"""How a host is reached, by the inventory's ordinary ansible_* variables: over SSH, or through its node."""

import re
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from hermes_host.inventory.host import SSH_CONNECTIONS, Host
from hermes_host.inventory.variables import Unresolved
from hermesctl.base import process
from hermesctl.base.errors import BadInput, Failure
from hermesctl.base.files import Data
from hermesctl.contract import layout

Leased = Callable[[Host], str | None]  # looks up the address that DHCP gave a container

PCT = "hermes_host.agent.pct"
UNATTENDED = ("-oBatchMode=yes", "-oConnectTimeout=10")
# ssh takes the first value that it is given, so this goes before any option of the user's.
NEW_KEYS_ONLY = "-oStrictHostKeyChecking=accept-new"
CHECKS_KEYS = "converge_checks_host_keys"  # a variable that has the playbook put NEW_KEYS_ONLY first

# pct passes on the node's environment, with a PATH that lacks /usr/local.
_GUEST_ENVIRONMENT = ("PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "LANG=C.UTF-8")


def pct_command(vmid: int, node_user: str | None, command: Sequence[str]) -> str:
    sudo = [] if node_user == "root" else ["sudo", "-n"]
    return shlex.join([*sudo, "/usr/sbin/pct", "exec", str(vmid), "--", "/usr/bin/env", *_GUEST_ENVIRONMENT, *command])


def through_node(host: Host) -> bool:
    return bool(_variable(host, "connection") == PCT)


def implied_variables(host: Host, leased: Leased, *, has_address: bool) -> Data:
    """What follows from `lxc:`, so that the inventory need not repeat it."""
    if host.lxc is None:
        return {}
    if through_node(host):
        return {"proxmox_vmid": host.lxc.vmid} | ({} if has_address else {"ansible_host": host.lxc.node})
    if has_address:
        return {}
    if host.lxc.address:
        return {"ansible_host": host.lxc.address}
    return {"ansible_host": address} if (address := leased(host)) else {}


def changed_key(ssh_said: str) -> str | None:
    """Our words for it, if ssh refused a host because its key has changed."""
    if "HOST IDENTIFICATION HAS CHANGED" not in ssh_said:
        return None
    known_hosts = re.search(r"Offending \S+ key in (.+):\d+", ssh_said)
    name = re.search(r"Host key for (\S+) has changed", ssh_said)
    forget = ["ssh-keygen", *(["-f", known_hosts[1]] if known_hosts else []), "-R", name[1] if name else "HOST"]
    return (
        "Its SSH host key has changed, so this may be another machine. Nothing was sent to it. "
        f"If you replaced the machine yourself, run:\n{shlex.join(forget)}"
    )


def identity(host: Host) -> tuple[Any, ...] | None:
    """Equal for two entries that lead to one machine."""
    with suppress(BadInput):
        if address := _variable(host, "host"):
            vmid = host.variables.value(("proxmox_vmid",))
            return address, _variable(host, "port") or 22, _variable(host, "common_args"), vmid
    return None


def ssh_command(host: Host, leased: Leased, words: Sequence[str], options: Sequence[str] = ()) -> list[str]:
    """Run `words` as root, or give a shell if there are none. A single word is a shell line."""
    if _variable(host, "connection") not in (*SSH_CONNECTIONS, PCT):
        raise Failure(f"{host.name}: ansible_connection is neither ssh nor {PCT}, so ssh cannot reach it.")
    address = _variable(host, "host")
    implied = implied_variables(host, leased, has_address=bool(address))
    user = _variable(host, "user") or "root"
    command = [_variable(host, "executable") or "ssh", *options, "-l", user]
    for flag, name in (("-p", "port"), ("-i", "private_key_file")):
        if value := _variable(host, name):
            command += [flag, str(value)]
    for name in ("common_args", "extra_args"):
        command += shlex.split(_variable(host, name) or "")
    command += ["--", str(address or implied.get("ansible_host", host.name))]
    if "\nstricthostkeychecking false\n" in process.attempt(["ssh", "-G", *command[1:]], cwd=".").stdout:
        command.insert(1, NEW_KEYS_ONLY)

    remote = ["/bin/sh", "-c", words[0]] if len(words) == 1 else list(words)
    if through_node(host):
        vmid = implied.get("proxmox_vmid") or host.variables.value(("proxmox_vmid",))
        if not vmid:
            raise BadInput(f"{host.name}: {PCT} needs an lxc block, or proxmox_vmid.")
        return [*command, pct_command(vmid, user, remote or ["/bin/bash", "--login"])]
    sudo = [] if user in ("root", layout.USER) else ["sudo"]
    return [*command, shlex.join([*sudo, *remote])] if remote else command


def _variable(host: Host, name: str) -> Any:
    for spelling in (f"ansible_ssh_{name}", f"ansible_{name}")[: 1 if name == "executable" else 2]:
        try:
            if value := host.variables.value((spelling,)):
                return value
        except Unresolved as unresolved:
            raise BadInput(f"{host.variables.place((spelling,))}: {spelling}: {unresolved.advice}") from None
    return None
