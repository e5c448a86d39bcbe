"""OpenTofu, run on a copy of the module beside the inventory, so that nothing is written where we are installed."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import click

from hermesctl.base import files, process
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data

CONTAINER = "proxmox_virtual_environment_container"
_LOCAL = "# The state is beside the inventory.\n"
PLAN = "saved.tfplan"
NEVER_DELETES = "An edit never deletes a container. To retire, rename or move one on purpose, see docs/proxmox.md."


class Addresses:
    """The addresses of one host's resources in OpenTofu's state."""

    def __init__(self, name: str) -> None:
        self.module = module = f'module.container["{name}"]'
        self.container, self.disk = f"{module}.{CONTAINER}.this", f"{module}.terraform_data.disk"
        self.download, self.job = f"{module}.proxmox_download_file.template[0]", f"{module}.proxmox_backup_job.this[0]"
        self.options = f"{module}.proxmox_virtual_environment_firewall_options.this"
        self.rules = f"{module}.proxmox_virtual_environment_firewall_rules.this[0]"


def host_of(address: str) -> str:
    return address.split('"')[1]


def containers(state: dict[str, Data]) -> dict[str, Data]:
    """Return their values, by host. After an import, the provider leaves `vm_id` empty until the next apply."""
    found = {host_of(address): each["values"] for address, each in state.items() if each["type"] == CONTAINER}
    return {name: values | {"vm_id": int(values["id"])} for name, values in found.items()}


class Workspace:
    def __init__(self, inventory: Path, ca_file: Path | None, *, is_in_a_source_folder: bool = False) -> None:
        # `inventory` is the file that has the lxc blocks.
        self._inventory, self._ca_file = inventory, ca_file
        self.folder = inventory.parent / ".tofu" / inventory.stem
        # In a folder that it reads whole, Ansible would take any file for an inventory, unless it is hidden.
        plain, hidden = (inventory.with_name(f"{dot}{inventory.stem}.tfstate") for dot in ("", "."))
        self._state = hidden if not plain.exists() and (hidden.exists() or is_in_a_source_folder) else plain

    def prepare(self) -> None:
        if not shutil.which("tofu"):
            raise Failure(
                "OpenTofu 1.8 or later is needed, as `tofu` on PATH.\nSee https://opentofu.org/docs/intro/install/"
            )
        had_local_state = _LOCAL in files.read_text(self.folder / "backend_override.tf")
        for old in self.folder.glob("*.tf"):
            old.unlink()
        shutil.rmtree(self.folder / "modules", ignore_errors=True)
        module = Path(import_module("ansible_collections.hermes_host.agent").__path__[0], "tofu")
        left_out = shutil.ignore_patterns(".terraform*", "*.tfstate*", "*.tfvars*", "*.tfplan", "tests")
        shutil.copytree(module, self.folder, ignore=left_out, dirs_exist_ok=True, copy_function=shutil.copyfile)
        files.write(self.folder.parent / ".gitignore", "*\n")
        self.set_variables([], {})
        state = json.dumps(f"../../{self._state.name}", ensure_ascii=False)
        own = files.read_text(self._inventory.with_name("backend.tf"))
        local = f'{_LOCAL}terraform {{\n  backend "local" {{ path = {state} }}\n}}\n'
        files.write(self.folder / "backend_override.tf", own or local)
        if self._ca_file:  # the provider has no setting for it, and its own download needs the public ones
            import requests  # slow to import

            files.write(self.folder / "ca.pem", Path(requests.certs.where()).read_bytes() + self._ca_file.read_bytes())
        pinned, locked = (
            re.findall(r'\bversion += "([\d.]+)"', files.read_text(self.folder / name))
            for name in ("main.tf", ".terraform.lock.hcl")
        )
        options = {"-upgrade": locked and locked != pinned, "-reconfigure": had_local_state and not own}
        self.run("init", "-input=false", *filter(options.get, options))

    def set_variables(self, without_template: list[str], added: Data) -> None:
        variables = {"inventory": f"../../{self._inventory.name}", "without_template": without_template, "added": added}
        files.write(self.folder / "inventory.auto.tfvars.json", json.dumps(variables))

    def state(self) -> dict[str, Data]:
        """Return the hosts' resources, by address."""
        root = json.loads(self._output("show", "-json")).get("values", {}).get("root_module", {})
        return {
            each["address"]: each for module in root.get("child_modules", ()) for each in module.get("resources", ())
        }

    def plan(self, only: Sequence[str] = (), to_replace: Sequence[str] = ()) -> list[Data]:
        """Save a plan, and return every resource in it, also those that stay as they are."""
        targets = [f"-target={Addresses(name).module}" for name in only]
        self.run("plan", "-input=false", f"-out={PLAN}", *targets, *(f"-replace={each}" for each in to_replace))
        return list(json.loads(self._output("show", "-json", PLAN)).get("resource_changes", ()))

    def run(self, *arguments: str) -> None:
        click.echo(f"$ {self.shown(*arguments)}", err=True)
        self._output(*arguments)

    def shown(self, command: str, *arguments: str) -> str:
        """Return a command as it is to be typed."""
        trust = self._trust() if command in ("plan", "apply", "import") else {}
        words = ["tofu", f"-chdir={self.folder}", command, *arguments]
        return "".join(f"{name}={shlex.quote(value)} " for name, value in trust.items()) + shlex.join(words)

    def _trust(self) -> dict[str, str]:
        return {"SSL_CERT_FILE": str(self.folder.resolve() / "ca.pem")} if self._ca_file else {}

    def _output(self, *arguments: str) -> str:
        ours = {"PATH": f"{os.environ['PATH']}{os.pathsep}{Path(sys.executable).parent}"}  # disk.tf calls hermes-host
        at = 2 if arguments[0] == "state" else 1
        words = ["tofu", *arguments[:at], "-no-color", *arguments[at:]]
        result = process.attempt(words, cwd=self.folder, env={**os.environ, **self._trust(), **ours}, timeout=7200)
        if result.returncode:
            hint = f"\n\n{NEVER_DELETES}" if "prevent_destroy" in result.stderr else ""
            raise Failure(f"tofu {arguments[0]} failed:\n{result.stderr.strip()}{hint}")
        return result.stdout
