"""Nested settings, addressed by key path."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from hermesctl.base.files import Data

KeyPath = tuple[str, ...]

MISSING: Any = object()

# An entry here is one unit: a leftover `url` beside a declared `command` would change what it means.
_WHOLE_ENTRIES = {"mcp_servers", "providers"}


def leaves(data: Data, prefix: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """Yield each separately owned setting, with its value."""
    for key, value in data.items():
        path = (*prefix, key)
        if isinstance(value, dict) and not (len(path) == 2 and path[0] in _WHOLE_ENTRIES):
            yield from leaves(value, path)
        else:
            yield path, value


def strings(data: Any, prefix: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], str]]:
    """Yield each piece of text at any depth, lists included."""
    if isinstance(data, str):
        yield prefix, data
    elif isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from strings(value, (*prefix, key))


def get(data: Any, path: Iterable[str], default: Any = MISSING) -> Any:
    for key in path:
        if not isinstance(data, dict) or key not in data:
            return default
        data = data[key]
    return data


def section(data: Any, *path: str) -> Data:
    """Return the mapping at this path, which is empty if anything else stands there."""
    return found if isinstance(found := get(data, path), dict) else {}


def nested(path: Sequence[str], value: Any) -> Data:
    """Return a config that holds this one setting."""
    return {path[0]: nested(path[1:], value) if path[1:] else value}


def merged(base: Data, declared: Data, dropped: Iterable[KeyPath] = ()) -> Data:
    """Return a copy of `base` without the dropped paths, and with every declared setting."""
    result: Data = mapped(base, lambda value: value)  # unlike deepcopy, it parts what a YAML alias joined
    for path in dropped:
        _remove(result, path)
    for path, value in leaves(declared):
        parent = result
        for key in path[:-1]:
            if not isinstance(parent.get(key), dict):
                parent[key] = {}
            parent = parent[key]
        parent[path[-1]] = copy.deepcopy(value)
    return result


def platform_blocks(name: str) -> list[KeyPath]:
    """Return the five places in which Hermes takes a chat platform's settings."""
    nested = [(*at, name, *inner) for at in (("platforms",), ("gateway", "platforms")) for inner in (("extra",), ())]
    return [*nested, (name,)]


def dotted(path: Iterable[object]) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).removeprefix(".")


def mapped(data: Any, convert: Callable[[Any], Any]) -> Any:
    """Return a copy in which each value is converted that is neither a mapping nor a list."""
    if isinstance(data, dict):
        return {key: mapped(value, convert) for key, value in data.items()}
    return [mapped(item, convert) for item in data] if isinstance(data, list) else convert(data)


def _remove(data: Data, path: KeyPath) -> None:
    key, rest = path[0], path[1:]
    if not rest:
        data.pop(key, None)
    elif get(data, path) is not MISSING:
        _remove(data[key], rest)
        if not data[key]:
            del data[key]
