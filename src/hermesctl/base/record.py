"""Records with a type, for those that are written anew if they are damaged."""

from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from hermesctl.base import files, log, typed
from hermesctl.base.typed import T


def load(cls: type[T], path: Path) -> T:
    """Read a record. A field that is missing or has lost its shape gets its default."""
    stored, found = files.read_record(path), {}
    for each in fields(cls):  # type: ignore[arg-type]
        with suppress(KeyError, typed.Mismatch):
            found[each.name] = typed.load(each.type, stored[each.name], each.name)  # type: ignore[arg-type]
    return cls(**found)


def value(kind: type[T], path: Path, name: str) -> T | None:
    """Read a record that has only this field. Return None if the field is missing or has lost its shape."""
    with suppress(KeyError, typed.Mismatch):
        return typed.load(kind, files.read_record(path)[name], name)
    return None


def entry(cls: type[T], data: Any) -> T | None:
    """Load one of a record's many entries, or return None if it is damaged."""
    with log.ignoring(typed.Mismatch):
        return typed.load(cls, data, cls.__name__)
    return None
