"""Check a node's pve_grant, and give the files that it stands for."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from hermes_host.declaration.problems import Key
from hermes_host.inventory.variables import Unresolved, Variables
from hermes_host.proxmox import grant
from hermesctl.base.errors import BadInput


class ActionModule(ActionBase):  # type: ignore[misc]
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        given = task_vars or {}
        variables, names = Variables(given, self._templar, self._loader), given["groups"].get("hermes_hosts", ())
        agents = [grant.Agent.of(name, partial(_value, given["hostvars"][name])) for name in names]
        node = [variables.value_if_known((name,)) for name in ("inventory_hostname", "ansible_host")]
        try:
            written = variables.value(("pve_grant",))
            return {"changed": False, **grant.compiled(written, agents, node=node, **self._task.args)}
        except Unresolved as unresolved:
            return {"failed": True, "msg": f"pve_grant: {unresolved.advice}"}
        except BadInput as error:
            return {"failed": True, "msg": str(error)}


def _value(variables: Any, key: Key) -> Any:
    """Return a value among another host's variables, or None if it is not there or is out of reach."""
    with suppress(AnsibleError):
        for step in key:
            variables = variables.get(step) if isinstance(variables, Mapping) else None
        return variables
    return None
