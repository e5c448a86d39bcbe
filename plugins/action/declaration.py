"""Check the host's settings, and compile them into the desired state."""

import gc
from dataclasses import asdict
from pathlib import Path

from ansible.plugins.action import ActionBase

from hermes_host.commands import coming, heartbeat
from hermes_host.commands.play import FACT, SoFar
from hermes_host.inventory import connection, host, host_keys, placement
from hermes_host.inventory.variables import Variables
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data

# Ansible imports this once, and then forks for each task. A collection in a fork would copy all the memory.
gc.freeze()


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: Data | None = None) -> Data:
        assert task_vars is not None
        variables = Variables(task_vars, self._templar, self._loader)
        loaded = host.load(task_vars["inventory_hostname"], variables, "required")
        inventory = self._task.get_variable_manager()._inventory
        loaded.problems[:0] = placement.problems(inventory, self._loader, Path(self._loader.get_basedir()))
        try:
            host.require_valid(host.check_files(variables))
            host.require_valid(loaded.problems)
            implied = self._implied(loaded, task_vars)
        except Failure as error:
            return {"failed": True, "msg": str(error)}
        play = self._task.get_play()
        is_only_ours = coming.has_only_our_roles(play)
        assert loaded.declaration is not None
        so_far = SoFar(
            play=play._uuid,
            is_by_ssh=loaded.is_by_ssh,
            runner=heartbeat.this_run(play._uuid),
            to_come=coming.landmarks(play, task_vars),
            may_probe=loaded.declaration.probe,
            has_only_our_roles=is_only_ours,
            is_as_surveyed=is_only_ours,
        )
        return asdict(loaded.desired) | {
            "changed": False,
            "warnings": [str(problem) for problem in loaded.problems],
            "implied": implied,
            "ansible_facts": {FACT: so_far.as_fact()},
        }

    def _implied(self, loaded: host.Host, task_vars: Data) -> Data:
        written = task_vars["hostvars"][loaded.name]  # in task_vars, Ansible has filled in a default address
        has_address = bool({"ansible_host", "ansible_ssh_host"} & set(written))
        implied = connection.implied_variables(loaded, _leased_address, has_address=has_address)
        first = [connection.NEW_KEYS_ONLY] if task_vars.get(connection.CHECKS_KEYS) else []
        if loaded.lxc and loaded.is_by_ssh:
            first += host_keys.alias_option(loaded, connection.way_to(loaded, implied))
        if first and self._connection.has_option("ssh_args"):
            # Of all that Ansible passes to ssh, these arguments come first.
            implied["ansible_ssh_args"] = " ".join([*first, self._connection.get_option("ssh_args") or ""])
        return implied


def _leased_address(loaded: host.Host) -> str | None:
    from hermes_host.proxmox import cluster  # slow to import, and only DHCP needs it

    return cluster.leased_address(loaded)
