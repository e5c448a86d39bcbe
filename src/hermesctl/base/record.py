"""Records as dataclasses, for those that are written anew if they are damaged."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from hermesctl.base import files, log, typed
from hermesctl.base.typed import T


def load(cls: type[T], path: Path) -> T:
    """Read a record. A field that is missing or has lost its shape gets its default."""
    shapes = {each.name: each.type for each in fields(cls)}  # type: ignore[arg-type]
    found = files.read_ledger(path, **shapes)
    return typed.load(cls, {name: found[name] for name in shapes if name in found}, path.name)


def entry(cls: type[T], data: Any) -> T | None:
    """Load one of a record's many entries, or return None if it is damaged."""
    with log.ignoring(typed.Mismatch):
        return typed.load(cls, data, cls.__name__)
    return None
