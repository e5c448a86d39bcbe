"""`hermes-host init`: a folder to keep in git, with an inventory and an encrypted vault."""

import json
import re
import secrets
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from hermes_host.commands.init import import_home, skills
from hermes_host.commands.init.import_home import Import
from hermes_host.commands.old_machine import OldHome
from hermes_host.declaration.pins import releases
from hermes_host.inventory import schema
from hermesctl.base import files
from hermesctl.base.errors import BadInput, Failure
from hermesctl.contract.skill_folder import File

_HERE = Path(__file__).parent

INVENTORY = Path("inventory/hosts.yaml")
VAULT = Path("inventory/group_vars/hermes_hosts/vault.yaml")
PASSWORD = Path(".vault-password")

TEMPLATE = re.compile(r"\{[{%#]|\A#jinja2:")  # with such a first line, any characters can stand for the braces

_IGNORED = f"{PASSWORD}\n*.tfstate.backup\n"


def write(folder: Path, existing: str | None, *, with_secrets: bool = False) -> list[str]:
    """Write the folder, and return what the user has to know about an imported config."""
    inventory, report = (_HERE / "hosts.yaml").read_text().replace("NEW_HOSTS_RELEASE", releases.FOR_A_NEW_HOST), []
    values: dict[str, str | None] = dict.fromkeys(re.findall(r"\{\{ (vault_\w+) \}\}", inventory))
    skill_files: dict[Path, File] = {}
    if existing:
        imported = _imported(existing, with_secrets=with_secrets)
        values = {f"vault_{name.lower()}": value for name, value in imported.secrets.values.items()}
        references = "".join(f'  {name}: "{{{{ vault_{name.lower()} }}}}"\n' for name in imported.secrets.values)
        body = f"{_dump(imported.settings)}hermes_secrets:\n{references}"
        inventory = inventory.partition("      hermes_version")[0] + textwrap.indent(body, " " * 6)
        for name, held in imported.skills.items():
            skill_files |= {Path(skills.FOLDER, name, within): each for within, each in held.files.items()}
        report = imported.report()
        report.append("A password can look like any word, so read the inventory before you commit it.")

    password = secrets.token_urlsafe(32)
    contents = {
        INVENTORY: inventory,
        Path("ansible.cfg"): (_HERE / "ansible.cfg").read_text(),
        Path("hosts.schema.json"): json.dumps(schema.inventory_schema(), indent=1) + "\n",
        PASSWORD: password + "\n",
        VAULT: _vault(values, password),
    }
    wanted = dict.fromkeys([*contents, *(Path(*path.parts[:2]) for path in skill_files)])
    if in_the_way := [str(folder / path) for path in wanted if (folder / path).exists()]:
        raise Failure(f"Nothing was written, as this exists already: {', '.join(in_the_way)}.\nChoose another folder.")
    ignore_file = folder / ".gitignore"
    files.write(ignore_file, f"{files.read_text(ignore_file).rstrip()}\n{_IGNORED}".lstrip(), 0o644)
    for path, content in contents.items():
        files.write(folder / path, content, 0o600 if path == PASSWORD else 0o644)
    for path, each in skill_files.items():
        files.write(folder / path, each.content, 0o755 if each.is_executable else 0o644)
    return report


def _imported(existing: str, *, with_secrets: bool) -> Import:
    if (path := Path(existing).expanduser()).is_file():
        names = OldHome.at(str(path)).names() if path.name == "config.yaml" else []
        return Import(path, names, with_secrets=with_secrets)
    old = OldHome.at(existing)
    with old.copy(import_home.READ) as copy:
        try:
            return Import(copy / "config.yaml", old.names(), with_secrets=with_secrets)
        except BadInput as error:
            raise BadInput(str(error).replace(str(copy), existing.rstrip("/"))) from None


def _dump(settings: files.Data) -> str:
    """Return the settings as YAML in which Ansible takes no text for a template."""

    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: object) -> bool:
            return True

    def text(dumper: Any, value: str) -> Any:
        is_template = TEMPLATE.search(value)
        has_odd_breaks = re.search("[\x85\u2028\u2029]", value)  # YAML would turn them into plain ones
        style = "|" if "\n" in value and not has_odd_breaks else '"' if is_template or has_odd_breaks else None
        return dumper.represent_scalar("!unsafe" if is_template else "tag:yaml.org,2002:str", value, style)

    Dumper.add_representer(str, text)
    return yaml.dump(settings, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=10**9)


def _vault(values: Mapping[str, str | None], password: str) -> str:
    from ansible.parsing.vault import VaultLib, VaultSecret

    text = '---\n# Put each value after its name, in quotes. If it has a { in it, write: name: !unsafe "value"\n'
    for name, value in values.items():  # behind !unsafe, Ansible would take digits for a number, quoted or not
        quoted = yaml.safe_dump(value, default_style='"', width=10**9)
        text += f"{name}: {'!unsafe ' if '{' in value else ''}{quoted}" if value else f"{name}:\n"
    encrypted: bytes = VaultLib().encrypt(text, VaultSecret(password.encode()))
    return encrypted.decode()
