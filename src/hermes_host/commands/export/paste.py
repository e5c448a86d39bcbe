"""A setting with more entries, as text to put in its place. What the owner wrote stays as written, and unresolved."""

import re
import textwrap
from contextlib import suppress
from pathlib import Path
from secrets import token_hex
from typing import Any

import yaml

from hermes_host.commands.init import TEMPLATE
from hermes_host.inventory.variables import Variables
from hermesctl.base import files, redact, tree, yamledit, yamlfile
from hermesctl.base.errors import BadInput

_STAND_IN = "text[0-9a-f]{16}"
_NOT_TEXT = re.compile(r"(?i)[-+.]?\d[\d_.:]*|0[box]\w+|yes|no|on|off")  # the editor would write 0123 as 83


class Reference(str):
    """The one template that an export writes."""

    def __new__(cls, variable: str) -> "Reference":
        return super().__new__(cls, f"{{{{ {variable} }}}}")


class _StandIns(dict[str, str]):
    """Plain words for the text that the editor must not touch, each with its YAML."""

    def add(self, written: str) -> str:
        self[word := f"text{token_hex(8)}"] = written
        return word

    def as_text(self, data: Any) -> Any:
        """Return the data with a stand-in for each text that Ansible, a terminal or a reader could take for more."""
        if isinstance(data, dict):
            return {self.as_text(key): self.as_text(value) for key, value in data.items()}
        if isinstance(data, list):
            return list(map(self.as_text, data))
        if isinstance(data, Reference):
            return self.add(f'"{data}"')
        if not isinstance(data, str) or (data.isprintable() and not TEMPLATE.search(data)):
            return data
        quoted = yaml.safe_dump(data, default_style='"', width=10**9).rstrip("\n")
        return self.add(f"!unsafe {quoted}" if TEMPLATE.search(data) else quoted)

    def filled(self, text: str) -> str:
        text = re.sub(rf"(?m)^( *)([\w-]+): ({_STAND_IN})$", self._in_lines, text)
        return re.sub(_STAND_IN, lambda word: self.get(word[0], word[0]), text)

    def _in_lines(self, line: re.Match[str]) -> str:
        """Return a script or a prompt as a `|` block, if that holds it exactly."""
        indent, key, word = line.groups()
        found = re.fullmatch(r'(!unsafe )?(".*\\n.*")', self.get(word, ""))
        text = yaml.safe_load(found[2]) if found else ""
        if not (found and re.fullmatch(r"(?s)\S.*\n.*\S\n?|\S.*\S\n", text) and text.replace("\n", "").isprintable()):
            return line[0]
        body = textwrap.indent(text.removesuffix("\n"), f"{indent}  ", lambda each: each != "\n")
        return f"{indent}{key}: {found[1] or ''}{'|' if text.endswith(chr(10)) else '|-'}\n{body}"


def setting(variables: Variables, name: str, added: Any) -> tuple[str, str]:
    """Return where to paste, and what. A mapping gains the entries, and the list of models is replaced."""
    stand_ins = _StandIns()
    new, declared = stand_ins.as_text(added), variables.keys(name) if name in variables.names() else None
    alone = stand_ins.filled(yamlfile.dump({name: new}))
    if not declared:
        empty = f", in place of the empty one at {variables.place((name,))}" if name in variables.names() else ""
        return f"Paste under the host{empty}.", alone
    place = variables.place((name, next(iter(declared)) if isinstance(declared, dict) else 0))
    with suppress(BadInput, OSError, ValueError):
        text = _as_written(name, place, stand_ins)
        old = yamlfile.parse(text, name)[name]
        is_whole = isinstance(old, type(declared)) and len(old) == len(declared)
        if is_whole and not _shows_a_secret(name, old, text, stand_ins):
            whole = tree.merged(old, new) if isinstance(old, dict) else _respelt(new, declared, old)
            advice = f"Replace the {name} around {place}. If other hosts share it, paste under this host instead."
            return advice, stand_ins.filled(yamledit.rewrite(text, {name: whole}, name))
    if isinstance(added, list):  # an address in it may come from the vault
        alone = yamlfile.dump({name: [{key: entry[key] for key in ("provider", "model")} for entry in added]})
    advice = f"Add these by hand at {place}. That {name} has an anchor, a template or a secret, and is not repeated."
    return advice, "".join(f"# {redact.printable(line)}\n" for line in alone.splitlines())


def _as_written(name: str, place: str, stand_ins: _StandIns) -> str:
    """Return the text of the setting that has this line, with a stand-in for each tagged value, number and switch."""
    path, _, line = place.rpartition(":")
    text = files.read_text(Path(path)).replace("\r\n", "\n")
    key, value = _entry(yamlfile.check(text, path), name, int(line) - 1) or (None, None)
    if not (key and value):
        raise ValueError(name)
    column = key.start_mark.column
    text = re.sub(rf"(?m)^ {{0,{column}}}", "", text[key.start_mark.index : value.end_mark.index])
    text = re.sub(r"(?:\n(?:#.*)?)*\Z", "", text) + "\n"  # what follows belongs to the next setting
    for event in reversed(list(yaml.parse(text, yamlfile.LOADER))):
        if getattr(event, "anchor", None):  # an alias has one too
            raise ValueError(name)
        if isinstance(event, yaml.ScalarEvent) and event.start_mark and event.end_mark:
            start, written = event.start_mark.index, text[event.start_mark.index : event.end_mark.index].rstrip()
            if event.tag or (not event.style and _NOT_TEXT.fullmatch(written)):
                text = text[:start] + stand_ins.add(written) + text[start + len(written) :]
    return text


def _entry(node: yaml.Node | None, name: str, line: int) -> tuple[yaml.Node, yaml.Node] | None:
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        if key.value == name and key.start_mark.line <= line <= value.end_mark.line:
            return key, value
        if found := _entry(value, name, line):
            return found
    return None


def _shows_a_secret(name: str, written: Any, text: str, stand_ins: _StandIns) -> bool:
    values = (stand_ins.get(str(value), str(value)) for value in written.values()) if name == "hermes_secrets" else ()
    are_references = all(re.fullmatch(r"(?s)\{\{.*\}\}|!vault.*", value) for value in values)
    return redact.has_a_key(stand_ins.filled(text)) or not are_references


def _respelt(models: list[files.Data], resolved: list[files.Data], written: list[Any]) -> list[files.Data]:
    """Return the models with each declared value as the owner wrote it, which may be as a template."""
    spellings = [
        (key, value, tree.get(as_written, (key,)))
        for entry, as_written in zip(resolved, written, strict=True)
        for key, value in entry.items()
    ]
    if any(spelling is tree.MISSING for *_, spelling in spellings):
        raise ValueError("an entry is a template as a whole")
    return [
        {key: next((each[2] for each in spellings if each[:2] == (key, value)), value) for key, value in entry.items()}
        for entry in models
    ]
