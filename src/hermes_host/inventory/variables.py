"""Variables as Ansible resolves them, with the place where each is written. This uses Ansible's private interfaces.

Ansible's own errors quote the file around the fault, so none of their text is passed on unread.
"""

import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import redirect_stderr, suppress
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

import yaml

from hermes_host.declaration.problems import Key, closest
from hermesctl.base import tree, yamlfile
from hermesctl.base.files import Data

GROUP = "hermes_hosts"
_YAML_SUFFIXES = (".yaml", ".yml")
_LOOKUP = re.compile(r"\b(lookup|query|q)\s*\(")
_REFERENCE = re.compile(r"\{\{ *(\w+) *\}\}")
_CHANGED_BY_YAML = re.compile(r"(?i)\+\d|-?0\w|\d+[:_]\d|\d+\.\d+0\b|(yes|no|on|off)$")
_AS_TEXT = "If the braces are meant as text, put !unsafe before the value."


class Unresolved(Exception):
    def __init__(self, advice: str, *, is_mistake: bool = False) -> None:
        self.advice = advice
        self.is_mistake = is_mistake  # as opposed to a value that is only out of reach here


class YamlText:
    def __init__(self, text: str) -> None:
        self._text = text.removeprefix("\ufeff")
        self.lines = re.split("\r\n|[\r\n\x85\u2028\u2029]", self._text)  # as YAML counts them

    def rest_of_the_line(self, line: int, column: int) -> str:
        return "".join(self.lines[line : line + 1])[column:]  # both count from 0, as in PyYAML's marks

    @cached_property
    def comments(self) -> dict[tuple[int, int], str]:
        """Return the comment that ends each value without quotes, by the line and column at which the value begins."""
        found = {}
        with suppress(yaml.YAMLError):
            for event in yaml.parse(self._text, yamlfile.LOADER) if " #" in self._text else ():
                start, end = event.start_mark, event.end_mark
                if isinstance(event, yaml.ScalarEvent) and not event.style and start and end:
                    found[start.line + 1, start.column + 1] = self.rest_of_the_line(end.line, end.column).rstrip()
        return {place: rest for place, rest in found.items() if rest.lstrip().startswith("#")}


_read = lru_cache(maxsize=32)(YamlText)  # many hosts share a file


def _beside_the_inventory(templar: Any, raw: Data) -> Any:
    """Return a copy whose lookups try the inventory's folder first. Ansible tries only the play's, or the current."""
    folders = [folder for folder in (raw.get("inventory_dir"), *raw.get("ansible_search_path", ())) if folder]
    return templar.copy_with_new_env(available_variables=raw | {"ansible_search_path": folders})


def _with_lookups_cached(templar: Any) -> Any:
    """Have it render each template with a lookup only once, as that may be slow or ask for a key's touch.

    The same text in two places is two lookups, and so is one place for two hosts: the answers may differ.
    """
    variables, outcomes = templar.available_variables, dict[int, tuple[str, Future[Any]]]()

    class Engine(type(templar._engine)):  # type: ignore[misc]
        def _compile_template(self, template: str, options: Any) -> Any:
            render = super()._compile_template(template, options)
            if not _LOOKUP.search(template) or self.available_variables is not variables:
                return render
            if id(template) not in outcomes:
                outcome = Future[Any]()
                try:
                    outcome.set_result(render(variables))
                except Exception as error:
                    outcome.set_exception(error)
                outcomes[id(template)] = template, outcome  # with the template, so that its id stays taken
            return lambda _: outcomes[id(template)][1].result()

    templar._engine.__class__ = Engine
    return templar


class Variables:
    def __init__(self, raw: Data, templar: Any, loader: Any, read_from: Sequence[Path] = ()) -> None:
        self._raw, self.loader = raw, loader
        self._templar = _with_lookups_cached(_beside_the_inventory(templar, raw))
        self.read_from = read_from  # the inventory's own files, unless a playbook has read them
        self._file = cache(lambda path: _read(plain(loader.get_text_file_contents(path))))

    def names(self) -> list[str]:
        return [name for name in self._raw if isinstance(name, str)]

    def value(self, key: Key) -> Any:
        """Return plain data, with every template, lookup and vault value resolved."""
        found: Any = self._raw
        for step in key:
            found = found if isinstance(found, Mapping) else self._resolved(found)
            found = found.get(str(step)) if isinstance(found, Mapping) else None
        return self._resolved(found)

    def value_if_known(self, key: Key) -> Any:
        with suppress(Unresolved):
            return self.value(key)
        return None

    def decrypted(self, content: bytes) -> bytes | None:
        from ansible.errors import AnsibleError

        with suppress(AnsibleError), redirect_stderr(io.StringIO()):
            return bytes(memoryview(self.loader._vault.decrypt(content)))  # without Ansible's tags
        return None

    def after_the_colon(self, key: Key) -> str | None:
        """Return the rest of a key's line. Ansible keeps no place of a true, a false or a null, so the key must do."""
        return next((rest for each in reversed(self._trail(key)[-2:]) if (rest := self._after(each)) is not None), None)

    def _after(self, name: Any) -> str | None:
        found = isinstance(name, str) and re.match(rf"\W?{re.escape(name)}\W? *:(.*)", self._written_from(name))
        return found[1].rstrip() if found else None

    def spelling(self, key: Key) -> str | None:
        """Return how a true or false is written. YAML reads `off`, `no` and `false` alike."""
        found = re.match(r" *(?:&\S+ +)?(\w+)", self.after_the_colon(key) or "")
        return found[1] if found else None

    def as_written(self, name: str) -> Iterator[tuple[Key, Any, str]]:
        """Yield each value within a variable that resolves, with the rest of its line from where it begins."""
        for key, value in _leaves((name,), self._templar.template(self._raw[name])):
            yield key, plain(value), self._written_from(value)

    def before_comments(self, name: str) -> Iterator[tuple[Key, Any, str]]:
        """Yield each value within a variable that has no quotes and a comment after it, with that comment.

        A plain reference to another variable is followed. No template is run, as a lookup may be slow.
        """

        def within(key: Key, raw: Any, followed: tuple[str, ...]) -> Iterator[tuple[Key, Any, str]]:
            for place, value in _leaves(key, raw):
                if rest := self.after_the_colon(place) if value is None else self._comment_after(value):
                    yield place, plain(value), rest
                other = isinstance(value, str) and _REFERENCE.fullmatch(value)
                if other and other[1] in self._raw and other[1] not in followed:
                    yield from within(place, self._raw[other[1]], (*followed, other[1]))

        return within((name,), self._raw[name], (name,))

    def _comment_after(self, value: Any) -> str | None:
        origin = origin_of(value)
        is_placed = origin and origin.path and origin.col_num
        return self._file(origin.path).comments.get((origin.line_num, origin.col_num)) if is_placed else None

    def file_of(self, name: str) -> Path | None:
        """Return the file of a value. Of a variable that is set twice, Ansible keeps the first key and last value."""
        origins = map(origin_of, (self._raw.get(name), *self._trail((name,))))
        paths = (origin.path for origin in origins if origin and origin.path)
        return next(map(Path, paths), None)

    def _written_from(self, value: Any) -> str:
        origin = origin_of(value)
        if not (origin and origin.path and origin.line_num and origin.col_num):
            return ""
        return self._file(origin.path).rest_of_the_line(origin.line_num - 1, origin.col_num - 1)

    def keys(self, name: str) -> Any:
        """Return a mapping's keys without its values, which stay unread where that is possible."""
        found = self._raw[name] if isinstance(self._raw[name], Mapping) else self.value((name,))
        return dict.fromkeys(map(plain, found)) if isinstance(found, Mapping) else found

    def template(self, key: Key) -> str:
        """Return a template as it is written, or nothing for any other value."""
        return str(found) if isinstance(found := self._trail(key)[-1], str) and "{{" in found else ""

    def is_in_the_clear(self, key: tree.KeyPath) -> bool:
        """Return whether this is text that stands in a file as it is: no template, `!vault` or encrypted file."""
        found = tree.get(self._raw, key, None)
        origin = origin_of(found)
        if not (found and isinstance(found, str) and origin and origin.path and Path(origin.path).is_file()):
            return False
        from ansible.parsing.vault import is_encrypted
        from ansible.template import is_trusted_as_template

        is_a_template = re.search(r"{[{%#]", found) and is_trusted_as_template(found)
        return not (is_a_template or is_encrypted(Path(origin.path).read_bytes()))

    def place(self, key: Key) -> str:
        """Return FILE:LINE of a key, or of the nearest thing above it that is written down."""
        for origin in map(origin_of, reversed(self._trail(key))):
            if origin and origin.path:
                return f"{short(origin.path)}:{origin.line_num}" if origin.line_num else short(origin.path)
        return short(self._raw.get("inventory_file") or "")

    def yaml_sources(self, names: Iterable[str]) -> dict[str, str]:
        """Return the text of each YAML file that these variables, or the vault variables, come from."""
        names = [*names, *(name for name in self.names() if name.startswith("vault_"))]
        origins = [origin_of(item) for name in names for item in self._trail((name,))]
        paths = {self._raw.get("inventory_file"), *(origin.path for origin in origins if origin)}
        return {
            short(path): plain(self.loader.get_text_file_contents(path))
            for path in sorted(filter(None, paths))
            if Path(path).suffix in _YAML_SUFFIXES or Path(path).parent.name in ("group_vars", "host_vars")
        }

    def _trail(self, key: Key) -> list[Any]:
        """Return the keys and values on the way down. Ansible tags them with their origin."""
        found: Any = self._raw
        trail: list[Any] = [None]
        for step in key:
            if isinstance(found, Mapping) and step in found:
                written_key, found = next(name for name in found if name == step), found[step]
                trail += [found, written_key] if isinstance(found, Mapping | list) else [written_key, found]
            elif isinstance(found, list) and isinstance(step, int):
                found = found[step]
                trail.append(found)
            else:
                break
        return trail

    def _refuse_silent_changes(self, raw: Any) -> None:
        from ansible.template import is_trusted_as_template

        texts = [text for _, text in tree.strings(raw)]
        # In a script or a secret `{# ... #}` is text, but a template drops it as a comment.
        for text in texts:
            name = _REFERENCE.fullmatch(text)
            if any(
                is_trusted_as_template(each) and "{#" in each
                for each in (text, name and self._raw.get(name[1]))
                if isinstance(each, str)
            ):
                raise Unresolved(f"holds `{{#`, from where Ansible would drop a part. {_AS_TEXT}", is_mistake=True)
        # Within other text, a template would put 83 where the variable says 0123.
        for text in filter(is_trusted_as_template, texts):
            for name in () if _REFERENCE.fullmatch(text) else _REFERENCE.findall(text):
                value = self._raw.get(name)
                typed = (self.spelling((name,)) or "") if isinstance(value, bool) else self._written_from(value)
                if isinstance(value, int | float) and _CHANGED_BY_YAML.match(typed):
                    kind = "word" if isinstance(value, bool) else "number"
                    advice = f"refers to {name}, which YAML reads as another {kind} than was typed. Put that in quotes."
                    raise Unresolved(advice, is_mistake=True)

    def _resolved(self, raw: Any) -> Any:
        from ansible.errors import AnsibleError

        try:
            self._refuse_silent_changes(raw)
            with redirect_stderr(io.StringIO()):  # Ansible's warnings quote the file
                return plain(self._templar.template(raw))
        except RecursionError:
            raise Unresolved("refers to itself.", is_mistake=True) from None
        except AnsibleError as error:
            raise _explain(error, raw, self.names(), getattr(self.loader, "locked_vaults", ())) from None


def _leaves(key: Key, value: Any) -> Iterator[tuple[Key, Any]]:
    if isinstance(value, Mapping | list):
        for step in value if isinstance(value, Mapping) else range(len(value)):
            yield from _leaves((*key, plain(step)), value[step])
    else:
        yield key, value


def _explain(error: Exception, raw: Any, names: list[str], locked_vaults: Iterable[str]) -> Unresolved:
    kind, text = type(error).__name__, str(error)
    if "Syntax" in kind or "Syntax error" in text:
        return Unresolved(f"is not a valid template. {_AS_TEXT}", is_mistake=True)
    if undefined := re.search(r"'(\w+)' is undefined", text):
        # Braces in the middle of a secret make a part of it look like a name.
        is_within_text = isinstance(raw, str) and not re.fullmatch(r"\s*\{\{.*\}\}\s*", raw, re.DOTALL)
        if is_within_text and f"{{{{{undefined[1]}" in raw and not undefined[1].startswith("vault_"):
            is_a_name = bool(re.fullmatch(r"[a-z]+(_[a-z]+)+", undefined[1]))
            return Unresolved(f"holds braces around a name that is not defined. {_AS_TEXT}", is_mistake=not is_a_name)
        if locked := ", ".join(sorted(locked_vaults)):
            return Unresolved(f"refers to {undefined[1]}, and {locked} cannot be opened. Check the vault password.")
        hint = "" if undefined[1].startswith("vault_") else f" {_AS_TEXT}"
        if near := closest(undefined[1], names, cutoff=0.95):
            return Unresolved(f"refers to {undefined[1]}, which is not defined. Did you mean {near}?", is_mistake=True)
        return Unresolved(f"refers to {undefined[1]}, which is not defined. Define it, or open its vault.{hint}")
    if "vault" in text.lower() and "decrypt" in text.lower():
        return Unresolved("cannot be decrypted. Give Ansible the vault password, with vault_password_file.")
    if "Unable to access the file" in text:
        return Unresolved("looks up a file that cannot be read. Put it beside the inventory, or correct its name.")
    return Unresolved(f"cannot be resolved: its template or lookup failed ({kind}). Try it in a debug task.")


def plain(value: Any) -> Any:
    """Return a value without Ansible's tags and lazy containers."""
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    from ansible.utils.vars import transform_to_native_types

    return transform_to_native_types(value, redact=False)


def origin_of(value: Any) -> Any:
    from ansible._internal._datatag._tags import Origin

    return Origin.get_tag(value)


def short(path: str) -> str:
    here = Path.cwd()
    return str(Path(path).relative_to(here)) if Path(path).is_relative_to(here) else str(path)
