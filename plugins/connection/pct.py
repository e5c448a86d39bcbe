"""Reach a container through its node: `ssh NODE sudo pct exec ID -- ...`, over one SSH login."""

import shlex
from pathlib import Path
from typing import Any

import yaml
from ansible.errors import AnsibleError
from ansible.plugins.connection import ssh

from hermes_host.inventory.connection import pct_command
from hermesctl.base import tree

DOCUMENTATION = """
name: pct
short_description: Reach a Proxmox container through its node
description: ansible_host and ansible_user are the node's. Every option of the ssh connection applies.
author: hermes-host
options:
  vmid:
    description: The container's id. site.yml takes it from the host's lxc block.
    type: int
    vars: [{name: proxmox_vmid}]
"""
# ansible-doc reads the text above. The plugin loader reads the variable, and needs the ssh options in it too.
globals().update(DOCUMENTATION=yaml.safe_dump(tree.merged(*map(yaml.safe_load, (ssh.DOCUMENTATION, DOCUMENTATION)))))

Result = tuple[int, bytes, bytes]


class Connection(ssh.Connection):  # type: ignore[misc]
    transport = "hermes_host.agent.pct"
    _is_logging_in = False

    def get_option(self, option: str, hostvars: Any = None) -> Any:
        # pct enters as root whoever logs in to the node. Told so, Ansible asks for no sudo, which the guest lacks.
        if option == "remote_user" and not self._is_logging_in:
            return "root"
        return False if option == "use_tty" else super().get_option(option, hostvars)

    def _build_command(self, *arguments: Any) -> Any:
        self._is_logging_in = True
        try:
            return super()._build_command(*arguments)
        finally:
            self._is_logging_in = False

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> Result:
        if not (vmid := self.get_option("vmid")):
            raise AnsibleError("The pct connection needs the variable proxmox_vmid.")
        on_node = pct_command(vmid, super().get_option("remote_user"), ["/bin/sh", "-c", cmd])
        result: Result = super().exec_command(on_node, in_data=in_data, sudoable=sudoable)
        return result

    def put_file(self, in_path: str, out_path: str) -> None:
        content = Path(in_path).read_bytes()
        self._transfer(f"{'cat' if content else ':'} > {shlex.quote(out_path)}", content)

    def fetch_file(self, in_path: str, out_path: str) -> None:
        Path(out_path).write_bytes(self._transfer(f"cat {shlex.quote(in_path)}", b""))

    def _transfer(self, command: str, content: bytes) -> bytes:
        """Not pct push or pull, which would need root's rights on the node's own files."""
        status, output, error = self.exec_command(command, content or None, sudoable=False)
        if status:
            raise AnsibleError(f"The transfer failed: {error.decode(errors='replace')}")
        return output
