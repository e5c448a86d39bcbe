"""`hermes-host init`: a folder to keep in git, with an inventory and an encrypted vault."""

import json
import re
import secrets
from pathlib import Path

from hermes_host import reference
from hermesctl import files
from hermesctl.errors import Failure

_HERE = Path(__file__).parent

INVENTORY = Path("inventory/hosts.yaml")
VAULT = Path("inventory/group_vars/hermes_hosts/vault.yaml")
PASSWORD = Path(".vault-password")

_IGNORED = f"{PASSWORD}\n"


def write(folder: Path) -> None:
    inventory = (_HERE / "hosts.yaml").read_text()
    password = secrets.token_urlsafe(32)
    contents = {
        INVENTORY: inventory,
        Path("ansible.cfg"): (_HERE / "ansible.cfg").read_text(),
        Path("hosts.schema.json"): json.dumps(reference.inventory_schema(), indent=1) + "\n",
        PASSWORD: password + "\n",
        VAULT: _vault(re.findall(r"\{\{ (vault_\w+) \}\}", inventory), password),
    }
    if in_the_way := [str(folder / path) for path in contents if (folder / path).exists()]:
        raise Failure(f"Nothing was written, as this exists already: {', '.join(in_the_way)}. Choose another folder.")
    ignore_file = folder / ".gitignore"
    files.write(ignore_file, f"{files.read_text(ignore_file).rstrip()}\n{_IGNORED}".lstrip(), 0o644)
    for path, content in contents.items():
        files.write(folder / path, content, 0o600 if path == PASSWORD else 0o644)


def _vault(names: list[str], password: str) -> str:
    from ansible.parsing.vault import VaultLib, VaultSecret

    text = '---\n# Put each value after its name, like this: name: !unsafe "value"\n'
    text += "".join(f"{name}:\n" for name in names)
    encrypted: bytes = VaultLib().encrypt(text, VaultSecret(password.encode()))
    return encrypted.decode()
