"""Compile the host's declaration, and hand one part of it to hermesctl on the host."""

import base64
import json
import zlib
from typing import Any

from ansible.plugins.action import ActionBase

from hermes_host import bundle, host
from hermes_host.inventory import Variables
from hermesctl.errors import BadInput


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        assert task_vars is not None
        step = self._task.args["step"]
        variables = Variables(task_vars, self._templar, self._loader)
        # A lookup may be slow or ask for a touch of a key, so secrets are read only where they are needed.
        needs_secrets = step in ("declaration", "config")
        loaded = host.load(task_vars["inventory_hostname"], variables, "required" if needs_secrets else "unread")
        try:
            host.require_valid(host.check_files(variables) if step == "declaration" else [])
            host.require_valid(loaded.problems)
        except BadInput as error:
            return {"failed": True, "msg": str(error)}
        if step == "declaration":
            return {"changed": False, "warnings": [str(problem) for problem in loaded.problems]}

        request = {"step": step, "desired": loaded.desired[step], "secrets": loaded.secrets}
        result: dict[str, Any] = self._execute_module(
            module_name="hermes_host.agent.converge",
            module_args={
                "step": step,
                "request": _packed(json.dumps(request).encode()),
                "program": _packed(bundle.program()),
            },
            task_vars=task_vars,
        )
        return result


def _packed(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, 1)).decode()
