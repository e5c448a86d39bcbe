"""Where a platform's settings can be written, and a form in which those of any place can be compared."""

import json
import re
from collections.abc import Iterator
from typing import Any

from hermesctl.base import files, fingerprints, redact, tree
from hermesctl.base.files import Data
from hermesctl.contract import access_variables
from hermesctl.contract.platforms import PLATFORMS

ON, OFF = "true", "false"
UNFILLED = "a ${NAME} that is not filled in"
_SWITCH = dict.fromkeys(access_variables.ON, ON) | dict.fromkeys(("0", "false", "no", "off"), OFF)
_PLAIN = re.compile(r"""[\w@:!#+./=*, '"\[\]-]{0,1000}""")


def written(config: Data) -> Iterator[tuple[str, tree.KeyPath, Any]]:
    """Yield each setting of a platform in a config: the platform, the key and the value."""
    listed = (*tree.section(config, "platforms"), *tree.section(config, "gateway", "platforms"))
    for name in dict.fromkeys([*PLATFORMS, *access_variables.SWITCHES, *map(str, listed)]):
        for block in (("platforms", name), ("gateway", "platforms", name), ("gateway", name), (name,)):
            if section := tree.section(config, *block):
                yield from ((name, (*block, key), value) for key, value in section.items() if key != "extra")
                yield from ((name, (*block, "extra", key), v) for key, v in tree.section(section, "extra").items())


def turned_off(config: Data) -> set[str]:
    """Return the platforms that have `enabled: false` in some place."""
    return {name for name, key, value in written(config) if key[-1] == "enabled" and comparable(value) == OFF}


def is_plain(value: Any) -> bool:
    """Return whether a value is a switch, a number, a word or a list of ids, which a variable can hold too."""
    entries = value if isinstance(value, list | tuple | set | frozenset) else [value]
    return all(isinstance(each, str | int | float | None) and _PLAIN.fullmatch(str(each)) for each in entries)


def is_hidden(key: object, value: Any) -> bool:
    """Return whether a setting is a secret, or may get one from a variable."""
    return redact.is_secret_name(key) or "${" in str(value)


def concealed(value: Any) -> str:
    """Return a text by which a hidden value can be compared."""
    plain = comparable(value)
    return plain if plain in ("", ON, OFF) else f"a value with the fingerprint {fingerprints.of(plain.lower())}"


def comparable(value: Any) -> str:
    """Return the same text for a value in YAML, in a variable and in an adapter. Any longer text becomes a digest."""
    if not is_plain(value):
        return f"a value with the digest {files.digest(json.loads(json.dumps(value, default=str)))[:8]}"
    entries = value if isinstance(value, list | tuple | set | frozenset) else ["" if value is None else value]
    words = {word for each in entries for word in access_variables.ids(str(each))}
    return ",".join(sorted(_SWITCH.get(word.lower(), word.rstrip("/").removesuffix(".0")) for word in words))
