"""Settings that reach no Hermes host, in all that Ansible has read as the inventory and in the files beside it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from hermes_host.declaration.problems import Problem, closest, errors, suggest
from hermes_host.inventory import misplaced
from hermes_host.inventory.misplaced import BELONGS, Document, Suspect
from hermes_host.inventory.variables import GROUP, origin_of, plain, short
from hermesctl.base import yamlfile

_FOLDERS = ("group_vars", "host_vars")
# Copies that editors and people leave beside a file.
_PUT_ASIDE = re.compile(r"^[.#]|~$|\.(bak|backup|orig|old|off|disabled|example|sample|dist|template|j2|md|txt|rst)\b")


def problems(inventory: Any, loader: Any, playbook_folder: Path | None = None) -> list[Problem]:
    """Return the problems of Ansible's `InventoryManager`, which is the same for a command and for a playbook."""
    survey = _Survey(inventory, loader)
    found = [*survey.in_the_sources(), *survey.in_the_folders(playbook_folder), *survey.of_other_hosts()]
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
        homes = list(dict.fromkeys(each if each.is_dir() else each.parent for each in self.sources))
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
        return {
            Path(path) for name in self._names_for(folder) for path in self.loader.find_vars_files(str(folder), name)
        }

    def _in_a_folder(self, folder: Path) -> Iterator[Problem]:
        names, read = self._names_for(folder), self._read_from(folder)
        kind = f"group with a host of {GROUP}" if folder.name == "group_vars" else f"host of {GROUP}"
        for path in sorted({*read, *_files(folder, ())}):
            document, top = self.document(path), path.relative_to(folder).parts[0]
            name = re.sub(r"\.(ya?ml|json)$", "", top)
            if path in read:
                yield from misplaced.in_variables(document, document.root, is_ours=name != "all")
            elif name in names or Path(top).stem in names:
                rule = "Ansible reads one file or folder for each name, and only files that end in .yml, .yaml or .json"
                yield from self._each_setting(document, f"has no effect in this file. {rule}. Merge or rename it.")
            elif (found := self._each_setting(document, "")) and not self._is_of_another(folder.parent, name):
                message = f"has no effect, as {name} is no {kind}. {suggest(name, sorted(names)[:20])}"
                yield from (Problem(each.key, message, place=each.place) for each in found)

    def _is_of_another(self, home: Path, name: str) -> bool:
        """Return whether another inventory of this folder names this host or group. Such inventories share folders."""
        others = (path for path in home.iterdir() if path.is_file() and path not in self.parsed)
        texts = (self.document(path).text for path in others if not _PUT_ASIDE.search(path.name))
        return any(GROUP in text and re.search(rf"(?m)^\s*\[?{re.escape(name)}(?![\w.-])", text) for text in texts)

    def _each_setting(self, document: Document, message: str) -> list[Problem]:
        entries = document.root.entries if re.search(r"(?i)[hermes]{5}", document.text) else []
        found = [(each.name, each.line) for each in entries if each.is_setting and each.name != "lxc"]
        lines = found if entries else document.lines_with_settings()
        return [document.problem(name, line, message) for name, line in lines]

    def of_other_hosts(self) -> Iterator[Problem]:
        ours = {host.name for host in self.hosts}
        for group in (each for name, each in self.inventory.groups.items() if name not in self.groups):
            message = f"has no effect, as the group {group.name} holds no host of {GROUP}. {BELONGS}"
            yield from self._among(group.vars, message)
        for host in (each for name, each in self.inventory.hosts.items() if name not in ours):
            message = f"has no effect, as {host.name} is not in {GROUP}. Move the host there, or remove the setting."
            yield from self._among(host.vars, message)

    def _among(self, variables: Iterable[Any], message: str) -> Iterator[Problem]:
        for name in variables:
            if isinstance(name, str) and misplaced.setting_like(plain(name)) not in (None, "lxc"):
                origin = origin_of(name)
                path = Path(origin.path) if origin and origin.path else self.sources[0]
                document, line = self.document(path), (origin and origin.line_num) or 0
                if not document.is_aliased(line):
                    yield document.problem(plain(name), line, message)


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
