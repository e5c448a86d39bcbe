"""The MCP servers of an old config that hermes-host has as presets."""

import json
import re
from pathlib import PurePath

from hermes_host.declaration import pins
from hermesctl.base.files import Data

_RUNNERS = ("npx", "bunx", "pnpx")


def as_preset(entry: Data) -> tuple[str, Data] | None:
    """The preset's name, and what is left of the entry. The preset brings the program, and its own way to start it."""
    words = list(map(str, entry.get("args") or ()))
    for name, preset in pins.PRESETS.items() if PurePath(str(entry.get("command"))).name in _RUNNERS else ():
        [package] = json.loads(pins.npm_files(name)["package.json"])["dependencies"]
        at = next((at for at, word in enumerate(words) if re.fullmatch(rf"{re.escape(package)}(@\S+)?", word)), None)
        if at is not None:
            rest = {key: value for key, value in entry.items() if key not in ("command", "args")}
            own = _without(
                words[at + 1 :], {word for word in preset.args if word.startswith("-")} | {"--no-sandbox", "--browser"}
            )
            return name, rest | ({"args": own} if own else {})
    return None


def _without(words: list[str], flags: set[str]) -> list[str]:
    """Also without the value that follows such a flag."""
    kept, is_dropped = [], False
    for word in words:
        is_dropped = word.partition("=")[0] in flags if word.startswith("-") else is_dropped
        kept += [] if is_dropped else [word]
    return kept
