"""How a host is reached, by the inventory's ordinary ansible_* variables: over SSH, or through its node."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from hermes_host.inventory import host_keys
from hermes_host.inventory.host import SSH_CONNECTIONS, Host
from hermes_host.inventory.host_keys import SshTarget
from hermes_host.inventory.variables import Unresolved
from hermesctl.base.errors import BadInput, Failure
from hermesctl.base.files import Data
from hermesctl.contract import layout

Leased = Callable[[Host], str | None]  # looks up the address that DHCP gave a container

PCT = "hermes_host.agent.pct"
UNATTENDED = ("-oBatchMode=yes",)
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
    """Return what follows from `lxc:`, so that the inventory need not repeat it."""
    if host.lxc is None:
        return {}
    if through_node(host):
        return {"proxmox_vmid": host.lxc.vmid} | ({} if has_address else {"ansible_host": host.lxc.node})
    if has_address:
        return {}
    address = host.lxc.address or leased(host)
    return {"ansible_host": address} if address else {}


def implied_now(host: Host, leased: Leased) -> Data:
    """Return the implied variables, outside a playbook."""
    return implied_variables(host, leased, has_address=bool(_variable(host, "host")))


def identity(host: Host) -> tuple[Any, ...] | None:
    """Return a value that is equal for two entries that lead to one machine."""
    with suppress(BadInput):
        if address := _variable(host, "host"):
            vmid = host.variables.value(("proxmox_vmid",))
            return address, _variable(host, "port") or 22, _variable(host, "args"), _variable(host, "common_args"), vmid
    return None


def ssh_target(host: Host, implied: Data) -> SshTarget:
    """Ask Ansible's ssh plugin for its command line, so that ansible.cfg and each variable count as in a playbook."""
    from ansible import constants
    from ansible.errors import AnsibleError
    from ansible.playbook.play_context import PlayContext
    from ansible.plugins.loader import connection_loader

    plugin = connection_loader.get("ssh", PlayContext())
    names = set(constants.config.get_plugin_vars("connection", plugin._load_name)) & set(host.variables.names())
    given = {name: _value(host, name) for name in names if not re.search("pass|private_key$", name)}
    try:
        plugin.set_options(task_keys={"remote_user": "root"}, var_options=given | implied)  # root, as in site.yml
        # With no password of its own, Ansible would forbid ssh to ask for one.
        for option, value in (("password", "unused"), ("password_mechanism", "disable"), ("private_key", None)):
            plugin.set_option(option, value)
        program, *arguments = map(os.fsdecode, plugin._build_command(plugin.get_option("ssh_executable"), "ssh"))
    except (AnsibleError, ValueError) as error:
        raise BadInput(f"{host.name}: its settings for SSH cannot be used: {str(error).splitlines()[0]}") from None
    return SshTarget(program, arguments, str(plugin.get_option("host") or host.name), plugin.get_option("remote_user"))


def ssh_command(host: Host, leased: Leased, words: Sequence[str], options: Sequence[str] = ()) -> list[str]:
    """Return the command that runs `words` as root, or a shell if there are none. A single word is a shell line."""
    if _variable(host, "connection") not in (*SSH_CONNECTIONS, PCT):
        raise Failure(f"{host.name}: ansible_connection is neither ssh nor {PCT}, so ssh cannot reach it.")
    implied = implied_now(host, leased)
    target = ssh_target(host, implied)
    # A connection that Ansible keeps open is used. None is left open by us, as it would hold our pipes.
    options, user = [*options, *host_keys.alias_option(host, target), "-oControlMaster=no"], target.user
    if host_keys.settings(target.command(options)).get("stricthostkeychecking") == "false":
        options.insert(0, NEW_KEYS_ONLY)
    command = target.command(options)

    remote = ["/bin/sh", "-c", words[0]] if len(words) == 1 else list(words)
    if through_node(host):
        vmid = implied.get("proxmox_vmid") or host.variables.value(("proxmox_vmid",))
        if not vmid:
            raise BadInput(f"{host.name}: {PCT} needs an lxc block, or proxmox_vmid.")
        return [*command, pct_command(vmid, user, remote or ["/bin/bash", "--login"])]
    sudo = [] if user in ("root", layout.USER) else ["sudo"]
    return [*command, shlex.join([*sudo, *remote])] if remote else command


def _variable(host: Host, name: str) -> Any:
    return _value(host, f"ansible_ssh_{name}") or _value(host, f"ansible_{name}")


def _value(host: Host, name: str) -> Any:
    try:
        return host.variables.value((name,))
    except Unresolved as unresolved:
        raise BadInput(f"{host.variables.place((name,))}: {name}: {unresolved.advice}") from None
