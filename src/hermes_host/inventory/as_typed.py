"""YAML reads 0123 as 83, and 12:30 as 750. A setting gets what was typed, or the doubt is named."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from hermes_host.declaration.model import Declaration
from hermes_host.declaration.parse import parse
from hermes_host.declaration.problems import Key, Problem
from hermes_host.inventory.variables import GROUP, Variables
from hermesctl.base.files import Data

_NUMBER = re.compile(r"(?:&\S+ +)?([-+.\d](?:[\w.+-]|:\d)*)")
_MISLEADING = re.compile(r"[-+]?0[\d_]+|.*:.*")  # octal, and base 60
_ODD_TAGS = tuple(f"tag:yaml.org,2002:{name}" for name in ("set", "omap", "pairs", "binary"))


def restore(variables: Variables, settings: Data) -> tuple[dict[Key, int | float | None], list[Problem]]:
    """Put the typed text in place of each number that is not in plain digits. Where a setting is a number, the text is
    read as one again. Gives each place with the number to fall back on, such as for 0x10, and the doubts."""
    numbers: dict[Key, int | float | None] = {}
    doubts = []
    for key, value, line in (each for name in settings if settings[name] for each in variables.as_written(name)):
        if isinstance(value, str):
            if " " in value and re.match(rf"{re.escape(value)} #[^\s#]", line):
                doubts.append(Problem(key, "ends at the #, which begins a comment. If it is text, use quotes.", True))
        elif type(value) in (int, float) and (found := _NUMBER.match(line)) and (typed := found[1]) != str(value):
            if not _reads_as(typed, value):  # a filter has made it, from what stands there
                continue
            is_misleading = bool(_MISLEADING.fullmatch(typed))
            if key[0] != "hermes_config":  # where only Hermes knows what is text
                _put(settings, key, typed)
                numbers[key] = None if is_misleading else value
            elif is_misleading or typed.startswith("+"):
                doubts.append(Problem(key, f"is read as the number {value}. If it is text, put it in quotes.", True))
    return numbers, doubts


def parsed(settings: Data, numbers: dict[Key, int | float | None]) -> tuple[Declaration | None, list[Problem]]:
    """After `restore`."""
    declaration, problems = parse(settings)
    if not_as_text := [problem.key for problem in problems if numbers.get(problem.key) is not None]:
        for key in not_as_text:
            _put(settings, key, numbers[key])
        declaration, problems = parse(settings)
    note = " It is taken as typed, as if it were in quotes."
    misleading = {key for key, number in numbers.items() if number is None}
    return declaration, [replace(each, message=each.message + note * (each.key in misleading)) for each in problems]


def _reads_as(typed: str, value: float) -> bool:
    try:
        return bool(yaml.safe_load(typed) == value)
    except (yaml.YAMLError, ValueError):
        return False


def _put(settings: Data, key: Key, value: Any) -> None:
    parent: Any = settings
    for step in key[:-1]:
        parent = parent[step]
    parent[key[-1]] = value


def odd_tags(node: yaml.Node | None, path: Path | str, key: Key = ()) -> Iterator[Problem]:
    """Ansible would turn these into something else, with a warning that quotes the lines above."""
    if node and key and node.tag in _ODD_TAGS:
        message = f"has the tag !!{node.tag.rpartition(':')[2]}, which Hermes cannot take. Write plain text or a list."
        yield Problem(key, message, place=f"{path}:{node.start_mark.line + 1}")
    elif isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            yield from odd_tags(item, path, (*key, index) if key else ())
    elif isinstance(node, yaml.MappingNode):
        for name, item in node.value:
            is_ours = key or (name.value.startswith("hermes_") and name.value != GROUP)
            yield from odd_tags(item, path, (*key, name.value) if is_ours else ())
