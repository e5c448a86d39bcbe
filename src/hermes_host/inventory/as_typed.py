"""YAML reads 0123 as 83, and 12:30 as 750. A setting gets what was typed, or is refused."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import yaml

from hermes_host.declaration.model import Declaration
from hermes_host.declaration.parse import parse
from hermes_host.declaration.pins import releases
from hermes_host.declaration.problems import Key, Problem
from hermes_host.inventory.variables import Variables
from hermesctl.base.files import Data

_NUMBER = re.compile(r"(?:&\S+ +)?([-+.\d](?:[\w.+-]|:\d)*)")
_MISLEADING = re.compile(r"[-+]?0[\d_]+|.*:.*")  # octal, and base 60
_NAMES_TEXT = re.compile(r"(.*_)?(version|model|tag|id|name|language)")


def restore(variables: Variables, settings: Data) -> tuple[dict[Key, int | float | None], list[Problem]]:
    """Put the typed text in place of each number that is not in plain digits, and of each yes or no that is text.

    Where a setting is a number, the text is read as one again. Return each such place with the number to fall back
    on, such as for 0x10, and the problems.
    """
    numbers: dict[Key, int | float | None] = {}
    problems: list[Problem] = []
    for key, value, line in (each for name in settings if settings[name] for each in variables.as_written(name)):
        if isinstance(value, bool):
            typed = variables.spelling(key) or ""
        elif type(value) in (int, float) and (found := _NUMBER.match(line)) and found[1] != str(value):
            typed = found[1]
        else:
            continue
        if not _reads_as(typed, value):  # a filter has made it, from what stands there
            continue
        if key[0] == "hermes_config":
            problems += _in_the_config(settings, key, value, typed)
        elif not isinstance(value, bool):
            put(settings, key, typed)
            numbers[key] = None if _MISLEADING.fullmatch(typed) else value
        elif key[0] == "hermes_env" and len(key) == 2:
            put(settings, key, typed)
    return numbers, problems


def _in_the_config(settings: Data, key: Key, value: float, typed: str) -> Iterator[Problem]:
    # There is no schema here. Hermes' default tells whether a key is text, and without one a doubt is refused.
    kind = releases.known_to(None).default_type(tuple(map(str, key[1:])))
    is_text = kind == "str" or (kind not in ("int", "float", "bool") and _NAMES_TEXT.fullmatch(str(key[-1])))
    if isinstance(value, bool):
        if is_text and typed.lower() in ("yes", "no"):  # such as the language code of Norwegian
            read = str(value).lower()
            yield Problem(key, f"is read as {read}, and Hermes expects text. Put it in quotes, or write {read}.")
        elif kind == "str" and typed == "on":
            put(settings, key, typed)
    elif is_text:
        put(settings, key, typed)
    elif kind in ("int", "float") and re.fullmatch(r"[-+]?\d+", typed):
        put(settings, key, int(typed))
    elif _MISLEADING.fullmatch(typed) or (typed.startswith("+") and kind != "float"):
        yield Problem(key, f"is read as the number {value}. Put it in quotes, or write the number in plain digits.")


def parsed(settings: Data, numbers: dict[Key, int | float | None]) -> tuple[Declaration | None, list[Problem]]:
    """Parse the settings that `restore` has changed, with the number in each place where its text is refused."""
    declaration, problems = parse(settings)
    if not_as_text := [problem.key for problem in problems if numbers.get(problem.key) is not None]:
        for key in not_as_text:
            put(settings, key, numbers[key])
        declaration, problems = parse(settings)
    note = " It is taken as typed, as if it were in quotes."
    misleading = {key for key, number in numbers.items() if number is None}
    noted = [replace(each, message=each.message + note) if each.key in misleading else each for each in problems]
    return declaration, noted


def _reads_as(typed: str, value: float) -> bool:
    try:
        return bool(yaml.safe_load(typed) == value)
    except (yaml.YAMLError, ValueError):
        return False


def put(settings: Data, key: Key, value: Any) -> None:
    parent: Any = settings
    for step in key[:-1]:
        parent = parent[step]
    parent[key[-1]] = value
