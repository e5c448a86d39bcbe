"""Which settings are at Hermes' own default. `scripts/lock` renews the table, which holds digests and not values."""

import json
import sys
from functools import cache
from typing import Any

from hermes_host import pins
from hermesctl import files, tree
from hermesctl.files import Data

TABLE = "hermes-defaults.txt"


def table(defaults: Data) -> str:
    lines = [_line(key, value) for key, value in tree.leaves(defaults)]
    lines += [f"{tree.dotted(key)} is text" for key, value in tree.leaves(defaults) if isinstance(value, str)]
    return "".join(f"{line}\n" for line in sorted(lines))


def is_default(key: tree.KeyPath, value: Any) -> bool:
    return _line(key, value) in _lines()


def is_text(key: tree.KeyPath) -> bool:
    return f"{tree.dotted(key)} is text" in _lines()


@cache
def _lines() -> set[str]:
    return set(pins.text(TABLE).splitlines())


def _line(key: tree.KeyPath, value: Any) -> str:
    return f"{tree.dotted(key)} {files.digest(value)[:8]}"


if __name__ == "__main__":
    print(table(json.load(sys.stdin)), end="")
