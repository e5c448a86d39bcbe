"""Hermes' version numbers, which a release that is declared by its commit has only in its source."""

import re
import tomllib
from pathlib import Path

from hermesctl.base import files, tree
from hermesctl.contract import layout
from hermesctl.hermes import records


def in_use() -> tuple[str, str]:
    """The number and, if the inventory names the release by one, its commit."""
    record = records.release()
    if is_a_number(record["version"]):
        return record["version"], ""
    source = layout.RELEASES / record["id"] / "src"
    return of_the_source(source), files.read_text(source / ".git/HEAD").strip()


def is_a_number(version: str) -> bool:
    """Return false for the name of a release that is declared by its commit."""
    return bool(re.fullmatch(r"\d+(\.\d+)+", version))


def of_the_source(source: Path) -> str:
    """Empty if it gives none."""
    written = tree.get(tomllib.loads(files.read_text(source / "pyproject.toml")), ("project", "version"), "")
    return ".".join(re.findall(r"\d+", written)[:3])


def parts(number: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", number)]


def is_later(number: str, than: str) -> bool:
    """Not if the other's number is unknown."""
    return parts(number) > parts(than) > [0, 0, 0]
