"""Values that Hermes reads as another type than they have."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.contract.lint import restrictions
from hermesctl.contract.lint.known_keys import KnownKeys, Remark

_BY_PLATFORM = ("platform_toolsets", "known_plugin_toolsets")
_KINDS = {"list": "a list", "dict": "a mapping", "bool": "true or false", "int": "a number", "float": "a number"}
# Their defaults are missing, or say nothing of their types.
_BESIDES = {
    **dict.fromkeys((*_BY_PLATFORM, "mcp_servers", "platforms", "plugins"), "dict"),
    "plugins.enabled": "list",
    "agent.max_turns": "int",
}
_FOR_A_NUMBER = r"[-\d.]+|auto|false|none|null|unlimited|inf(inite|inity)?|.*\$\{.*"


def as_read(config: Data, known: KnownKeys) -> Data:
    """Return the config with the lists of toolsets that this release makes of text."""
    for key, text in list(tree.leaves(config)) if known.reads_lists_in_text else ():
        if isinstance(text, str) and (key[0] == "platform_toolsets" or key == ("agent", "disabled_toolsets")):
            names = [text] if key[0] == "agent" and text else text
            with suppress(ValueError, SyntaxError):
                names = ast.literal_eval(text) if text.strip().startswith("[") else names
            config = tree.merged(config, tree.nested(key, names))
    return config


def wrong(section: Data, known: KnownKeys, path: tree.KeyPath = ()) -> Iterator[Remark]:
    for name, value in section.items():
        key = (*path, name)
        default = _BESIDES.get(tree.dotted(key)) or known.types.get(tree.dotted(key))
        default = "list" if path and path[0] in _BY_PLATFORM else default
        if isinstance(value, dict) and default == "dict":
            yield from wrong(value, known, key)
        elif default in _KINDS and _is_misread(key, value, default):
            yield Remark("config.type", key, f"must be {_KINDS[default]}.", fails=restrictions.is_restriction(key))


def _is_misread(key: tree.KeyPath, value: Any, kind: str) -> bool:
    """Return whether Hermes silently misreads a value, as it does text in place of structure or of `false`."""
    if value in (None, "") or _KINDS[kind] == _KINDS.get(type(value).__name__):
        return False
    if key[0] in _BY_PLATFORM or value in ("false", "False"):
        return True
    if kind in ("int", "float"):
        return not re.fullmatch(_FOR_A_NUMBER, str(value), re.IGNORECASE)
    is_structure = kind in ("list", "dict") and key[0] not in ("fallback_providers", "model")
    return is_structure and not isinstance(value, bool | dict | list)
