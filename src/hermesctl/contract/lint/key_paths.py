"""The key paths that a release reads, and the keys of a config that are on none of them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from hermesctl.base.tree import KeyPath, dotted

ANY = "*"
_HOLD_PLATFORMS = ((), ("platforms",), ("gateway",), ("gateway", "platforms"))


class KeyPaths:
    """Dotted paths, in which * is a name of the user's own or an entry of a list.

    `a.*.b` admits any mapping under `a`, and `a.*` any value. Nothing is judged under a key at which all paths end.
    """

    def __init__(
        self, paths: Iterable[str], unplaced: Collection[str], platforms: Collection[str], into_extra: Collection[str]
    ) -> None:
        self._paths, self._platforms, self._into_extra = set(paths), platforms, into_extra
        self._unplaced = unplaced
        self._children: dict[str, set[str]] = defaultdict(set)
        for path in self._paths:
            while path:
                path, _, name = path.rpartition(".")
                self._children[path].add(name)
                if path in self._paths:
                    break

    def names_in(self, section: KeyPath) -> set[str]:
        """Return the keys that are read by name in a section of a config."""
        return {name for each in self._patterns(section) for name in self._children.get(each, ())} - {ANY}

    def unread(self, value: Any, path: KeyPath = ()) -> Iterator[KeyPath]:
        """Yield each key that is not read, but none below it. A number in a path is a place in a list."""
        if not (value and isinstance(value, dict | list)):
            return
        patterns = [each for each in self._patterns(path) if each in self._children]
        if not patterns:
            return
        names = self.names_in(path).union(self._unplaced if path else ())
        entries: Iterable[tuple[Any, Any]] = value.items() if isinstance(value, dict) else enumerate(value)
        for name, below in entries:
            if isinstance(value, list) or name in names or self._is_the_users_own(path, name, below, patterns):
                yield from self.unread(below, (*path, name))
            else:
                yield (*path, name)

    def _is_the_users_own(self, section: KeyPath, name: Any, value: Any, patterns: list[str]) -> bool:
        if section in _HOLD_PLATFORMS:
            return name in self._platforms and (not section or bool(self.names_in((*section, name))))
        if not isinstance(value, dict | None) and name in self.names_in((*section, ANY)):
            return False  # a setting of an entry, one level too high
        if f"{patterns[0]}.{ANY}" in self._paths:
            return True
        takes_entries = isinstance(value, dict | list) and any(ANY in self._children[each] for each in patterns)
        if not takes_entries:
            return False
        is_a_section = any(each in self._children for each in map(dotted, self.places(name)))
        if isinstance(value, list):
            return not (is_a_section and (name,) in self.places(name))
        is_moved = is_a_section and not value.keys() & self.names_in(
            (*section, ANY)
        )  # it stands among built-in entries
        return not (is_moved or get_close_matches(str(name), self.names_in(section), 1, 0.8))

    def _patterns(self, path: KeyPath) -> list[str]:
        """Return the known paths that stand for a key, the most literal first."""
        found = []
        for spelling in self._spellings(path):
            patterns = [""]
            for depth, name in enumerate(spelling):
                is_wild = spelling[:depth] not in _HOLD_PLATFORMS or name in self._platforms
                steps = dict.fromkeys([name, ANY] if is_wild else [name])
                patterns = [
                    f"{each}.{step}" if each else step
                    for each in patterns
                    for step in steps
                    if step in self._children.get(each, ())
                ]
            found += patterns
        return found

    def _spellings(self, path: KeyPath) -> list[KeyPath]:
        """Return the path, and those that Hermes makes of it as it merges a platform's blocks."""
        found = [path]
        for holder in _HOLD_PLATFORMS:
            at = len(holder)
            if path[:at] == holder and path[at:] and path[at] in self._platforms:
                blocks, rest = [dotted((*holder, name)) for name in (ANY, path[at])], path[at + 1 :]
                if any(f"{each}.extra" in self._into_extra for each in blocks) and (holder or rest[:1] == ("extra",)):
                    found.append(("platforms", path[at], *rest))
                if any(each in self._into_extra for each in blocks):
                    found.append(("platforms", path[at], "extra", *rest))
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[KeyPath]]:
        found = defaultdict(list)
        for section, names in self._children.items():
            for name in names - {ANY}:
                found[name].append((*section.split("."), name) if section else (name,))
        return found

    @property
    def names(self) -> Collection[str]:
        """Return every name that is read anywhere."""
        return self._by_name.keys()

    def places(self, name: str) -> list[KeyPath]:
        """Return the paths at which a name is read."""
        return self._by_name.get(name, [])
