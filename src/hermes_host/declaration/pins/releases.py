"""What a release of Hermes knows, for checks that have no Hermes to ask. `scripts/lock` asks each for its table."""

import json
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from hermes_host.declaration import pins
from hermesctl.base import files, tree
from hermesctl.base.versions import numbers
from hermesctl.contract.lint.known_keys import KnownKeys, of_releases

FOLDER = pins.HERE / "known"
FOR_A_NEW_HOST = "0.21.5"  # what `init` writes


@dataclass(frozen=True)
class Known:
    providers: list[str]
    aliases: dict[str, str]
    toolsets: list[str]
    extras: list[str]  # those that can be installed with it
    defaults: dict[str, str]  # by dotted key, as `fingerprint` gives them
    prices: dict[str, str]  # by "PROVIDER MODEL": input, output and cached input, in dollars for a million tokens
    addresses: dict[str, str]  # by provider: its base URL, and any variable that replaces that
    guards: dict[str, Any]  # the answer of `hermesctl.bridge.guards`
    versions: list[str]  # those that the table is of

    @cached_property
    def known_keys(self) -> KnownKeys:
        return _known_keys(*self.versions)

    def is_default(self, key: tree.KeyPath, value: Any) -> bool:
        return self.defaults.get(tree.dotted(key)) == fingerprint(value)

    def default_type(self, key: tree.KeyPath) -> str:
        return self.defaults.get(tree.dotted(key), "").partition(" ")[0]


def fingerprint(value: Any) -> str:
    return f"{type(value).__name__} {files.digest(value)[:8]}"


def has_an_installer(version: str) -> bool:
    return numbers(version) >= numbers(pins.FIRST_WITH_AN_INSTALLER)


@cache
def tables() -> dict[str, Known]:
    """Return the table of each tested release, from the oldest."""
    return {name: Known(**json.loads(pins.text(f"known/{name}.json")), versions=[name]) for name in pins.TESTED}


def known_to(version: str | None) -> Known:
    """Return the table of the same series, or of the last before it. A bare commit gets all that any release knows."""
    if version:
        return [table for name, table in tables().items() if numbers(name)[:2] <= numbers(version)[:2]][-1]
    every = tables().values()
    return Known(
        sorted({name for table in every for name in table.providers}),
        {alias: name for table in every for alias, name in table.aliases.items()},
        sorted({name for table in every for name in table.toolsets}),
        sorted({name for table in every for name in table.extras}),
        {key: value for table in every for key, value in table.defaults.items()},
        {key: value for table in every for key, value in table.prices.items()},
        {key: value for table in every for key, value in table.addresses.items()},
        list(every)[-1].guards,
        list(tables()),
    )


_known_keys = cache(of_releases)
