"""Check the host's settings, and compile them into the desired state. This begins the host's request."""

import gc
from dataclasses import asdict
from pathlib import Path

from ansible.plugins.action import ActionBase
from ansible.plugins.loader import action_loader, filter_loader

from hermes_host.commands import playbook, queue
from hermes_host.inventory import connection, host, host_keys, placement
from hermes_host.inventory.variables import Variables
from hermes_host.proxmox import cluster
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data

# Ansible imports this once, and then forks for each task. What is loaded here, no fork has to load again.
action_loader.get("hermes_host.agent.converge", class_only=True)
filter_loader.get("quote")
# A garbage collection in a fork would copy all the memory.
gc.freeze()


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: Data | None = None) -> Data:
        assert task_vars is not None
        try:
            loaded = playbook.loaded(task_vars["inventory_hostname"]) or self._load(task_vars)
            implied = self._implied(loaded, task_vars)
        except Failure as error:
            return {"failed": True, "msg": str(error)}
        request = queue.new_request(loaded)
        if playbook.current:
            request.may_probe &= playbook.current.options.may_probe
            request.prunes = playbook.current.options.prunes
            request.applies_if_unchanged = loaded.name in playbook.current.options.applies_if_unchanged
        queue.save(self._task.get_play()._uuid, request)
        warnings = [str(problem) for problem in loaded.problems]
        servers_for = queue.RUNNER.id if request.config.home.get("mcp_servers") and self._will_audit(task_vars) else ""
        return asdict(loaded.desired) | {
            "changed": False,
            "warnings": warnings,
            "implied": implied,
            "environment": self._compute_environment_string(),  # which the module raw would ignore
            "is_check": self._task.check_mode,  # ansible_check_mode misses a play's own `check_mode`
            "servers_for": servers_for,
        }

    def _will_audit(self, task_vars: Data) -> bool:
        """Return whether this is a real run of site.yml, whose tags do not leave out the audit."""
        chosen, skipped = task_vars["ansible_run_tags"], task_vars["ansible_skip_tags"]
        is_chosen = ("all" in chosen or "verify" in chosen) and "verify" not in skipped
        return bool(is_chosen and task_vars.get("converge_is_queued") and not self._task.check_mode)

    def _load(self, task_vars: Data) -> host.Host:
        variables = Variables(task_vars, self._templar, self._loader)
        loaded = host.load(task_vars["inventory_hostname"], variables, "required")
        inventory = self._task.get_variable_manager()._inventory
        loaded.problems[:0] = placement.problems(inventory, self._loader, Path(self._loader.get_basedir()))
        host.require_valid(host.check_files(variables))
        host.require_valid(loaded.problems)
        return loaded

    def _implied(self, loaded: host.Host, task_vars: Data) -> Data:
        written = task_vars["hostvars"][loaded.name]  # in task_vars, Ansible has filled in a default address
        has_address = bool({"ansible_host", "ansible_ssh_host"} & set(written))
        implied = connection.implied_variables(loaded, cluster.leased_address, has_address=has_address)
        first = [connection.NEW_KEYS_ONLY] if task_vars.get(connection.CHECKS_KEYS) else []
        if loaded.lxc and loaded.is_by_ssh:
            first += host_keys.alias_option(loaded, connection.ssh_target(loaded, implied))
        if first and self._connection.has_option("ssh_args"):
            # Of all that Ansible passes to ssh, these arguments come first.
            implied["ansible_ssh_args"] = " ".join([*first, self._connection.get_option("ssh_args") or ""])
        return implied
