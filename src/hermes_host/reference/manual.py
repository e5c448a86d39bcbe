"""The reference pages of the manual."""

import json
from collections.abc import Iterator
from typing import Any, get_origin

from pydantic import BaseModel

from hermes_host.declaration.model import Declaration
from hermes_host.declaration.parse import section_in
from hermes_host.proxmox.grant import Grant
from hermesctl.contract.findings import CATALOGUE

_INTRODUCTION = """\
# Settings

<!-- Generated from the declaration's model by `python -m hermes_host.reference`. -->

Settings are Ansible variables of a host in the group `hermes_hosts`, so they may also stand in `vars:`, `group_vars/`
or `host_vars/`. An unknown `hermes_*` name is an error. A setting with nothing after its colon takes its default.
"""
_AUDIT = """\
# Audit findings

<!-- Generated from hermesctl.contract.findings by `python -m hermes_host.reference`. -->

These are all the findings of [the audit](audit.md). A `fail` makes it exit 1. Where a finding's severity depends on the
case, its meaning says so.
"""


def settings() -> str:
    return _INTRODUCTION + "".join([*_tables(Declaration, "", set()), *_tables(Grant, "pve_grant.", set())])


def findings() -> str:
    rows = "".join(f"| `{name}` | {' | '.join(entry)} |\n" for name, entry in CATALOGUE.items())
    return f"{_AUDIT}\n| Id | Severity | Meaning | Usual fix |\n|---|---|---|---|\n{rows}"


def _tables(section: type[BaseModel], path: str, seen: set[type[BaseModel]]) -> Iterator[str]:
    seen.add(section)
    if path:
        yield f"\n## `{path.removesuffix('.')}`\n\n{' '.join((section.__doc__ or '').split())}\n"
    yield "\n| Setting | Default | Meaning |\n|---|---|---|\n"
    below = []
    for name, field in section.model_fields.items():
        key, inner = field.alias or name, section_in(field.annotation)
        meaning = field.description or (inner and inner.__doc__) or ""
        default = "required" if field.is_required() else _shown(field.default)
        yield f"| `{key}` | {default} | {' '.join(meaning.split())} |\n"
        if inner:
            shapes: dict[Any, str] = {list: "[]", dict: ".NAME"}
            below.append((inner, f"{path}{key}{shapes.get(get_origin(field.annotation), '')}."))
    for inner, inner_path in below:
        if inner not in seen:
            yield from _tables(inner, inner_path, seen)


def _shown(default: Any) -> str:
    if isinstance(default, BaseModel) or default in (None, [], {}):
        return ""
    if len(str(default)) > 100:
        return "built in"
    return f"`{default if isinstance(default, str) else json.dumps(default)}`"
