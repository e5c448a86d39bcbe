"""Settings that stand where they have no effect in the text of one file. Ansible skips them, at most with a warning."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, get_origin

import yaml
from yaml.representer import SafeRepresenter

from hermes_host.declaration.model import PREFIX, SETTINGS, Declaration
from hermes_host.declaration.parse import TOO_DEEP, section_in
from hermes_host.declaration.pins import releases
from hermes_host.declaration.problems import Key, Problem, closest
from hermes_host.inventory.variables import GROUP
from hermesctl.base import redact, yamlfile
from hermesctl.base.errors import BadInput

BELONGS = f"Indent it under a host in {GROUP}.hosts, or under {GROUP}.vars for every host."
IF_OWN = "If it is a variable of your own, list it in hermes_ignore_vars."

_PARTS_OF_A_GROUP = ("hosts", "vars", "children")
_FIELDS = {each.alias or name: each for name, each in Declaration.model_fields.items()}
# The schema takes any name under these, and refuses a stray setting everywhere else.
_FREE_FORM = ("hermes_config", "hermes_env", "hermes_secrets", "env", "headers", "oauth")
_BRAIN_AS_A_CLONE = ("hermes_repos", "hermes_brain")  # which is valid there too
# Names that say what was meant even without the prefix or the parent. `version` and `env` are anybody's.
_LIMITS = {
    **{name: PREFIX + name for name in ("posture", "code_on_host", "spend", "egress", "sandbox", "toolsets")},
    **{name: f"hermes_spend.{name}" for name in ("daily_usd", "monthly_usd")},
}
_SECTIONS = {name: section for name, each in _FIELDS.items() if (section := section_in(each.annotation))}
_WITHIN_SETTINGS = {*_LIMITS, *(name for each in _SECTIONS.values() for name in each.model_fields)} - {"description"}


@cache
def setting_like(name: str) -> str | None:
    """Return the setting that this name is, or misses by a slip of the finger."""
    name = name.strip()  # of no-break spaces, which a web page gives for indentation
    if name in SETTINGS or sorted(name.lower()) == sorted("lxc"):
        return name if name in SETTINGS else "lxc"
    near = closest(name, SETTINGS, cutoff=0.9) if name != GROUP and _is_like_the_prefix(name[: len(PREFIX)]) else None
    return near if near and (name[:1] in "hH" or abs(len(name) - len(near)) < 2) else None


@cache
def _is_like_the_prefix(start: str) -> bool:
    # A repository may have thousands of variables, and this rules out most of them quickly.
    return closest(start.replace("-", "_"), [PREFIX], cutoff=0.75) is not None


@dataclass(frozen=True)
class Entry:
    """A key of a mapping, with its value."""

    name: str
    line: int
    node: Any

    @cached_property
    def entries(self) -> list["Entry"]:
        pairs = self.node.value if isinstance(self.node, yaml.MappingNode) else ()
        found = [Entry(str(key.value), key.start_mark.line + 1 if key.start_mark else 0, value) for key, value in pairs]
        return [each for each in found if each.name != "<<"]  # what is merged is judged where it is written

    @property
    def names(self) -> set[str]:
        return {each.name for each in self.entries}

    @property
    def is_setting(self) -> bool:
        # `lxc` is a common name for a group, a host or a variable, so it counts only with a `vmid`.
        meant = setting_like(self.name)
        return "vmid" in self.names if meant == "lxc" else meant is not None

    def below(self, above: Key = ()) -> Iterator[tuple[Key, "Entry"]]:
        """Yield this entry and all within it, each with the names above it."""
        yield above, self
        items = self.node.value if isinstance(self.node, yaml.SequenceNode) else ()
        for each in (*self.entries, *(inner for item in items for inner in Entry("", 0, item).entries)):
            yield from each.below((*above, self.name))


@dataclass
class Document:
    """A file of the inventory. One in another format than YAML, JSON or TOML has no entries."""

    name: str
    text: str = field(repr=False)

    @cached_property
    def root(self) -> Entry:
        with suppress(BadInput, ValueError, yaml.YAMLError):
            if self.name.endswith(".toml"):
                return Entry("", 0, SafeRepresenter(sort_keys=False).represent_data(tomllib.loads(self.text)))
            return Entry("", 0, yamlfile.check(self.text, self.name))
        return Entry("", 0, None)

    @cached_property
    def _aliased(self) -> list[range]:
        """Return the lines of each value that an alias repeats elsewhere."""
        seen, spans, waiting = set(), [], [self.root.node] if "*" in self.text else []
        while waiting:
            node = waiting.pop()
            if id(node) in seen and node.start_mark:
                last = node
                while isinstance(last, yaml.CollectionNode) and last.value:  # a block ends only at the next key
                    last = last.value[-1][1] if isinstance(last, yaml.MappingNode) else last.value[-1]
                spans.append(range(node.start_mark.line + 1, max(last.start_mark.line, node.start_mark.line) + 2))
            elif isinstance(node, yaml.CollectionNode):
                waiting += [each[1] if isinstance(each, tuple) else each for each in node.value]
            seen.add(id(node))
        return spans

    def is_aliased(self, line: int, since: int = 0) -> bool:
        return any(line in span and span.start >= since for span in self._aliased)

    def problem(self, name: str, line: int, message: str, *, is_warning: bool = False) -> Problem:
        if name != name.lstrip():
            name, message = name.lstrip(), "is indented with no-break spaces, which YAML does not count. Retype them."
        is_plain = re.fullmatch(r"[A-Za-z_.-]{1,40}\d{0,3}", name)  # a slip can put a secret where a name belongs
        place = f"{self.name}:{line}" if line else self.name
        return Problem((name if is_plain else redact.HIDDEN,), message, is_warning, place)

    def lines_with_settings(self) -> Iterator[tuple[str, int]]:
        """Yield each line that begins with a setting, for a file of which no structure is known."""
        for number, line in enumerate(self.text.splitlines(), 1):
            if (found := re.match(r"\s*([\w-]{4,40})\s*[:=]", line)) and setting_like(found[1]):
                yield found[1], number


def in_groups(document: Document, ours: set[str]) -> Iterator[Problem]:
    """Yield the problems of an inventory file. `ours` names the groups that hold a Hermes host."""
    for group in document.root.entries:
        yield from _in_a_group(document, group, ours, is_at_the_top=True)


def _in_a_group(document: Document, group: Entry, ours: set[str], *, is_at_the_top: bool = False) -> Iterator[Problem]:
    parts = {each.name: each.entries for each in group.entries}
    has_members = bool(parts.get("hosts") or parts.get("children"))
    is_a_group = parts.keys() <= set(_PARTS_OF_A_GROUP) and (has_members or "vars" in parts or group.name in ours)
    is_ssh = group.name == "hermes_ssh" and any("host_key" in host.names for host in parts.get("hosts", ()))
    where = "at the top of the file" if is_at_the_top else "under `children:`"
    is_blank = group.node.tag.endswith(":null")
    is_a_stray = group.is_setting or (group.name in (*_LIMITS, "vars", "hosts") and parts)
    if (is_a_stray and (is_ssh or not is_a_group)) or not (is_blank or isinstance(group.node, yaml.MappingNode)):
        yield from _skipped(document, group, f"{where}, where Ansible takes only groups", is_ours=True)
        return
    for part in group.entries:
        if part.name == "vars":
            yield from in_variables(document, part, is_ours=group.name in ours)
        elif part.name == "children":
            yield from (problem for child in part.entries for problem in _in_a_group(document, child, ours))
        elif part.name == "hosts":
            yield from (problem for host in part.entries for problem in _in_a_host(document, host, group.name in ours))
        else:
            where = f"right under the group {group.name}, where Ansible takes only hosts, vars and children"
            yield from _skipped(document, part, where, is_ours=group.name in ours)


def _in_a_host(document: Document, host: Entry, is_ours: bool) -> Iterator[Problem]:
    has_variables = any(each.is_setting or each.name.startswith("ansible_") for each in host.entries)
    # hermes-api is a likely name for a host, and hermes_api without any variable may be one in another group.
    is_a_setting = host.is_setting and "-" not in host.name and (is_ours or not host.node.tag.endswith(":null"))
    is_a_value = host.node.value and not (isinstance(host.node, yaml.MappingNode) or host.node.tag.endswith(":null"))
    if is_a_value or host.name in _PARTS_OF_A_GROUP or (is_a_setting and not has_variables):
        message = "stands right under `hosts:`, so Ansible takes it for a host. "
        advice = "Indent it as far as `hosts:`." if host.name in _PARTS_OF_A_GROUP else BELONGS
        yield document.problem(host.name, host.line, message + advice)
    else:
        yield from in_variables(document, host, is_ours=is_ours and has_variables)


def _skipped(document: Document, entry: Entry, where: str, *, is_ours: bool) -> Iterator[Problem]:
    """Yield the problems of a key that Ansible skips. A key with only anchors is in use, and has none."""
    within = [each for _, each in entry.below()]
    settings = [each for each in within if each.is_setting and not document.is_aliased(each.line)]
    if entry in settings:
        yield document.problem(entry.name, entry.line, f"has no effect {where}. {BELONGS}")
        return
    for each in settings:
        yield document.problem(each.name, each.line, f"has no effect, as it is within a key {where}. {BELONGS}")
    if not (settings or any(document.is_aliased(each.line) for each in within)):
        near = closest(entry.name, _PARTS_OF_A_GROUP, cutoff=0.75)
        is_meant = near or entry.name in _WITHIN_SETTINGS or re.match(r"ansible_|vault_|[A-Z_]+$", entry.name)
        hint = f"Did you mean {near}?" if near and near != entry.name else "Check its indentation, or remove it."
        message = f"has no effect {where}. {hint}"
        yield document.problem(entry.name, entry.line, message, is_warning=not (is_ours and is_meant))


@dataclass(frozen=True)
class Suspect(Problem):
    """A problem unless a template uses this variable, or hermes_ignore_vars lists it."""

    variable: str = ""


def in_variables(document: Document, holder: Entry, *, is_ours: bool) -> Iterator[Problem]:
    """Yield what is indented too far or too little among the variables of one host or group."""

    def suspect(entry: Entry, message: str, variable: str) -> Suspect:
        found = document.problem(entry.name, entry.line, message)
        return Suspect(found.key, found.message, place=found.place, variable=variable)

    is_ours, before = is_ours or bool(holder.names & set(SETTINGS) - {"lxc"}), None
    for entry in holder.entries:
        is_own = entry.name not in SETTINGS
        for above, inner in entry.below():
            is_unchecked = is_own or set(above) & set(_FREE_FORM) or (*above, inner.name) == _BRAIN_AS_A_CLONE
            if above and is_unchecked and inner.name in SETTINGS and inner.is_setting and (is_ours or not is_own):
                if not is_own:
                    yield document.problem(inner.name, inner.line, TOO_DEEP.format(entry.name))
                elif not document.is_aliased(inner.line, since=entry.line):
                    advice = (
                        f"Indent it as far as the variable on line {entry.line}, or list that in hermes_ignore_vars."
                    )
                    yield suspect(inner, f"has no effect within another variable. {advice}", entry.name)
        if is_own and is_ours and not (entry.name.startswith(PREFIX) or document.is_aliased(entry.line, entry.line)):
            if before and _is_a_part(entry, before):
                message = f"has no effect beside {before}. Indent it, so that it stands under {before}. {IF_OWN}"
                yield suspect(entry, message, entry.name)
                continue
            if entry.name in _LIMITS and _LIMITS[entry.name] not in holder.names:
                yield suspect(entry, f"is not a setting. Did you mean {_LIMITS[entry.name]}? {IF_OWN}", entry.name)
        before = None if is_own else entry.name


def _is_a_part(entry: Entry, setting: str) -> bool:
    """Return whether a variable reads as a part of the setting just above it."""
    if setting in ("hermes_env", "hermes_secrets"):
        return entry.name.isupper()
    if setting == "hermes_config":
        known = releases.known_to(None).defaults
        return any(f"{key}.".startswith(f"{entry.name}.{name}.") for name in entry.names for key in known)
    if setting == "hermes_toolsets":
        return entry.name in ("chat", "cron", "api_server", *_WITHIN_SETTINGS) and not entry.entries
    if not (section := _SECTIONS.get(setting)):
        return False
    if get_origin(_FIELDS[setting].annotation) is dict:
        return bool(entry.names) and entry.names <= section.model_fields.keys()
    return entry.name in section.model_fields
