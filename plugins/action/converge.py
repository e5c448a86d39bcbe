"""Compile the host's declaration, and hand one part of it to hermesctl on the host."""

import base64
import json
import zlib
from typing import Any

from ansible.plugins.action import ActionBase

from hermes_host import bundle, host, reach
from hermes_host.inventory import Variables
from hermesctl.errors import Failure
from hermesctl.files import Data

_SO_FAR = "converge"  # the fact in which one step leaves word for the later ones
# A lookup may be slow or ask for a touch of a key, so secrets are read only where they are needed.
_WITH_SECRETS = ("declaration", "survey", "access", "brain", "config")


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: Data | None = None) -> Data:
        assert task_vars is not None
        step, so_far = self._task.args["step"], task_vars["ansible_facts"].get(_SO_FAR)
        if step != "declaration" and step in so_far["settled"]:
            return _leaving({"changed": False}, so_far, notes=so_far["settled"][step])

        variables = Variables(task_vars, self._templar, self._loader)
        loaded = host.load(
            task_vars["inventory_hostname"], variables, "required" if step in _WITH_SECRETS else "unread"
        )
        try:
            host.require_valid(host.check_files(variables) if step == "declaration" else [])
            host.require_valid(loaded.problems)
            return self._first(loaded, task_vars) if step == "declaration" else self._on_host(step, loaded, task_vars)
        except Failure as error:
            return {"failed": True, "msg": str(error)}

    def _first(self, loaded: host.Host, task_vars: Data) -> Data:
        written = task_vars["hostvars"][loaded.name]  # in task_vars, Ansible has filled in a default address
        implied = reach.implied_variables(loaded, has_address=bool({"ansible_host", "ansible_ssh_host"} & set(written)))
        if task_vars.get(reach.CHECKS_KEYS) and self._connection.has_option("ssh_args"):
            # Of all that Ansible passes to ssh, these arguments come first.
            implied["ansible_ssh_args"] = f"{reach.NEW_KEYS_ONLY} {self._connection.get_option('ssh_args') or ''}"
        result = {"changed": False, "warnings": [str(problem) for problem in loaded.problems], "implied": implied}
        return _leaving(result, {"notes": []}, [], reloads=[], settled={})

    def _on_host(self, step: str, loaded: host.Host, task_vars: Data) -> Data:
        so_far, notes = task_vars["ansible_facts"][_SO_FAR], []
        if step == "gateway" and "the release" in so_far["reloads"] and not self._task.check_mode:
            from hermes_host.proxmox import snapshots

            notes = snapshots.before_upgrade(loaded)
        request = {"step": step, "desired": loaded.desired[step], "secrets": loaded.secrets}
        request |= {"reloads": list(so_far["reloads"]), "connection": loaded.connection}
        result: Data = self._execute_module(
            module_name="hermes_host.agent.converge",
            module_args={
                "step": step,
                "request": _packed(json.dumps(request).encode()),
                "program": _packed(bundle.program()),
            },
            task_vars=task_vars,
        )
        if result.get("failed"):
            return {name: value for name, value in result.items() if name not in ("notes", "reloads", "changes")}
        # After a change, what the survey saw no longer holds.
        settled = result.pop("settled", {} if result.get("changed") else so_far["settled"])
        if step == "gateway":
            settled = {**settled, "resume": []}
        return _leaving(
            result, so_far, [*notes, *result.pop("notes", ())], reloads=result.pop("reloads", []), settled=settled
        )


def _leaving(result: Data, so_far: Data, notes: list[str], **news: Any) -> Data:
    return result | {"ansible_facts": {_SO_FAR: {**so_far, "notes": [*so_far["notes"], *notes], **news}}}


def _packed(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, 1)).decode()
