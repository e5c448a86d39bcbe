"""What a release of Hermes knows, for checks that have no Hermes to ask. `scripts/lock` asks each for its table."""

import json
from dataclasses import dataclass
from functools import cache
from typing import Any

from hermes_host.declaration import pins
from hermesctl.base import files, tree

FOLDER = pins.HERE / "known"
FOR_A_NEW_HOST = "0.21.5"  # what `init` writes


@dataclass(frozen=True)
class Known:
    providers: list[str]
    aliases: dict[str, str]
    toolsets: list[str]
    defaults: dict[str, str]  # by dotted key, as `fingerprint` gives them

    def is_default(self, key: tree.KeyPath, value: Any) -> bool:
        return self.defaults.get(tree.dotted(key)) == fingerprint(value)

    def default_type(self, key: tree.KeyPath) -> str:
        return self.defaults.get(tree.dotted(key), "").partition(" ")[0]


def fingerprint(value: Any) -> str:
    return f"{type(value).__name__} {files.digest(value)[:8]}"


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


@cache
def tables() -> dict[str, Known]:
    """By version, from the oldest."""
    paths = sorted(FOLDER.glob("*.json"), key=lambda path: numbers(path.stem))
    return {path.stem: Known(**json.loads(path.read_text())) for path in paths}


def known_to(version: str | None) -> Known:
    """The table of the same series, or of the last one before it. For a bare commit, all that any release knows."""
    if version:
        return [table for name, table in tables().items() if numbers(name)[:2] <= numbers(version)[:2]][-1]
    every = tables().values()
    return Known(
        sorted({name for table in every for name in table.providers}),
        {alias: name for table in every for alias, name in table.aliases.items()},
        sorted({name for table in every for name in table.toolsets}),
        {key: value for table in every for key, value in table.defaults.items()},
    )
