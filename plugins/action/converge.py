"""Serves every module that meta/runtime.yml routes here: from the survey if it can, and else by one round trip."""

import base64
import hashlib
import json
import zlib
from pathlib import Path

from ansible import context
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from hermes_host.commands import bundle, coming, heartbeat
from hermes_host.commands.play import FACT, SoFar
from hermes_host.inventory import host
from hermes_host.inventory.variables import Variables, plain
from hermesctl.base import typed
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.base.run import Loaded
from hermesctl.contract import tasks
from hermesctl.contract.exchange import Reply, Request

_ROLES = (Path(__file__).resolve().parents[2] / "roles").resolve()


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: Data | None = None) -> Data:
        assert task_vars is not None
        check = self._task.check_mode
        try:
            so_far = SoFar.of_the_play(self._task.get_play()._uuid, task_vars["ansible_facts"])
            task = self._read_the_task(task_vars)
            so_far.reach(task)
            reply = so_far.answer(task, check=check) or self._ask_the_host(task, so_far, task_vars)
            if not check:
                self._mind_the_hold(task, so_far, reply)
        except Failure as error:
            return {"failed": True, "msg": str(error)}
        except _NoReply as error:
            return error.result
        result = so_far.take(task, self._role(), reply, check=check)
        # Ansible keeps no fact of a failed task, and would print it all above the reason.
        return result if reply.failure else result | {"ansible_facts": {FACT: so_far.as_fact()}}

    def _read_the_task(self, task_vars: Data) -> tasks.Task:
        task = tasks.load(self._task.resolved_action.rpartition(".")[2], plain(self._task.args))
        if self._task.loop is not None:
            raise Failure(f"{task.module}: cannot run in a loop, where each item would undo the last.\nList them all.")
        if isinstance(task, tasks.HeadStart):
            return coming.head_start(self._task, self._templar, task_vars)
        return task if self._role() else task.as_users_own()

    def _ask_the_host(self, task: tasks.Task, so_far: SoFar, task_vars: Data) -> Reply:
        is_upgrade = isinstance(task, tasks.Gateway) and task.may_upgrade and Loaded.RELEASE in so_far.reloads
        if is_upgrade and not self._task.check_mode:
            from hermes_host.proxmox import snapshots

            so_far.notes += snapshots.before_upgrade(self._host(task_vars, "unread"))
        is_last = task.follows_any_change and _runs_every_task(task_vars)
        request = Request(
            module=task.module,
            arguments=typed.dump(task),
            role=self._role(),
            host=task_vars["inventory_hostname"],
            secrets=self._secrets(task, task_vars),
            is_by_ssh=so_far.is_by_ssh,
            reloads=so_far.reloads,
            has_fresh_apt_lists=so_far.has_fresh_apt_lists,
            rights_will_change=so_far.rights_will_change,
            settled=so_far.unmet(task),
            finished_roles=so_far.roles_before(self._role()) if is_last else [],
            met=list(so_far.met),
            runner=so_far.runner,
            to_come=so_far.to_come,
            has_only_our_roles=so_far.has_only_our_roles,
            has_servers_ahead=so_far.has_servers_ahead,
            may_probe=so_far.may_probe,
            proved=so_far.proved,
        )
        so_far.is_as_surveyed &= isinstance(task, tasks.Survey)
        so_far.has_servers_ahead &= not task.bears_on_servers
        return self._send(request, task_vars)

    def _send(self, request: Request, task_vars: Data) -> Reply:
        def execute(**arguments: str) -> Data:
            return dict(self._execute_module("hermes_host.agent.converge", arguments, task_vars=task_vars))

        program = bundle.program()
        packed, digest = _packed(json.dumps(typed.dump(request)).encode()), hashlib.sha256(program).hexdigest()[:16]
        result = execute(request=packed, digest=digest)
        if result.get("lacks_the_program"):
            result = execute(request=packed, digest=digest, program=_packed(program))
        if "reply" not in result:
            raise _NoReply(result)
        return typed.load(Reply, plain(result["reply"]), "reply")

    def _mind_the_hold(self, task: tasks.Task, so_far: SoFar, reply: Reply) -> None:
        def run_on_the_host(line: str) -> int:
            Display().verbosity = 0  # nobody would read it
            return int(self._low_level_execute_command(line)["rc"])

        if isinstance(task, tasks.Survey) and so_far.runner and not reply.failure:
            so_far.heartbeat = heartbeat.start(so_far.runner, run_on_the_host)
        elif reply.is_released and so_far.heartbeat:
            heartbeat.stop(so_far.heartbeat)
            so_far.runner = so_far.heartbeat = None

    def _secrets(self, task: tasks.Task, task_vars: Data) -> dict[str, str]:
        """A lookup may be slow or ask for a touch of a key, so they are read only where they are needed."""
        if isinstance(task, tasks.Survey):
            return self._host(task_vars, "required").secrets
        declared = self._host(task_vars, "required").secrets if task.secrets() else {}
        if missing := ", ".join(name for name in task.secrets() if name not in declared):
            raise Failure(f"{task.module}: needs the secret {missing}.\nAdd it to hermes_secrets.")
        return {name: declared[name] for name in task.secrets()}

    def _host(self, task_vars: Data, secrets: host.SecretsMode) -> host.Host:
        loaded = host.load(task_vars["inventory_hostname"], Variables(task_vars, self._templar, self._loader), secrets)
        host.require_valid(loaded.problems)
        return loaded

    def _role(self) -> str:
        """Our role whose file holds the task, though another role's handler may be running it.

        A user's own task has none, so its record is never taken for that of a task that is gone: `when` may skip it.
        """
        path = Path(self._task.get_path()).resolve()
        return path.relative_to(_ROLES).parts[0] if path.is_relative_to(_ROLES) else ""


class _NoReply(Exception):
    def __init__(self, result: Data) -> None:
        self.result = result | {"failed": True}  # Ansible's own account of it


def _runs_every_task(task_vars: Data) -> bool:
    is_picked = task_vars["ansible_skip_tags"] or context.CLIARGS.get("start_at_task") or context.CLIARGS.get("step")
    return list(task_vars["ansible_run_tags"]) == ["all"] and not is_picked


def _packed(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, 1)).decode()
