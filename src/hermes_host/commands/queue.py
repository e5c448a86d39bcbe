"""The request that the tasks of a play build up for one host.

Each of Ansible's tasks has a process of its own, so the request waits in a file of Ansible's temporary folder.
"""

import getpass
import json
import os
import socket
import uuid
from pathlib import Path

from cryptography.fernet import Fernet

from hermes_host.inventory.host import Host
from hermesctl.base import files, typed
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract import desired, tasks
from hermesctl.contract.exchange import Request, Resource, Runner

# Ansible imports this module before it forks for the first task, so all tasks of a run share these two. The request
# has the secrets, which are thus looked up once, and the key is never anywhere but in memory.
_CIPHER = Fernet(Fernet.generate_key())
RUNNER = Runner(uuid.uuid4().hex, f"{getpass.getuser()}@{socket.gethostname()} (process {os.getpid()})")


def new_request(host: Host) -> Request:
    assert host.declaration is not None
    state: desired.Desired = host.desired
    return Request(
        host=host.name,
        runner=RUNNER,
        config=state.config,
        release=state.hermes,
        unnamed_secrets=state.unnamed_secrets,
        secrets=host.secrets_to_send,
        is_by_ssh=host.is_by_ssh,
        may_probe=host.declaration.probe,
        offers_a_snapshot=bool(host.lxc) and not host.is_trial,
    )


def save(play: str, request: Request) -> None:
    _file(play, request.host).write_bytes(_CIPHER.encrypt(json.dumps(typed.dump(request)).encode()))


def load(play: str, host: str) -> Request:
    if not _file(play, host).exists():
        raise Failure(
            "The role preflight has not run in this play. Do not skip the tag preflight, or start after it. "
            "In a play of your own, list it first, with `tags: [preflight, always]`."
        )
    return typed.load(Request, json.loads(_CIPHER.decrypt(_file(play, host).read_bytes())), "request")


def parse(entries: list[Data], role: str) -> list[Resource]:
    """Check the entries of a role's list. Without a role they are a user's own, whose ids are kept apart from ours."""
    resources = []
    for entry in entries:
        name, kinds = entry.get("name"), [key for key in entry if key != "name"]
        if not isinstance(name, str) or len(kinds) != 1 or kinds[0] not in tasks.MODULES:
            raise Failure(
                f"{name or 'An entry'}: needs a name, and exactly one of: {', '.join(sorted(tasks.MODULES))}."
            )
        task = tasks.load(kinds[0], entry[kinds[0]] or {})
        resources.append(Resource(task.module, typed.dump(task if role else task.as_users_own()), role, name))
    return resources


def add(request: Request, resources: list[Resource]) -> None:
    """Append the resources that the request lacks. A role that two others need lists the same ones twice."""
    for resource in resources:
        task = resource.loaded
        if missing := ", ".join(name for name in task.secrets() if name not in request.secrets):
            raise Failure(f"{task.module}: needs the secret {missing}.\nAdd it to hermes_secrets.")
        same = [each.loaded for each in request.resources if each.module == task.module and each.loaded.key == task.key]
        if not same:
            request.resources.append(resource)
        elif same[0].digest != task.digest:
            raise Failure(
                f"Another task has used {task.key} with other arguments, and each would undo the other.\n"
                "Give this one an id of its own or, where the module has no id, make them one task."
            )


def _file(play: str, host: str) -> Path:
    from ansible import constants  # whose first import reads ansible.cfg, which a command has to choose first

    return Path(constants.DEFAULT_LOCAL_TMP, f"hermes-host-{files.digest([play, host])}")
