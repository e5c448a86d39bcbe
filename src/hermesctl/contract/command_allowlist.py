"""Hermes' list of the commands that need no approval. An answer of "Always" adds a whole class of commands to it."""

import re
from fnmatch import fnmatchcase
from typing import Any

from hermesctl.base.files import Data

KEY = "command_allowlist"

# The classes that Hermes names as it meets them, and has in no table.
_UNLISTED = {
    "execute_code": "any Python code in the tool execute_code, which can start any command",
    "ssh_config_write": "any change of the SSH client's config",
    "shell command via *": "any command that is handed to a shell, as by sh -c",
    "arbitrary program execution via *": "any program that this option starts",
    "command parser limit *": "any command that is too long or too tangled for Hermes to judge",
    "plugin_rule:*": "whatever that plugin's rule would ask about",
    "tirith:*": "whatever that rule of the command scanner finds",
}


def entries(config: Data) -> list[Any]:
    value = config.get(KEY) or []
    return value if isinstance(value, list) else [value]


def of_a_class(entry: str, classes: dict[str, str]) -> str | None:
    """Return, in words, the class that an entry stands for. `classes` is in the answer of `bridge.guards`."""
    if entry in classes:
        return f"every dangerous command of the class {classes[entry]}"
    return next((words for name, words in _UNLISTED.items() if fnmatchcase(entry, name)), None)


def of_a_glob(entry: str) -> str | None:
    """Return, in words, what an entry with wildcards stands for. A regular expression stands for nothing."""
    if not set(entry) & set("*?[") or re.search(r"^\^|\\[sbdw]", entry):
        return None
    return "every command of that form, however dangerous" if entry.strip("* ") else "every single command"
