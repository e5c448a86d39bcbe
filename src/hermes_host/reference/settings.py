"""The reference page of the settings: a table for each section, with each setting's type, default and an example."""

import json
import re
from collections.abc import Iterator
from importlib import resources
from typing import Any, get_origin

import yaml
from pydantic import BaseModel

from hermes_host.declaration.model import Declaration
from hermes_host.declaration.parse import section_in
from hermes_host.proxmox.grant import Grant
from hermesctl.base.files import Data

_INTRODUCTION = """\
# Settings

<!-- Generated from the declaration's model by `python -m hermes_host.reference`. -->

Settings are Ansible variables of a host in the group `hermes_hosts`, so they may also stand in `vars:`, `group_vars/`
or `host_vars/`. An unknown `hermes_*` name is an error. A setting with nothing after its colon takes its default,
[unless that would lift a limit or change the release](inventory.md#blank-settings).

A *section* is a mapping with settings of its own, and has a table further down. In the headings, `[]` stands for an
entry of a list, and `NAME` for a name that you choose. The [glossary](glossary.md) explains our other words.
"""
_KINDS = {"string": "text", "integer": "whole number", "number": "number", "boolean": "`true` or `false`"}
_SHAPES: dict[Any, str] = {list: "[]", dict: ".NAME"}


def page() -> str:
    written = examples()
    tables = [*_tables(Declaration, "", [written], {}), *_tables(Grant, "pve_grant", [written["pve_grant"]], {})]
    return _INTRODUCTION + "".join(tables)


def examples() -> Data:
    found: Data = yaml.safe_load(resources.files(__package__).joinpath("examples.yaml").read_text())
    return found


def _tables(section: type[BaseModel], path: str, written: list[Data], paths: dict[str, str]) -> Iterator[str]:
    """`written` are this section's examples. `paths` says, by docstring, where a section has its one table."""
    if path:
        yield f"\n## `{path}`\n\n{_one_line(section.__doc__)}\n"
    if section.model_fields:
        yield "\n| Setting | Type | Default | Example | Meaning |\n|---|---|---|---|---|\n"
    schemas, below = section.model_json_schema()["properties"], []
    for name, field in section.model_fields.items():
        key, inner = field.alias or name, section_in(field.annotation)
        values = [each[key] for each in written if key in each]
        if inner:
            shape = _SHAPES.get(get_origin(field.annotation), "")
            own_path = f"{path}.{key}{shape}".removeprefix(".")
            if paths.setdefault(inner.__doc__ or "", own_path) == own_path:
                below.append((inner, own_path, [entry for value in values for entry in _entries(value, shape)]))
            anchor = re.sub(r"[^\w]", "", paths[inner.__doc__ or ""].lower())
            example = f"[below](#{anchor})" if inner.model_fields else "`{}`"
        else:
            example = f"`{_as_typed(values[0])}`"
        default = "required" if field.is_required() else _default(field.default)
        meaning = _one_line(field.description or (inner.__doc__ if inner else ""))
        yield f"| `{key}` | {_type(schemas[key])} | {default} | {example} | {meaning} |\n"
    for inner, own_path, entries in below:
        yield from _tables(inner, own_path, entries, paths)


def _entries(value: Any, shape: str) -> list[Data]:
    return [value] if not shape else value if isinstance(value, list) else list(value.values())


def _type(schema: Data) -> str:
    if "anyOf" in schema:
        return ", or ".join(dict.fromkeys(_type(each) for each in schema["anyOf"] if each.get("type") != "null"))
    if choices := [schema["const"]] if "const" in schema else schema.get("enum"):
        return " or ".join(f"`{each}`" for each in choices)
    match schema:
        case {"$ref": _}:
            return "section"
        case {"type": "array", "items": items}:
            return f"list, each entry {_with_an_article(_type(items))}"
        case {"type": "object", "additionalProperties": dict(values)} if "JsonValue" not in str(values):
            return f"mapping, each value {_with_an_article(_type(values))}"
        case {"type": "object"}:
            return "mapping"
        case {"type": [first, *_]} | {"type": first}:
            return _KINDS[first] + _limits(schema)
    return "any value"


def _with_an_article(kind: str) -> str:
    return f"a {kind}" if kind.startswith(("section", "whole", "number", "list", "mapping")) else kind


def _limits(schema: Data) -> str:
    words = {"exclusiveMinimum": "above", "minimum": "from", "maximum": "up to"}
    return "".join(f" {word} {schema[name]:,}" for name, word in words.items() if name in schema)


def _as_typed(value: Any) -> str:
    text = yaml.safe_dump([value], default_flow_style=True, width=1000, sort_keys=False).strip()[1:-1]
    return re.sub(r"(?:0123456789abcdef){2,}\w*", "0123456789abcdef...", text)


def _default(default: Any) -> str:
    if isinstance(default, BaseModel) or default in (None, [], {}):
        return ""
    if len(str(default)) > 100:
        return "built in"
    return f"`{default if isinstance(default, str) else json.dumps(default)}`"


def _one_line(text: str | None) -> str:
    return " ".join((text or "").split())
