"""Hermes' version numbers, which a release that is declared by its commit has only in its source."""

import re
import tomllib
from pathlib import Path

from hermesctl.base import files, tree
from hermesctl.base.versions import numbers
from hermesctl.contract import layout
from hermesctl.hermes import records


def in_use() -> tuple[str, str]:
    """Return the number of the release in use, and its commit if the inventory names one."""
    record = records.installed_release()
    if is_a_number(record.version):
        return record.version, ""
    source = layout.RELEASES / record.id / "src"
    return of_the_source(source), files.read_text(source / ".git/HEAD").strip()


def is_a_number(version: str) -> bool:
    """Return false for the name of a release that is declared by its commit."""
    return bool(re.fullmatch(r"\d+(\.\d+)+", version))


def of_the_source(source: Path) -> str:
    """Return the number that the source names, which is empty if it names none."""
    written = tree.get(tomllib.loads(files.read_text(source / "pyproject.toml")), ("project", "version"), "")
    return ".".join(map(str, numbers(written)[:3]))


def is_later(number: str, than: str) -> bool:
    """Return whether the first release is later. None is later than one whose number is unknown."""
    return numbers(number) > numbers(than) > (0, 0, 0)
