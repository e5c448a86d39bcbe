"""The reference page of the settings: a table for each section, with each setting's type, default and an example."""

import json
import re
from collections.abc import Iterator
from typing import Any, get_origin

import yaml
from pydantic import BaseModel

from hermes_host.declaration.model import Declaration
from hermes_host.declaration.parse import section_in
from hermes_host.proxmox.grant import Grant
from hermesctl.base.files import Data

_INTRODUCTION = """\
# Settings

<!-- Generated from the declaration's model by `scripts/reference`. -->

Settings are Ansible variables of a host in the group `hermes_hosts`, so they may also stand in `vars:`, `group_vars/`
or `host_vars/`. An unknown `hermes_*` name is an error. A setting with nothing after its colon takes its default,
[unless that would lift a limit or change the release](inventory.md#blank-settings).

A *section* is a mapping with settings of its own, and has a table further down. In the headings, `[]` stands for an
entry of a list, and `NAME` for a name that you choose. The [glossary](glossary.md) explains our other words.
"""
_KINDS = {"string": "text", "integer": "whole number", "number": "number", "boolean": "`true` or `false`"}
_SHAPES: dict[Any, str] = {list: "[]", dict: ".NAME"}


def page() -> str:
    shown = sections()
    paths = {section.__doc__: path for path, section in shown.items()}
    return _INTRODUCTION + "".join(line for path, section in shown.items() for line in _table(section, path, paths))


def sections() -> dict[str, type[BaseModel]]:
    """Return each section that has a table, by its path. Sections with the same docstring share the first's table."""
    first: dict[str | None, tuple[str, type[BaseModel]]] = {}
    for path, section in (*_walk(Declaration, ""), *_walk(Grant, "pve_grant")):
        first.setdefault(section.__doc__, (path, section))
    return dict(first.values())


def examples(section: type[BaseModel]) -> Data:
    """Return an example of each setting that has one. That of a flag is the opposite of its default."""
    return {
        field.alias or name: field.examples[0] if field.examples else not field.default
        for name, field in section.model_fields.items()
        if field.examples or field.annotation is bool
    }


def _walk(section: type[BaseModel], path: str) -> Iterator[tuple[str, type[BaseModel]]]:
    yield path, section
    for name, field in section.model_fields.items():
        if inner := section_in(field.annotation):
            shape = _SHAPES.get(get_origin(field.annotation), "")
            yield from _walk(inner, f"{path}.{field.alias or name}{shape}".removeprefix("."))


def _table(section: type[BaseModel], path: str, paths: dict[str | None, str]) -> Iterator[str]:
    if path:
        yield f"\n## `{path}`\n\n{_one_line(section.__doc__)}\n"
    if section.model_fields:
        yield "\n| Setting | Type | Default | Example | Meaning |\n|---|---|---|---|---|\n"
    schemas, values = section.model_json_schema()["properties"], examples(section)
    for name, field in section.model_fields.items():
        key, inner = field.alias or name, section_in(field.annotation)
        if inner:
            anchor = re.sub(r"[^\w]", "", paths[inner.__doc__].lower())
            example = f"[below](#{anchor})" if inner.model_fields else "`{}`"
        elif key in values:
            example = f"`{_as_typed(values[key])}`"
        else:
            raise SystemExit(f"{section.__name__}.{name} has no example. Declare it with setting(..., example=...).")
        default = "required" if field.is_required() else _default(field.default)
        meaning = _one_line(field.description or (inner.__doc__ if inner else ""))
        yield f"| `{key}` | {_type(schemas[key])} | {default} | {example} | {meaning} |\n"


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
