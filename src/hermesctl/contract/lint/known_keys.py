"""The names that a release of Hermes reads, and what we say of a config. `scripts/lock` makes the tables."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.contract.lint.key_paths import KeyPaths

TABLES = Path(__file__).with_name("tables")  # one for each tested release


@dataclass(frozen=True)
class Remark:
    id: str  # of the audit's finding
    key: tree.KeyPath  # or the name of a variable
    text: str  # it follows the key
    fails: bool = False  # the audit, so that `validate` refuses it
    entry: str = ""  # the one in the key's list that the text is about

    def __str__(self) -> str:
        return f"{tree.dotted(self.key)}{':' if self.entry else ''} {self.after_the_key}"

    @property
    def after_the_key(self) -> str:
        return f"{self.entry} {self.text}".lstrip()


@dataclass(frozen=True)
class KnownKeys:
    types: dict[str, str]  # by dotted key, the type of each default, sections included
    paths: list[str]  # the other keys that it reads, as `KeyPaths` takes them
    unplaced: list[str]  # the keys that it reads in a section that we could not tell
    into_extra: list[str]  # the blocks of a platform whose keys all reach its adapter, such as platforms.*.extra
    variables: list[str]  # one that ends in _ begins names that are put together
    withheld: list[str]  # the variables that its terminal and cron scripts never get
    platforms: list[str]
    toolsets: list[str]
    tools: list[str]
    lacks: list[str]  # the features whose packages are not installed
    reads_lists_in_text: bool  # of toolsets
    filters_take_patterns: bool  # of MCP servers

    @cached_property
    def keys(self) -> KeyPaths:
        return KeyPaths([*self.types, *self.paths], self.unplaced, self.platforms, self.into_extra)

    def reads(self, variable: str) -> bool:
        starts = tuple(name for name in self.variables if name.endswith("_") and name.count("_") > 1)
        return variable in self.variables or variable.startswith(starts)


def of_releases(*versions: str) -> KnownKeys:
    """Return, of tested releases, all that any of them reads, and only what all of them lack."""
    every: list[Data] = [json.loads((TABLES / f"{version}.json").read_text()) for version in versions]

    def joined(lists: Iterable[list[str]]) -> list[str]:
        return list(dict.fromkeys(word for lines in lists for word in " ".join(lines).split()))

    names = ("paths", "unplaced", "into_extra", "variables", "withheld", "platforms", "toolsets", "tools")
    return KnownKeys(
        types={name: kind for each in every for kind in each["types"] for name in joined([each["types"][kind]])},
        lacks=[name for name in every[0]["lacks"] if all(name in each["lacks"] for each in every)],
        reads_lists_in_text=every[-1]["reads_lists_in_text"],
        filters_take_patterns=every[-1]["filters_take_patterns"],
        **{name: joined(each[name] for each in every) for name in names},
    )
