"""Compile the host's declaration, and hand one part of it to hermesctl on the host."""

import base64
import json
import zlib
from typing import Any

from ansible.plugins.action import ActionBase

from hermes_host import bundle, host, reach
from hermes_host.inventory import Variables
from hermesctl.errors import Failure

_SO_FAR = "converge"  # the fact in which one step leaves word for the later ones


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        assert task_vars is not None
        step = self._task.args["step"]
        variables = Variables(task_vars, self._templar, self._loader)
        # A lookup may be slow or ask for a touch of a key, so secrets are read only where they are needed.
        needs_secrets = step in ("declaration", "access", "brain", "config")
        loaded = host.load(task_vars["inventory_hostname"], variables, "required" if needs_secrets else "unread")
        try:
            host.require_valid(host.check_files(variables) if step == "declaration" else [])
            host.require_valid(loaded.problems)
            if step == "declaration":
                return _first_result(loaded, task_vars)
        except Failure as error:
            return {"failed": True, "msg": str(error)}

        so_far = task_vars["ansible_facts"][_SO_FAR]
        notes = list(so_far["notes"])
        if step == "gateway" and "the release" in so_far["reloads"] and not self._task.check_mode:
            from hermes_host.proxmox import snapshots

            notes += snapshots.before_upgrade(loaded)
        desired = loaded.desired[step]
        request = {"step": step, "desired": desired, "secrets": loaded.secrets, "reloads": list(so_far["reloads"])}
        request["connection"] = loaded.connection
        result: dict[str, Any] = self._execute_module(
            module_name="hermes_host.agent.converge",
            module_args={
                "step": step,
                "request": _packed(json.dumps(request).encode()),
                "program": _packed(bundle.program()),
            },
            task_vars=task_vars,
        )
        notes += result.pop("notes", ())
        return result | {"ansible_facts": {_SO_FAR: {"notes": notes, "reloads": result.pop("reloads", [])}}}


def _first_result(loaded: host.Host, task_vars: dict[str, Any]) -> dict[str, Any]:
    written = task_vars["hostvars"][loaded.name]  # in task_vars, Ansible has filled in a default address
    return {
        "changed": False,
        "warnings": [str(problem) for problem in loaded.problems],
        "implied": reach.implied_variables(
            loaded, has_address="ansible_host" in written or "ansible_ssh_host" in written
        ),
        "ansible_facts": {_SO_FAR: {"notes": [], "reloads": []}},
    }


def _packed(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, 1)).decode()
