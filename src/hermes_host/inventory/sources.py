"""Finding and reading the inventory, by Ansible's own plugins: files in any format, folders, and several at once.

Ansible's errors and warnings quote the file around the fault, so none of their text is passed on unread.
"""

import io
import math
import os
import re
import string
from collections.abc import Sequence
from contextlib import redirect_stderr, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import click
import yaml

from hermes_host.declaration.problems import Problem, errors, suggest
from hermes_host.inventory import misplaced, placement
from hermes_host.inventory.variables import GROUP, Variables, plain, short
from hermesctl.base import files, redact, yamlfile
from hermesctl.base.errors import BadInput
from hermesctl.base.files import Data

Sources = Sequence[Path]  # what -i gave. None at all stands for the default

DEFAULT = Path("inventory/hosts.yaml")
MOST_HOSTS_IN_A_RANGE = 10_000
MOST_HOSTS_IN_ALL_RANGES = 30_000
MOST_HERMES_HOSTS = 1_000
_YAML_SUFFIXES = (".yaml", ".yml", ".json")


def in_use(given: Sources) -> list[Path]:
    if given or DEFAULT.exists():
        return list(given) or [DEFAULT]
    constants = _settings()
    if constants.CONFIG_FILE:
        os.environ["ANSIBLE_CONFIG"] = constants.CONFIG_FILE  # as it is loaded now, no other may count
    named = [Path(short(str(source))) for source in configured()]
    is_unset = constants.config.get_config_value_and_origin("DEFAULT_HOST_LIST")[1] == "default"
    return [DEFAULT] if not named or (is_unset and not named[0].exists()) else named


def configured() -> list[Path]:
    """Return what Ansible reads without -i."""
    return list(map(Path, _settings().DEFAULT_HOST_LIST))


def _settings() -> Any:
    """Return Ansible's settings, which it reads when it is first imported."""
    os.environ["ANSIBLE_COLLECTIONS_SCAN_SYS_PATH"] = "1"  # our collection is installed as a Python package
    try:
        with redirect_stderr(io.StringIO()):
            from ansible import constants
    except Exception as error:
        line = re.search(r"line:? +(\d+)", f"{error} {error.__cause__}")
        option = re.search(r"Config '(\w+)'", str(error))
        where = f" See line {line[1]}." if line else f" See {option[1]}." if option else ""
        name = os.environ.get("ANSIBLE_CONFIG", "ansible.cfg")
        raise BadInput(f"{name}: Ansible cannot read its settings.{where} For more, run: ansible-config dump") from None
    return constants


def shown(given: Sources) -> str:
    return ", ".join(map(str, in_use(given)))


def for_ansible(given: Sources) -> list[str]:
    return [str(path) if _is_a_list_of_hosts(path) else str(path.resolve()) for path in in_use(given)]


def config_file(given: Sources) -> Path | None:
    """Return the ansible.cfg that belongs with an inventory, unless the user has named one."""
    first = in_use(given)[0].resolve()
    if "ANSIBLE_CONFIG" in os.environ:
        return Path(os.environ["ANSIBLE_CONFIG"])
    folders = (*(first / "file" if first.is_dir() else first).parents[:2], Path.cwd())
    return next((folder / "ansible.cfg" for folder in folders if (folder / "ansible.cfg").is_file()), None)


class Survey(NamedTuple):
    variables: dict[str, Variables]  # of every host of the group
    chosen: list[str]  # the hosts that the patterns choose, or all
    problems: list[Problem]  # settings that stand where they reach no host


def survey(
    given: Sources,
    patterns: Sequence[str] = (),
    *,
    with_problems: bool = True,
    extra: Data | None = None,
    group: str = GROUP,
) -> Survey:
    """Read the inventory without running a playbook. `extra` wins over each host's variables, as with Ansible's -e."""
    for path in in_use(given):
        if not (path.is_file() or path.is_dir() or _is_a_list_of_hosts(path)):
            raise BadInput(
                f"{path}: is not a file or a folder. Name the inventory with -i or in ansible.cfg, "
                "or make one with `hermes-host init DIR`."
            )
    if config := config_file(given):
        os.environ["ANSIBLE_CONFIG"] = str(config)
    _settings()

    from ansible.errors import AnsibleError
    from ansible.template import Templar
    from ansible.vars.manager import VariableManager

    loader, where = _loader(), shown(given)
    try:
        with redirect_stderr(io.StringIO()):
            inventory = _inventory(loader, for_ansible(given))
            manager = VariableManager(loader, inventory)
            hosts = inventory.groups[group].get_hosts() if group in inventory.groups else []
            if len(hosts) > MOST_HERMES_HOSTS:
                limit = f"more than the limit of {MOST_HERMES_HOSTS:,} hosts"
                raise BadInput(f"{where}: {group} has {limit}. Check its ranges, or split the inventory.")
            found = {host.name: manager.get_vars(host=host) | (extra or {}) for host in hosts}
            problems = placement.problems(inventory, loader, is_default=not given) if with_problems else []
    except AnsibleError as error:
        raise BadInput(f"{where}: Ansible cannot read it: {_first_line(error)}") from None
    for warning in inventory.passed_over:
        _warn_once(warning)
    if not found and group == GROUP:
        raise BadInput(f"{where}: has no host in the group {GROUP}. Declare one under `{GROUP}:`, then `hosts:`.")
    chosen = _chosen(inventory, patterns, list(found), where) if patterns else list(found)
    read_from = [Path(each) for each in inventory._inventory.processed_sources if each and Path(each).is_file()]
    variables = {name: Variables(found[name], Templar(loader, found[name]), loader, read_from) for name in found}
    return Survey(variables, chosen, problems)


def nodes(given: Sources) -> dict[str, Variables]:
    """Return the variables of each host in pve_nodes."""
    return survey(given, with_problems=False, group="pve_nodes").variables


def _is_a_list_of_hosts(path: Path) -> bool:
    return "," in str(path) and not path.exists()


@cache
def _warn_once(message: str) -> None:
    click.echo(f"warning: {message}", err=True)


def _inventory(loader: Any, named: list[str]) -> Any:
    """Return Ansible's inventory. Ansible only warns of a file that it cannot read; we allow that only in a folder."""
    from ansible.errors import AnsibleError
    from ansible.inventory.manager import InventoryManager

    failures: list[Exception] = []
    range_sizes: list[int] = []

    class Inventory(InventoryManager):  # type: ignore[misc]
        passed_over: tuple[str, ...] = ()

        def _fetch_inventory_plugins(self) -> list[Any]:
            return [_instrumented(plugin, failures, range_sizes) for plugin in super()._fetch_inventory_plugins()]

        def parse_source(self, source: str, cache: bool = False) -> Any:
            path = Path(source)
            if path.is_dir() and (path / "SKILL.md").is_file():
                raise BadInput(
                    f"{short(source)}: is a skill, whose scripts Ansible would run as a part of the inventory.\n"
                    "Name the inventory's file and not its folder, or move the skill out of that folder."
                )
            if not path.is_file():
                return super().parse_source(source, cache)
            if path.suffix in _YAML_SUFFIXES or (source in named and not os.access(path, os.X_OK)):
                yamlfile.read_text(Path(short(source)))  # for its size and its encoding
            failures.clear()
            with suppress(AnsibleError):
                if super().parse_source(source, cache):
                    return True
            reason, is_broken = _why_unread(path, failures), path.suffix in (*_YAML_SUFFIXES, ".ini")
            is_of_a_plugin = is_broken and re.search(r"(?m)^plugin:", files.read_any_text(path))
            if source in named or _settings().INVENTORY_ANY_UNPARSED_IS_FAILED or (is_broken and not is_of_a_plugin):
                raise BadInput(reason)
            self.passed_over += (f"{reason} It is passed over.",)
            return False

    return Inventory(loader, sources=named)


class _AtLine(Exception):
    pass


def _instrumented(plugin: Any, failures: list[Exception], range_sizes: list[int]) -> Any:
    parse, expand = plugin.parse, plugin._expand_hostpattern

    def parse_and_note(*arguments: Any, **options: Any) -> Any:
        try:
            return parse(*arguments, **options)
        except Exception as error:
            failures.append(error)
            raise

    def expand_within_reason(pattern: str) -> Any:
        if (size := _hosts_in(pattern)) > 1:
            range_sizes.append(size)
        for what, count, most in (
            ("a range has", size, MOST_HOSTS_IN_A_RANGE),
            ("the ranges together have", sum(range_sizes) if size > 1 else 0, MOST_HOSTS_IN_ALL_RANGES),
        ):
            if count > most:
                failures.insert(0, ValueError(f"{what} more than the limit of {most:,} hosts."))
                raise failures[0]
        return expand(pattern)

    def note_the_line(message: str) -> None:
        failures.append(_AtLine(getattr(plugin._origin, "line_num", None)))
        raise failures[-1]

    plugin._raise_error = note_the_line  # only the plugin for INI has it, and its own error loses the line
    plugin.parse, plugin._expand_hostpattern = parse_and_note, expand_within_reason
    return plugin


def _hosts_in(pattern: str) -> int:
    def position(end: str) -> int:
        return int(end or 0) if end.isdecimal() or not end else string.ascii_letters.find(end)

    ranges = re.findall(r"\[(\w*):(\w+)(?::(\d+))?\]", pattern)
    sizes = ((position(last) - position(first)) // max(int(step or 1), 1) + 1 for first, last, step in ranges)
    return math.prod(max(size, 1) for size in sizes)


def _why_unread(path: Path, failures: list[Exception]) -> str:
    """Return the failure of the plugin for the format in which the file is written. Every plugin has had its try."""
    name, text = short(str(path)), files.read_any_text(path)
    if failures and type(failures[0]) is ValueError:
        return f"{name}: {failures[0]}"
    if any(re.search("group to itself|recursive dependency loop", str(each)) for each in failures):
        return f"{name}: a group is among its own children. Take it out of that list."
    if path.suffix in _YAML_SUFFIXES or (not path.suffix and not re.search(r"(?m)^\W?\[", text)):
        if ours := next((each for each in failures if isinstance(each, BadInput)), None):
            return str(ours)
        if stray := errors(misplaced.in_groups(misplaced.Document(name, text), {GROUP})):
            return "\n".join(each.in_one_line() for each in stray)
        of_the_format = (
            each for each in failures if not re.search("no root 'plugin' key|Exec format|^\\d+$", str(each))
        )
        return f"{name}: Ansible cannot read it: {_first_line(next(of_the_format, 'no plugin takes such a file.'))}"
    if text.startswith("\ufeff"):
        return f"{name}: begins with a byte order mark, which Ansible cannot read in INI. Save it as plain UTF-8."
    line = next((f":{each}" for each in failures if isinstance(each, _AtLine)), "")
    return f"{name}{line}: Ansible cannot read it as an inventory. See why with: ansible-inventory --graph -i {name}"


def _first_line(error: object) -> str:
    return redact.by_shape(str(getattr(error, "message", error)).partition("\n")[0])


def _chosen(inventory: Any, patterns: Sequence[str], names: list[str], path: str) -> list[str]:
    # Ansible only warns of a part that matches nothing, and a mistyped `!name` would then choose that host too.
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


def _loader() -> Any:
    """Return a loader that passes over the vault files which it cannot open, and checks the others strictly."""
    from ansible.errors import AnsibleError
    from ansible.parsing.dataloader import DataLoader
    from ansible.parsing.vault import AnsibleVaultError

    class Loader(DataLoader):  # type: ignore[misc]
        locked_vaults: tuple[str, ...] = ()

        def load_from_file(self, file_name: str, *arguments: Any, **options: Any) -> Any:
            if file_name not in checked:
                try:
                    root = yamlfile.check_for_ansible(plain(self.get_text_file_contents(file_name)), short(file_name))
                except AnsibleVaultError:
                    self.locked_vaults = tuple({*self.locked_vaults, short(file_name)})
                    return {}
                if isinstance(root, yaml.ScalarNode) and root.value:
                    raise BadInput(f"{short(file_name)}: must hold `name: value` lines, with a space after the colon.")
                checked.add(file_name)
            return super().load_from_file(file_name, *arguments, **options)

    checked: set[str] = set()
    loader = Loader()
    secrets = _vault_secrets()
    with suppress(AnsibleError):  # a missing password file leaves the vault out of reach
        from ansible.cli import CLI

        identities = list(_settings().DEFAULT_VAULT_IDENTITY_LIST)
        secrets[:] = CLI.setup_vault_secrets(loader, identities, auto_prompt=False, initialize_context=False)
    loader.set_vault_secrets(secrets)
    return loader


@cache
def _vault_secrets() -> list[Any]:
    """Set up Ansible, which allows that once in a process, and return the list that it takes vault passwords from."""
    from ansible.parsing.vault import VaultSecretsContext
    from ansible.plugins.loader import init_plugin_loader

    init_plugin_loader()
    context = VaultSecretsContext([])
    VaultSecretsContext.initialize(context)
    return context.secrets  # type: ignore[no-any-return]
