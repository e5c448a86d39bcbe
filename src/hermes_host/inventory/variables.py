"""Variables as Ansible resolves them. Ansible's unstable interfaces are used here and nowhere else.

Ansible's own errors quote the file around the fault, so none of their text is passed on unread.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from hermes_host.declaration.problems import Key, closest, suggest
from hermesctl.base import tree, yamlfile
from hermesctl.base.errors import BadInput
from hermesctl.base.files import Data

GROUP = "hermes_hosts"
_YAML_SUFFIXES = (".yaml", ".yml")
_AS_TEXT = "If the braces are meant as text, put !unsafe before the value."


class Unresolved(Exception):
    def __init__(self, advice: str, *, is_mistake: bool = False) -> None:
        self.advice = advice
        self.is_mistake = is_mistake  # as opposed to a value that is only out of reach here


class Variables:
    """One host's variables."""

    def __init__(self, raw: Mapping[str, Any], templar: Any, loader: Any) -> None:
        self._raw, self._templar, self._loader = raw, templar, loader

    def names(self) -> list[str]:
        return list(self._raw)

    def value(self, key: Key) -> Any:
        """Plain data, with every template, lookup and vault value resolved."""
        found = self._raw
        for step in key:
            found = found if isinstance(found, Mapping) else self._resolved(found)
            found = found.get(str(step)) if isinstance(found, Mapping) else None  # type: ignore[assignment]
        return self._resolved(found)

    def spelling(self, key: Key) -> str | None:
        """How a true or false is written. YAML reads `off`, `no` and `false` alike."""
        origin = next(filter(None, map(_origin, reversed(self._trail(key)))), None)
        if not (origin and origin.path and origin.line_num):
            return None
        line = plain(self._loader.get_text_file_contents(origin.path)).split("\n")[origin.line_num - 1]
        found = re.search(rf"\b{re.escape(str(key[-1]))}\W?: *(\w+)", line[(origin.col_num or 1) - 1 :])
        return found[1] if found else None

    def keys(self, name: str) -> Any:
        """A mapping's keys without its values, which stay unread where that is possible."""
        found = self._raw[name] if isinstance(self._raw[name], Mapping) else self.value((name,))
        return dict.fromkeys(map(plain, found)) if isinstance(found, Mapping) else found

    def is_template(self, key: Key) -> bool:
        return isinstance(self._trail(key)[-1], str) and "{{" in self._trail(key)[-1]

    def place(self, key: Key) -> str:
        """FILE:LINE of a key, or of the nearest thing above it that is written down."""
        for origin in map(_origin, reversed(self._trail(key))):
            if origin and origin.path:
                return f"{_short(origin.path)}:{origin.line_num}" if origin.line_num else _short(origin.path)
        return _short(self._raw.get("inventory_file") or "")

    def yaml_sources(self, names: Iterable[str]) -> dict[str, str]:
        """The text of each YAML file that these variables, or the vault variables, come from."""
        names = [*names, *(name for name in self._raw if name.startswith("vault_"))]
        origins = [_origin(item) for name in names for item in self._trail((name,))]
        paths = {self._raw.get("inventory_file"), *(origin.path for origin in origins if origin)}
        return {
            _short(path): plain(self._loader.get_text_file_contents(path))
            for path in sorted(filter(None, paths))
            if Path(path).suffix in _YAML_SUFFIXES or Path(path).parent.name in ("group_vars", "host_vars")
        }

    def _trail(self, key: Key) -> list[Any]:
        """The keys and values on the way down. Ansible tags them with their origin."""
        found: Any = self._raw
        trail: list[Any] = [None]
        for step in key:
            if isinstance(found, Mapping) and step in found:
                written_key, found = next(name for name in found if name == step), found[step]
                trail += [found, written_key] if isinstance(found, Mapping | list) else [written_key, found]
            elif isinstance(found, list) and isinstance(step, int):
                found = found[step]
                trail.append(found)
            else:
                break
        return trail

    def _refuse_comments(self, raw: Any) -> None:
        """To a template `{# ... #}` is a comment, which it drops without a word. In a script or a secret it is text."""
        from ansible.template import is_trusted_as_template

        for _, text in tree.strings(raw):
            name = re.fullmatch(r"\{\{ *(\w+) *\}\}", text)
            if any(
                is_trusted_as_template(each) and "{#" in each
                for each in (text, name and self._raw.get(name[1]))
                if isinstance(each, str)
            ):
                raise Unresolved(f"holds `{{#`, from where Ansible would drop a part. {_AS_TEXT}", is_mistake=True)

    def _resolved(self, raw: Any) -> Any:
        from ansible.errors import AnsibleError

        try:
            self._refuse_comments(raw)
            return plain(self._templar.template(raw))
        except AnsibleError as error:
            raise _explain(error, self.names(), getattr(self._loader, "locked_vaults", ())) from None


def read(path: Path, patterns: Sequence[str] = ()) -> dict[str, Variables]:
    """The hosts of the group, or those of them that Ansible's patterns choose, without running a playbook."""
    if not path.is_file():
        raise BadInput(f"{path}: is not a file. Name the inventory with -i, or make one with `hermes-host init DIR`.")
    yamlfile.check_for_ansible(yamlfile.read_text(path), path)
    if config := config_file(path):
        os.environ["ANSIBLE_CONFIG"] = str(config)  # Ansible reads it when it is first imported

    from ansible.errors import AnsibleError
    from ansible.inventory.data import InventoryData
    from ansible.inventory.manager import InventoryManager
    from ansible.plugins.loader import inventory_loader
    from ansible.template import Templar
    from ansible.vars.manager import VariableManager

    loader = _loader()
    try:
        inventory = InventoryManager(loader, sources=[str(path.resolve())], parse=False)
        data: InventoryData = inventory._inventory
        data.current_source = str(path.resolve())
        inventory_loader.get("yaml").parse(data, loader, data.current_source)
        inventory.reconcile_inventory()
        manager = VariableManager(loader, inventory)
        hosts = inventory.groups[GROUP].get_hosts() if GROUP in inventory.groups else []
        found = {host.name: manager.get_vars(host=host) for host in hosts}
    except AnsibleError as error:
        raise BadInput(f"{path}: Ansible cannot read it: {error.message.splitlines()[0]}") from None
    if not found:
        raise BadInput(f"{path}: has no host in the group {GROUP}. Declare one under `{GROUP}:`, then `hosts:`.")
    chosen = _chosen(inventory, patterns, list(found), path) if patterns else found
    return {name: Variables(found[name], Templar(loader, found[name]), loader) for name in chosen}


def _chosen(inventory: Any, patterns: Sequence[str], names: list[str], path: Path) -> list[str]:
    """Ansible only warns of a part that matches nothing, and a mistyped `!name` would then choose that host too."""
    from ansible.errors import AnsibleError
    from ansible.inventory.manager import split_host_pattern

    parts = split_host_pattern(list(patterns))
    unreadable = BadInput(f"{' '.join(patterns)}: is no name of a host, and no pattern that Ansible can read.")
    if any("".join(parts).count(bracket) != "".join(patterns).count(bracket) for bracket in "[]"):
        raise unreadable  # Ansible has dropped one that has no partner, and `~[` has become `~`, which matches all
    try:
        for part in (each.lstrip("!&") for each in parts):
            if not (part and inventory.get_hosts(part)):
                raise BadInput(f"{path}: has no host {part}. {suggest(part, names)}")
        matching = {host.name for host in inventory.get_hosts(parts)} if parts else set()
    except AnsibleError:
        raise unreadable from None
    if not matching & set(names):
        raise BadInput(f"{path}: no host of {GROUP} matches {' '.join(patterns)}. It has {', '.join(names)}.")
    return [name for name in names if name in matching]


def config_file(inventory: Path) -> Path | None:
    """The ansible.cfg that belongs with an inventory, unless the user has named one."""
    if "ANSIBLE_CONFIG" in os.environ:
        return Path(os.environ["ANSIBLE_CONFIG"])
    folders = (*inventory.resolve().parents[:2], Path.cwd())
    return next((folder / "ansible.cfg" for folder in folders if (folder / "ansible.cfg").is_file()), None)


def callback_folders() -> list[str]:
    """By the configuration that `read` has loaded."""
    from ansible import constants

    return list(constants.DEFAULT_CALLBACK_PLUGIN_PATH)


def _loader() -> Any:
    """A loader that passes over the vault files which it cannot open, and checks the others strictly."""
    from ansible import constants
    from ansible.errors import AnsibleError
    from ansible.parsing.dataloader import DataLoader
    from ansible.parsing.vault import AnsibleVaultError

    class Loader(DataLoader):  # type: ignore[misc]
        locked_vaults: tuple[str, ...] = ()

        def load_from_file(self, file_name: str, *arguments: Any, **options: Any) -> Any:
            if file_name not in checked:
                try:
                    root = yamlfile.check_for_ansible(plain(self.get_text_file_contents(file_name)), _short(file_name))
                except AnsibleVaultError:
                    self.locked_vaults = tuple({*self.locked_vaults, _short(file_name)})
                    return {}
                if isinstance(root, yaml.ScalarNode) and root.value:
                    raise BadInput(f"{_short(file_name)}: must hold `name: value` lines, with a space after the colon.")
                checked.add(file_name)
            return super().load_from_file(file_name, *arguments, **options)

    checked: set[str] = set()
    loader = Loader()
    secrets = _vault_secrets()
    with suppress(AnsibleError):  # a missing password file leaves the vault out of reach
        from ansible.cli import CLI

        identities = list(constants.DEFAULT_VAULT_IDENTITY_LIST)
        secrets[:] = CLI.setup_vault_secrets(loader, identities, auto_prompt=False, initialize_context=False)
    loader.set_vault_secrets(secrets)
    return loader


@cache
def _vault_secrets() -> list[Any]:
    """Set up Ansible, which allows that once in a process. Gives the list that it takes vault passwords from."""
    from ansible.parsing.vault import VaultSecretsContext
    from ansible.plugins.loader import init_plugin_loader

    init_plugin_loader()
    context = VaultSecretsContext([])
    VaultSecretsContext.initialize(context)
    return context.secrets  # type: ignore[no-any-return]


def _explain(error: Exception, names: list[str], locked_vaults: Iterable[str]) -> Unresolved:
    kind, text = type(error).__name__, str(error)
    if "Syntax" in kind or "Syntax error" in text:
        return Unresolved(f"is not a valid template. {_AS_TEXT}", is_mistake=True)
    if undefined := re.search(r"'(\w+)' is undefined", text):
        if locked := ", ".join(sorted(locked_vaults)):
            return Unresolved(f"refers to {undefined[1]}, and {locked} cannot be opened. Check the vault password.")
        hint = "" if undefined[1].startswith("vault_") else f" {_AS_TEXT}"
        if near := closest(undefined[1], names, cutoff=0.95):
            return Unresolved(f"refers to {undefined[1]}, which is not defined. Did you mean {near}?", is_mistake=True)
        return Unresolved(f"refers to {undefined[1]}, which is not defined. Define it, or open its vault.{hint}")
    if "vault" in text.lower() and "decrypt" in text.lower():
        return Unresolved("cannot be decrypted. Give Ansible the vault password, with vault_password_file.")
    return Unresolved(f"cannot be resolved: its template or lookup failed ({kind}). Try it in a debug task.")


def plain(value: Any) -> Any:
    """Without Ansible's tags and lazy containers."""
    if isinstance(value, Mapping):
        unwrapped: Data = {plain(key): plain(item) for key, item in value.items()}
        return unwrapped
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    from ansible.utils.vars import transform_to_native_types

    return transform_to_native_types(value, redact=False)


def _origin(value: Any) -> Any:
    from ansible._internal._datatag._tags import Origin

    return Origin.get_tag(value)


def _short(path: str) -> str:
    here = Path.cwd()
    return str(Path(path).relative_to(here)) if Path(path).is_relative_to(here) else str(path)
