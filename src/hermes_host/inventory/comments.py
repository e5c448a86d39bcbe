"""YAML ends a value without quotes at ` #`. Where the rest may belong to the value, the inventory must say so."""

import copy
import re
from collections.abc import Iterator
from typing import Any

from hermes_host.declaration.model import SETTINGS
from hermes_host.declaration.parse import parse
from hermes_host.declaration.problems import Key, Problem
from hermes_host.inventory.as_typed import put
from hermes_host.inventory.variables import Variables
from hermesctl.base.files import Data

CUT = "is cut at the #, where YAML begins a comment. Put the value in quotes, or two spaces before a comment."
_IS_WHOLE = re.compile(r"\S+://\S+|--?[\w-]+|[\d.:/]+")  # a URL, a flag, a number or an address has no space


def problems(variables: Variables, settings: Data) -> Iterator[Problem]:
    for name in (name for name in settings if name in SETTINGS and name != "hermes_secrets"):
        for key, value, rest in variables.before_comments(name):
            if value is None:  # such as `home_channel: #general`
                is_a_section = len(key) == 1 or (name != "hermes_config" and _takes(settings, key, {}))
                if re.fullmatch(r" #[^\s#]+", rest) and not is_a_section:
                    yield Problem(key, CUT)
            elif may_go_on(str(value), rest):
                # In hermes_config every value is taken, so only its look tells a sentence from a choice or a number.
                is_text = " " in str(value) if name == "hermes_config" else _takes(settings, key, f"{value}{rest}")
                if is_text:
                    yield Problem(key, CUT)


def may_go_on(value: str, rest: str) -> bool:
    """Return whether the rest of the line reads as `#12`, `#general` or `# 12`, or closes a quote of the value."""
    if not rest.startswith(" #") or _IS_WHOLE.fullmatch(value):
        return False
    is_within_quotes = any(value.count(quote) % 2 and rest.count(quote) % 2 for quote in "\"'`")
    return bool(re.match(r" #+[^\s#]", rest) or (re.match(r" # \d", rest) and value[-1:].isalpha()) or is_within_quotes)


def _takes(settings: Data, key: Key, value: Any) -> bool:
    put(tried := copy.deepcopy(settings), key, value)
    return not any(problem.key[: len(key)] == key for problem in parse(tried)[1])
