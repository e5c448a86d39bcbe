"""Settings that reach no Hermes host, in all that Ansible has read as the inventory and in the files beside it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from hermes_host.declaration.model import SETTINGS
from hermes_host.declaration.problems import Problem, closest, errors, suggest
from hermes_host.inventory import misplaced
from hermes_host.inventory.misplaced import BELONGS, Document, Suspect
from hermes_host.inventory.variables import GROUP, origin_of, plain, short
from hermesctl.base import tree, yamlfile

_FOLDERS = ("group_vars", "host_vars")
_NAME_OR_RANGE = re.compile(r"(?m)(?:^[ \t]*\[?|[{,] *)([\w.-]+(?:\[\w*:[\w:]+\][\w.-]*)*)")
# Copies that editors and people leave beside a file.
_PUT_ASIDE = re.compile(
    r"^[.#]|~$|\.(bak|backup|orig|old|off|disabled|example|sample|dist|template|j2|md|rst)\b"
    r"|(?<!\.yml)(?<!\.yaml)\.txt$"  # but some editors add .txt unasked
)


def problems(
    inventory: Any, loader: Any, playbook_folder: Path | None = None, *, is_default: bool = False
) -> list[Problem]:
    """Return the problems of Ansible's `InventoryManager`, which is the same for a command and for a playbook.

    `is_default` says that the user has not chosen its sources with -i.
    """
    survey = _Survey(inventory, loader)
    found = [*survey.in_the_sources(), *survey.in_the_folders(playbook_folder), *survey.of_other_hosts()]
    found += [*survey.outranked(), *(survey.in_additions() if is_default else ())]
    first: dict[tuple[str, object], Problem] = {}
    for each in filter(survey.stands, found):
        first.setdefault((each.place, each.key), each)
    return list(first.values())


class _Survey:
    def __init__(self, inventory: Any, loader: Any) -> None:
        self.inventory, self.loader = inventory, loader
        self.sources = [Path(each).absolute() for each in inventory._sources if Path(each).exists()]
        self.parsed = {Path(each).absolute() for each in inventory._inventory.processed_sources if each}
        self.hosts = inventory.groups[GROUP].get_hosts() if GROUP in inventory.groups else []
        self.groups = {"all", GROUP, *(group.name for host in self.hosts for group in host.get_groups())}
        # A child group may be empty for now, unless a slip has put its hosts into a group of nearly that name.
        children = inventory.groups[GROUP].get_descendants() if GROUP in inventory.groups else ()
        self.groups |= {each.name for each in children if not closest(each.name, self.groups - {GROUP}, cutoff=0.8)}
        self.homes = list(dict.fromkeys(each if each.is_dir() else each.parent for each in self.sources))
        self.documents: dict[Path, Document] = {}

    def document(self, path: Path) -> Document:
        from ansible.errors import AnsibleError

        if path not in self.documents:
            text = ""
            with suppress(AnsibleError, OSError, ValueError):  # such as a vault that cannot be opened here
                if path.stat().st_size <= yamlfile.MAX_BYTES:
                    text = plain(self.loader.get_text_file_contents(str(path)))
            self.documents[path] = Document(short(str(path)), text)
        return self.documents[path]

    def stands(self, problem: Problem) -> bool:
        if isinstance(problem, Suspect) and problem.variable in self._ignored | self._in_templates:
            return False
        return problem.key[0] not in self._ignored

    @cached_property
    def _ignored(self) -> set[str]:
        lists = [each.vars.get("hermes_ignore_vars") for each in (*self.inventory.groups.values(), *self.hosts)]
        names = {str(name) for each in lists if isinstance(each, list) for name in each}
        for document in (each for each in self.documents.values() if "hermes_ignore_vars" in each.text):
            entries = (entry for _, entry in document.root.below() if entry.name == "hermes_ignore_vars")
            names |= {str(item.value) for entry in entries for item in entry.node.value if hasattr(item, "value")}
        return names

    @cached_property
    def _in_templates(self) -> set[str]:
        templates = (found for each in self.documents.values() for found in re.findall(r"\{[{%][^{}]*", each.text))
        return {word for template in templates for word in re.findall(r"\w+", template)}

    def in_the_sources(self) -> Iterator[Problem]:
        for path in (file for source in self.sources for file in _files(source, self.parsed)):
            document = self.document(path)
            if path not in self.parsed:
                message = f"has no effect, as Ansible cannot read this file as an inventory. {BELONGS}"
                lines = document.lines_with_settings()
                stray = errors(misplaced.in_groups(document, self.groups))  # which may be why Ansible cannot
                yield from stray or (document.problem(name, line, message) for name, line in lines)
            elif not document.text.startswith("#!") and "plugin" not in document.root.names:
                yield from misplaced.in_groups(document, self.groups)
                yield from () if document.root.entries else _among_the_hosts_of_ini(document)

    def in_the_folders(self, playbook_folder: Path | None) -> Iterator[Problem]:
        homes = self.homes
        for home in homes:
            for folder in sorted(home.iterdir()):
                if folder.name in _FOLDERS and folder.is_dir():
                    yield from self._in_a_folder(folder)
                elif meant := closest(folder.name.partition(".")[0], _FOLDERS, cutoff=0.85):
                    message = f"has no effect, as Ansible does not read {folder.name}. Move it to {meant}/NAME.yaml."
                    for path in () if _PUT_ASIDE.search(folder.name) else _files(folder, ()):
                        yield from self._each_setting(self.document(path), message)
        # Ansible also reads such folders beside the playbook that is running, but not beside one that imports it.
        read = {(home / name).resolve() for home in (*homes, playbook_folder) if home for name in _FOLDERS}
        projects = {Path.cwd(), *(home.parent for home in homes if (home.parent / "ansible.cfg").is_file())}
        for folder in sorted(project / name for project in projects for name in _FOLDERS if homes):
            if folder.is_dir() and folder.resolve() not in read:
                right = short(str(homes[0] / folder.name))
                message = f"is where only playbooks of this folder see it, and `up` does not. Move it to {right}."
                for path in sorted(self._read_from(folder)):
                    yield from self._each_setting(self.document(path), message)

    def _names_for(self, folder: Path) -> set[str]:
        return self.groups if folder.name == "group_vars" else {host.name for host in self.hosts}

    def _read_from(self, folder: Path) -> set[Path]:
        return {path for name in self._names_for(folder) for path in self._files_of(folder, name)}

    def _files_of(self, folder: Path, name: str) -> list[Path]:
        """Return the files that Ansible reads for a host or a group, in its order."""
        return list(map(Path, self.loader.find_vars_files(str(folder), name))) if folder.is_dir() else []

    def _in_a_folder(self, folder: Path) -> Iterator[Problem]:
        names, read = self._names_for(folder), self._read_from(folder)
        kind = f"group with a host of {GROUP}" if folder.name == "group_vars" else f"host of {GROUP}"
        for path in sorted({*read, *_files(folder, ())}):
            document, top = self.document(path), path.relative_to(folder).parts[0]
            name = re.sub(r"\.(ya?ml|json)(\.txt)?$", "", top)
            if path in read:
                yield from misplaced.in_variables(document, document.root, is_ours=name != "all")
            elif name in names or Path(top).stem in names:
                rule = "Ansible reads one file or folder for each name, and only files that end in .yml, .yaml or .json"
                yield from self._each_setting(document, f"has no effect in this file. {rule}. Merge or rename it.")
            elif _settings_in(document) and not self._is_of_another(folder.parent, name):
                other = next(each for each in _FOLDERS if each != folder.name)
                is_swapped = name in self._names_for(folder.with_name(other))
                advice = f"Move it to {other}." if is_swapped else suggest(name, sorted(names)[:20])
                yield from self._each_setting(document, f"has no effect, as {name} is no {kind}. {advice}")

    def _is_of_another(self, home: Path, name: str) -> bool:
        """Return whether this host or group is commented out, or is in another inventory that shares this folder."""
        commented_out = re.compile(rf"(?m)^\s*[#;]+\s*\[?{re.escape(name)}(:|\]|\s*$|\s+\w+=)")
        if any(commented_out.search(self.document(path).text) for path in self.parsed):
            return True
        words = {word for each in self._other_inventories(home) for word in _NAME_OR_RANGE.findall(each.text)}
        return any(fnmatchcase(name, re.sub(r"\[.*?\]", "*", word)) for word in words)

    def _other_inventories(self, home: Path) -> list[Document]:
        others = (path for path in sorted(home.iterdir()) if path.is_file() and path not in self.parsed)
        documents = (self.document(path) for path in others if not _PUT_ASIDE.search(path.name))
        return [each for each in documents if GROUP in each.text]

    def in_additions(self) -> Iterator[Problem]:
        """Yield the settings of each unread file with the group and no host, which was meant as a part of this one."""
        message = "has no effect, as this file is not read. Move it into the inventory, or name both files with -i."
        for document in (each for home in self.homes for each in self._other_inventories(home)):
            entries = [each for group in document.root.entries if group.name == GROUP for _, each in group.below()]
            if not any(each.name in ("hosts", "children") for each in entries):
                yield from (document.problem(each.name, each.line, message) for each in entries if each.is_setting)

    def outranked(self) -> Iterator[Problem]:
        """Yield each setting that a file of host_vars or group_vars replaces for every host that it is meant for."""
        from ansible import constants

        if len(self.homes) != 1 or constants.DEFAULT_HASH_BEHAVIOUR == "merge":
            return  # one of several inventories may be there to override another
        group_vars, host_vars = (self.homes[0] / name for name in _FOLDERS)
        for group in (each for name, each in self.inventory.groups.items() if name in self.groups):
            own = self._files_of(group_vars, group.name)
            yield from self._outranked(group.vars, own, self._files_of(group_vars, "all"))
        for host in self.hosts:
            if own := self._files_of(host_vars, host.name):
                is_named = any(host.name in self.document(path).text for path in self.parsed)  # and not in a range
                yield from self._outranked(host.vars if is_named else {}, own, [])

    def _outranked(self, inline: Mapping[str, Any], own: list[Path], for_all: list[Path]) -> Iterator[Problem]:
        layers = [(inline, [*for_all, *own])]
        layers += [(self._values(path), own[number:]) for number, path in enumerate(own[:-1], 1)]
        for values, later in layers:
            for name in filter(SETTINGS.__contains__, values):
                last = next((path for path in reversed(later) if name in self.document(path).root.names), None)
                if last and not _is_kept(values[name], self._values(last).get(name)):
                    message = f"has no effect, as the one in {self.document(last).name} replaces it. Merge the two."
                    yield from self._among([name], message)

    def _values(self, path: Path) -> Mapping[str, Any]:
        document = self.document(path)
        return self.loader.load(document.text, str(path)) if document.root.names & set(SETTINGS) else {}

    def _each_setting(self, document: Document, message: str) -> list[Problem]:
        return [document.problem(name, line, message) for name, line in _settings_in(document)]

    def of_other_hosts(self) -> Iterator[Problem]:
        ours = {host.name for host in self.hosts}
        for group in (each for name, each in self.inventory.groups.items() if name not in self.groups):
            message = f"has no effect, as the group {group.name} holds no host of {GROUP}. Add one, or move it."
            yield from self._among(group.vars, message)
        for host in (each for name, each in self.inventory.hosts.items() if name not in ours):
            message = f"has no effect, as {host.name} is not in {GROUP}. Move the host there, or comment it out."
            yield from self._among(host.vars, message)

    def _among(self, variables: Iterable[Any], message: str) -> Iterator[Problem]:
        for name in variables:
            if isinstance(name, str) and misplaced.setting_like(plain(name)) not in (None, "lxc"):
                origin = origin_of(name)
                path = Path(origin.path) if origin and origin.path else self.sources[0]
                document, line = self.document(path), (origin and origin.line_num) or 0
                if not document.is_aliased(line):
                    yield document.problem(plain(name), line, message)


def _settings_in(document: Document) -> list[tuple[str, int]]:
    """Return each setting of a file of variables, with its line."""
    if re.search(r"(?i)[hermes]{5}", document.text) and (entries := document.root.entries):  # most need no parsing
        return [(each.name, each.line) for each in entries if each.is_setting and each.name != "lxc"]
    return list(document.lines_with_settings())


def _is_kept(first: Any, second: Any) -> bool:
    """Return whether the second value says all that the first does."""
    from ansible.errors import AnsibleError

    try:
        earlier, later = {"": plain(first)}, {"": plain(second)}
        return all(value is None or tree.get(later, key) == value for key, value in tree.leaves(earlier))
    except AnsibleError:  # a value is in a vault that cannot be opened here
        return False


def _among_the_hosts_of_ini(document: Document) -> Iterator[Problem]:
    lines = document.text.splitlines()
    for name, number in document.lines_with_settings():
        sections = [found[1] for line in lines[:number] if (found := re.match(r"\s*\[(.*?)\]", line))]
        if re.match(r"\s*\w+(\s*=|:\s)", lines[number - 1] + " ") and not "".join(sections[-1:]).endswith(":vars"):
            message = f"is read as the name of a host. Put it on a host's line, or under [{GROUP}:vars]."
            yield document.problem(name, number, message)


def _files(path: Path, in_any_case: Iterable[Path]) -> Iterator[Path]:
    """Yield this file, or those within this folder that are not put aside."""
    if path.is_file():
        yield path
    for each in sorted(path.iterdir()) if path.is_dir() else ():
        is_passed_over = _PUT_ASIDE.search(each.name) or (each.is_dir() and each.name in (*_FOLDERS, "vars_plugins"))
        if each in in_any_case or not is_passed_over:
            yield from _files(each, in_any_case)
