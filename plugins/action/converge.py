"""Serves every module that meta/runtime.yml routes here: queue a list of resources, or have the host apply it."""

import base64
import hashlib
import json
import shlex
import zlib
from dataclasses import replace
from pathlib import Path

from ansible import context
from ansible.plugins.action import ActionBase

import hermesctl
from hermes_host.commands import bundle, playbook, queue, result
from hermes_host.inventory import host
from hermes_host.inventory.variables import Variables, plain
from hermesctl.base import process, redact, typed
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract import tasks
from hermesctl.contract.exchange import Reply, Request, Resource

_ROLES = (Path(__file__).resolve().parents[2] / "roles").resolve()
_BOOTSTRAP = Path(hermesctl.__path__[0], "engine/bootstrap.py")


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: Data | None = None) -> Data:
        assert task_vars is not None
        module, play = self._task.resolved_action.rpartition(".")[2], self._task.get_play()._uuid
        try:
            request = queue.load(play, task_vars["inventory_hostname"])
            if module == "apply":
                return self._apply(replace(request, is_whole=_runs_every_task(task_vars)), task_vars)
            listed, audits = self._listed(module)
            queue.add(request, listed)
            request.audits |= audits
            queue.save(play, request)
            if task_vars.get("converge_is_queued"):
                return {"changed": False}
            return self._apply(replace(request, resources=listed, audits=audits), task_vars)
        except Failure as error:
            return {"failed": True, "msg": str(error)}

    def _listed(self, module: str) -> tuple[list[Resource], bool]:
        """Return the task's resources, and whether the audit is to follow. A public module is a list of one."""
        if self._task.loop is not None:
            raise Failure(f"{module}: cannot run in a loop, where each item would undo the last.\nList them all.")
        path, given = Path(self._task.get_path()).resolve(), plain(self._task.args)
        role = path.relative_to(_ROLES).parts[0] if path.is_relative_to(_ROLES) else ""
        if module != "resources":
            return queue.parse([{"name": self._task.name or module, module: given}], role), False
        return queue.parse(given["list"], role), bool(given.get("audit"))

    def _apply(self, request: Request, task_vars: Data) -> Data:
        request.check, listed = self._task.check_mode, {each.module for each in request.resources}
        if tasks.Configuration.module in listed and tasks.Gateway.module not in listed:
            request.after_a_stop = self._gateways_list(task_vars)
        found = task_vars["preflight_python"]["stdout_lines"]
        if "python=missing" in found:
            reply = result.without_a_look(request.resources, [line.removeprefix("installed=") for line in found])
        elif (reply := self._send(request)).wants_a_snapshot:
            from hermes_host.proxmox import snapshots  # slow to import

            first, variables = reply, Variables(task_vars, self._templar, self._loader)
            loaded = playbook.loaded(request.host) or host.load(request.host, variables, "unread")
            notes = snapshots.before_upgrade(loaded)
            reply = self._send(replace(request, offers_a_snapshot=False))
            reply.changes[:0], reply.notes[:0] = first.changes, [*first.notes, *notes]
        return result.of(reply) | ({"reply": json.dumps(typed.dump(reply))} if playbook.current else {})

    def _gateways_list(self, task_vars: Data) -> list[Resource]:
        """Return what starts a gateway that the config has stopped, with the units and egress rules that go with it."""
        [task] = self._loader.load_from_file(str(_ROLES / "gateway/tasks/main.yml"), trusted_as_template=True)
        variables = task_vars | task["vars"] | {"ansible_search_path": [str(_ROLES / "gateway")]}
        templar = self._templar.copy_with_new_env(available_variables=variables)
        *others, gateway = plain(templar.template(task["hermes_host.agent.resources"]["list"]))
        gateway["gateway"]["may_upgrade"] = False  # only a run that names the role switches to another release
        return queue.parse([*others, gateway], "gateway")

    def _send(self, request: Request) -> Reply:
        """Run the converge on the host. The request goes through standard input, so no file or argv has a secret."""
        program = bundle.program()
        sent = {"request": typed.dump(request), "digest": hashlib.sha256(program).hexdigest()[:16]}
        command = f"{self._compute_environment_string()} /usr/bin/python3 -Ic {shlex.quote(_BOOTSTRAP.read_text())}"

        def reply_to(message: Data) -> Data | None:
            ran = self._low_level_execute_command(command, in_data=json.dumps(message).encode())
            if ran["rc"]:
                said = redact.text(process.last_lines(ran["stderr"]), request.secrets.values())
                raise Failure(f"The converge on the host ended with status {ran['rc']}. {said}\nRun: hermes-host up")
            reply: Data | None = json.loads(ran["stdout_lines"][-1])["reply"]
            return reply

        if (reply := reply_to(sent)) is None:  # the host lacks this hermesctl
            reply = reply_to(sent | {"program": base64.b64encode(zlib.compress(program, 1)).decode()})
        return typed.load(Reply, reply, "reply")


def _runs_every_task(task_vars: Data) -> bool:
    is_picked = task_vars["ansible_skip_tags"] or context.CLIARGS.get("start_at_task") or context.CLIARGS.get("step")
    return list(task_vars["ansible_run_tags"]) == ["all"] and not is_picked
