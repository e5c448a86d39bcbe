"""Check a node's pve_grant, and give the files that it stands for."""

from collections.abc import Iterator
from typing import Any

from ansible.plugins.action import ActionBase

from hermes_host.inventory.variables import Unresolved, Variables
from hermes_host.proxmox import grant
from hermesctl.base.errors import BadInput


class ActionModule(ActionBase):  # type: ignore[misc]
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        try:
            written = Variables(task_vars or {}, self._templar, self._loader).value(("pve_grant",))
            return {"changed": False, **grant.compiled(written, list(_agents(task_vars or {})), **self._task.args)}
        except Unresolved as unresolved:
            return {"failed": True, "msg": f"pve_grant: {unresolved.advice}"}
        except BadInput as error:
            return {"failed": True, "msg": str(error)}


def _agents(task_vars: dict[str, Any]) -> Iterator[int]:
    """Give the id of each agent's container, or 0 if the inventory has none."""
    for name in task_vars["groups"].get("hermes_hosts", ()):
        variables = task_vars["hostvars"][name]
        vmid = lxc.get("vmid") if isinstance(lxc := variables.get("lxc"), dict) else variables.get("proxmox_vmid")
        yield int(str(vmid)) if str(vmid).isdecimal() else 0
