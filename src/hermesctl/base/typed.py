"""Dataclasses to and from JSON. Unlike pydantic, this runs with Debian's packages and inside Hermes' interpreter.

A field is stored under its name, or under its `metadata={"key": ...}`.
"""

from dataclasses import MISSING, Field, fields, is_dataclass
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, get_args, get_origin

from hermesctl.base.errors import Failure

T = TypeVar("T")
_KINDS = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "a mapping",
}


class Mismatch(Failure):
    """Data that does not fit its dataclass. The message names the key, and never the value."""


def load(cls: type[T], data: Any, where: str) -> T:
    """Return the data as `cls`, and refuse a key that is unknown, missing or mistyped. `where` begins the message."""
    loaded: T = _load(cls, data, where)
    return loaded


def dump(value: Any, cls: Any = None) -> Any:
    """Return JSON's form, without the fields that have their default, so that a new field changes no digest."""
    if is_dataclass(value):
        given = (each for each in fields(cls or value) if getattr(value, each.name) != default_of(each))
        return {_key(each): dump(getattr(value, each.name)) for each in given}
    if isinstance(value, dict):
        return {name: dump(item) for name, item in value.items()}
    return [dump(item) for item in value] if isinstance(value, list) else getattr(value, "value", value)


def default_of(field: Field[Any]) -> Any:
    return field.default if field.default_factory is MISSING else field.default_factory()


def _load(kind: Any, data: Any, where: str) -> Any:
    if kind is Any or (kind is str and type(data) is str):  # first, as most values are these
        return data
    shape, inner = _shape(kind), get_args(kind)
    if shape is UnionType:
        return _load(next((each for each in inner if _shape(each) is type(data)), inner[0]), data, where)
    if shape is Literal:
        if data not in inner:
            raise Mismatch(f"{where}: must be one of: {', '.join(inner)}.")
        return data
    if issubclass(shape, Enum):
        return kind(data)
    if type(data) is not shape:
        raise Mismatch(f"{where}: must be {_KINDS.get(shape, 'empty')}.")
    if is_dataclass(kind):
        return _load_fields(kind, data, where)
    if shape is dict:
        return {name: _load(inner[1], item, f"{where}.{name}") for name, item in data.items()}
    return [_load(inner[0], item, f"{where}[{at}]") for at, item in enumerate(data)] if shape is list else data


def _load_fields(cls: Any, data: dict[str, Any], where: str) -> Any:
    known = {_key(each): each for each in fields(cls)}
    for name in data.keys() - known.keys():
        raise Mismatch(f"{where}.{name}: is not known. Use one of: {', '.join(known)}.")
    for name in (name for name, each in known.items() if name not in data and default_of(each) is MISSING):
        raise Mismatch(f"{where}.{name}: is missing.")
    return cls(**{known[name].name: _load(known[name].type, item, f"{where}.{name}") for name, item in data.items()})


def _key(field: Field[Any]) -> str:
    return str(field.metadata.get("key", field.name))


def _shape(kind: Any) -> Any:
    return dict if is_dataclass(kind) else NoneType if kind is None else get_origin(kind) or kind
