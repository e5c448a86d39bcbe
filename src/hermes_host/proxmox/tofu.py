"""OpenTofu, run on a copy of the module beside the inventory, so that nothing is written where we are installed."""

import json
import os
import shlex
import shutil
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import click
import requests

from hermesctl.base import files, process
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data

CONTAINER = "proxmox_virtual_environment_container"
PLAN = "saved.tfplan"
NEVER_DELETES = "An edit never deletes a container. To retire, rename or move one on purpose, see docs/proxmox.md."


def container_address(name: str) -> str:
    return f'module.container["{name}"].{CONTAINER}.this'


class Workspace:
    def __init__(self, inventory: Path, ca_file: Path | None) -> None:
        self._inventory, self._ca_file = inventory, ca_file
        self.folder = inventory.parent / ".tofu" / inventory.stem

    def prepare(self) -> None:
        if not shutil.which("tofu"):
            raise Failure(
                "OpenTofu 1.8 or later is needed, as `tofu` on PATH. See https://opentofu.org/docs/intro/install/"
            )
        for old in self.folder.glob("*.tf"):
            old.unlink()
        shutil.rmtree(self.folder / "modules", ignore_errors=True)
        module = Path(import_module("ansible_collections.hermes_host.agent").__path__[0], "tofu")
        left_out = shutil.ignore_patterns(".terraform*", "*.tfstate*", "*.tfvars*", "*.tfplan", "tests")
        shutil.copytree(module, self.folder, ignore=left_out, dirs_exist_ok=True, copy_function=shutil.copyfile)
        files.write(self.folder.parent / ".gitignore", "*\n")
        files.write(
            self.folder / "inventory.auto.tfvars.json", json.dumps({"inventory": f"../../{self._inventory.name}"})
        )
        state = json.dumps(f"../../{self._inventory.stem}.tfstate", ensure_ascii=False)
        local = f'terraform {{\n  backend "local" {{ path = {state} }}\n}}\n'
        files.write(
            self.folder / "backend_override.tf", files.read_text(self._inventory.with_name("backend.tf")) or local
        )
        if self._ca_file:  # the provider has no setting for it, and its own download needs the public ones
            files.write(self.folder / "ca.pem", Path(requests.certs.where()).read_bytes() + self._ca_file.read_bytes())
        self.run("init", "-input=false")

    def containers(self) -> dict[str, Data]:
        """Those in the state, by address."""
        root = json.loads(self._output("show", "-json")).get("values", {}).get("root_module", {})
        resources = (resource for module in root.get("child_modules", ()) for resource in module.get("resources", ()))
        return {resource["address"]: resource for resource in resources if resource["type"] == CONTAINER}

    def plan(self, only: Sequence[str] = ()) -> list[Data]:
        targets = [f'-target=module.container["{name}"]' for name in only]
        self.run("plan", "-input=false", f"-out={PLAN}", *targets)
        changes = json.loads(self._output("show", "-json", PLAN)).get("resource_changes", ())
        return [change for change in changes if change["change"]["actions"] not in (["no-op"], ["read"])]

    def run(self, *arguments: str) -> None:
        click.echo(f"$ {self.shown(*arguments)}", err=True)
        self._output(*arguments)

    def shown(self, *arguments: str) -> str:
        return shlex.join(["tofu", f"-chdir={self.folder}", *arguments])

    def _output(self, command: str, *arguments: str) -> str:
        trust = {"SSL_CERT_FILE": str(self.folder.resolve() / "ca.pem")} if self._ca_file else {}
        result = process.attempt(
            ["tofu", command, "-no-color", *arguments], cwd=self.folder, env={**os.environ, **trust}, timeout=7200
        )
        if result.returncode:
            hint = f"\n\n{NEVER_DELETES}" if "prevent_destroy" in result.stderr else ""
            raise Failure(f"tofu {command} failed:\n{result.stderr.strip()}{hint}")
        return result.stdout
