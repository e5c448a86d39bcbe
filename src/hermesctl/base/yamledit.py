"""Change values in YAML text and leave every other byte alone.

A round-trip library folds long strings anew, and drops the comments that follow a removed key.
Here the parser's own positions say which characters to replace, and the result is parsed to prove it.
"""

import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from yaml.composer import Composer

from hermesctl.base import tree, yamlfile
from hermesctl.base.errors import BadInput
from hermesctl.base.files import Data


class _Edit(NamedTuple):
    start: int
    end: int
    text: str = ""


def rewrite(text: str, new: Data, source: Path | str) -> str:
    """Return the smallest edit of `text` that parses to `new`."""
    if same(yamlfile.parse(text, source), new):
        return text
    return _first_proved(text, new, source, _edits(_plain(text), new, source))


def without_tabs(text: str, source: Path | str) -> str:
    """Return the same settings, in a form that PyYAML's slower parser takes too.

    Hermes 0.19.0 reads its admin lists with that one, and starts without them if it meets a tab outside quotes.
    """
    data, plain = yamlfile.parse(text, source), _plain(text)
    if _suits_both_parsers(text):
        return text
    spaced = _apply(plain, [_Edit(at.start, at.stop, plain[at].replace("\t", " ")) for at in _gaps(plain)])
    return _first_proved(text, data, source, filter(_suits_both_parsers, (spaced, _written_anew(plain, data))))


def same(left: Any, right: Any) -> bool:
    """Compare two values, and tell `true` from 1, as Hermes does."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(left[key], right[key]) for key in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    return type(left) is type(right) and repr(left) == repr(right)


def _plain(text: str) -> str:
    """Return the text with Unix line ends, the last line's included."""
    return re.sub(r"\r\n?", "\n", text).removesuffix("\n") + "\n" if text else ""


def _first_proved(original: str, new: Data, source: Path | str, candidates: Iterable[str]) -> str:
    line_end = next((each for each in ("\r\n", "\n", "\r") if each in original), "\n")
    for candidate in candidates:
        with suppress(BadInput):
            if same(yamlfile.parse(candidate, source), new):
                return candidate.replace("\n", line_end)
    raise BadInput(f"{source}: cannot be edited safely.\nWrite its values without tags such as !!omap, and run again.")


def _edits(text: str, new: Data, source: Path | str) -> Iterator[str]:
    """Yield the edited texts, from the finest edit to the coarsest."""
    for start in (text, _aliases_spelled_out(text)):
        # In forms that the positions do not foresee, such as `? key`, a coarser edit takes over.
        with suppress(BadInput, ValueError, IndexError):
            document, old = _Document(start), yamlfile.parse(start, source)
            if text_at_the_end := document.block_text_at_the_end(old, new):
                yield document.changed(old, tree.merged(new, text_at_the_end)).removesuffix("\n")
            yield document.changed(old, new)
    yield _written_anew(text, new)


def _written_anew(text: str, data: Data) -> str:
    return "".join(f"{comment}\n" for comment in _comments(text, slice(0, len(text)))) + yamlfile.dump(data)


def _suits_both_parsers(text: str) -> bool:
    try:
        return same(yaml.safe_load(text), yaml.load(text, yamlfile.LOADER))
    except yaml.YAMLError:
        return False


def _gaps(text: str) -> Iterator[slice]:
    """Yield what stands between the parser's tokens: spaces, line ends and comments."""
    position = 0
    for token in yaml.scan(text, yamlfile.LOADER):
        yield slice(position, max(position, token.start_mark.index))
        position = max(position, token.end_mark.index)


def _comments(text: str, span: slice) -> Iterator[str]:
    for gap in _gaps(text):
        yield from re.findall("#.*", text[max(gap.start, span.start) : min(gap.stop, span.stop)])


def _aliases_spelled_out(text: str) -> str:
    """Replace each alias with its value, which an edit under the anchor would change. Hermes writes anchors."""
    finder = _AliasFinder(text)
    finder.get_single_node()
    spelled_out = [
        _Edit(event.start_mark.index, event.end_mark.index, _inline(_value(node))) for event, node in finder.aliases
    ]
    return _apply(text, spelled_out)


class _AliasFinder(Composer, yamlfile.LOADER):
    """The reader's parser, under the composer that is written in Python and so can be watched."""

    def __init__(self, text: str) -> None:
        yamlfile.LOADER.__init__(self, text)
        Composer.__init__(self)
        self.aliases: list[tuple[Any, yaml.Node]] = []

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event = self.peek_event()
        if isinstance(event, yaml.AliasEvent):
            self.aliases.append((event, self.anchors[event.anchor]))
        return super().compose_node(parent, index)


class _Document:
    def __init__(self, text: str) -> None:
        self.text = text

    def changed(self, old: Data, new: Data) -> str:
        root = yaml.compose(self.text, yamlfile.LOADER)
        if root is None:
            return self.text + yamlfile.dump(new)
        if _is_block(root) and new and not _loses_a_merged_key(root, old, new):
            return _apply(self.text, list(self._mapping(root, old, new)))
        gap = "" if root.start_mark.column == 0 else "\n"
        span = slice(root.start_mark.index, self._end(root))
        return _apply(self.text, [_Edit(span.start, span.stop, gap + self._anew(new, span, 0)[:-1])])

    def block_text_at_the_end(self, old: Data, new: Data) -> Data:
        """Return the setting whose `|` or `>` text differs only by the line end that we added to the file, if any."""
        node, path = yaml.compose(self.text, yamlfile.LOADER), []
        while isinstance(node, yaml.MappingNode) and _is_block(node):
            key, node = node.value[-1]
            path.append(key.value)
        written, wanted = tree.get(old, path), tree.get(new, path)
        return tree.nested(path, written) if isinstance(wanted, str) and written == f"{wanted}\n" else {}

    def _anew(self, value: Any, span: slice, indent: int) -> str:
        """Return the text that replaces a span, whose comments stay."""
        return "".join(f"{' ' * indent}{each}\n" for each in _comments(self.text, span)) + _block(value, indent)

    def _mapping(self, node: yaml.Node, old: Data, new: Data) -> Iterator[_Edit]:
        written = {_value(key): (key, value) for key, value in node.value if key.value != "<<"}
        for name, (key, value) in written.items():
            if name not in new:
                yield _Edit(self._line_start(key), self._line_end(key, value))
            elif not same(old[name], new[name]):
                yield from self._entry(key, value, old[name], new[name])
        added = {
            name: value
            for name, value in new.items()
            if name not in written and not (name in old and same(old[name], value))
        }
        if added:
            end = self._line_end(*node.value[-1])
            yield _Edit(end, end, _block(added, node.value[0][0].start_mark.column))

    def _entry(self, key: yaml.Node, value: Any, old: Any, new: Any) -> Iterator[_Edit]:
        is_collection = isinstance(new, dict | list) and bool(new)
        is_editable = type(old) is type(new) and not _loses_a_merged_key(value, old, new)
        if _is_block(value) and is_collection and is_editable:
            edit_inside = self._mapping if isinstance(new, dict) else self._sequence
            yield from edit_inside(value, old, new)
            return
        after_colon = self.text.index(":", key.end_mark.index) + 1
        end, line_end = max(after_colon, self._end(value)), self._line_end(key, value)
        if is_collection and not (getattr(value, "flow_style", False) and old):
            # A comment after the old value stays on the key's line.
            yield _Edit(after_colon, end)
            yield _Edit(line_end, line_end, self._anew(new, slice(after_colon, end), key.start_mark.column + 2))
        elif _is_block(value):
            yield _Edit(after_colon, after_colon, " " + _inline(new))
            yield _Edit(self.text.index("\n", after_colon) + 1, line_end)
        else:
            gap = self.text[after_colon : value.start_mark.index] if old is not None else ""
            yield _Edit(after_colon, end, (gap or " ") + _inline(new, getattr(value, "style", None)))

    def _sequence(self, node: yaml.Node, old: list[Any], new: list[Any]) -> Iterator[_Edit]:
        """Edit a list. Items that stay keep their text and the comments above them. One that goes leaves its own."""
        first = position = self._line_start(node.value[0])
        first_line = self.text[first:]
        indent = len(first_line) - len(first_line.lstrip(" "))
        unused = {}
        for index, item in enumerate(node.value):
            unused[index] = slice(position, position := self._line_end(item))
        pieces, one_to_a_line = [], all(getattr(item, "flow_style", False) for item in node.value)
        for value in new:
            found = next((index for index in unused if same(old[index], value)), None)
            fresh = f"{' ' * indent}- {_inline(value)}\n" if one_to_a_line else _block([value], indent)
            pieces.append(fresh if found is None else self.text[unused.pop(found)])
        for index, span in reversed(unused.items()):
            pieces.insert(index, "".join(f"{' ' * indent}{comment}\n" for comment in _comments(self.text, span)))
        yield _Edit(first, position, "".join(pieces))

    def _end(self, node: yaml.Node) -> int:
        """Return the position after a node's last character. The parser's own lies beyond the next comments."""
        if _is_block(node):
            last = node.value[-1]
            return max(map(self._end, last)) if isinstance(last, tuple) else self._end(last)
        return len(self.text[: node.end_mark.index].rstrip(" \t\n"))

    def _line_start(self, node: yaml.Node) -> int:
        return self.text.rfind("\n", 0, node.start_mark.index) + 1

    def _line_end(self, *nodes: yaml.Node) -> int:
        return self.text.index("\n", max(map(self._end, nodes))) + 1


def _is_block(node: yaml.Node) -> bool:
    return isinstance(node, yaml.CollectionNode) and not node.flow_style


def _loses_a_merged_key(node: yaml.Node, old: Any, new: Any) -> bool:
    """Return whether a key goes that `<<:` may bring in, and that so has no line to delete."""
    if not (isinstance(node, yaml.MappingNode) and isinstance(old, dict) and isinstance(new, dict)):
        return False
    return any(key.value == "<<" for key, _ in node.value) and bool(old.keys() - new.keys())


def _value(node: yaml.Node) -> Any:
    return yaml.SafeLoader("").construct_document(node)


def _block(value: object, indent: int) -> str:
    return textwrap.indent(yamlfile.dump(value), " " * indent)


def _inline(value: object, quote: str | None = None) -> str:
    if isinstance(value, str) and value.isprintable():
        if quote == '"':
            return json.dumps(value, ensure_ascii=False)
        if quote == "'":
            return "'" + value.replace("'", "''") + "'"
    if isinstance(value, dict | list):
        return yamlfile.dump(value, flow=True).rstrip("\n")
    return yamlfile.dump([value]).removeprefix("- ").rstrip("\n")


def _apply(text: str, edits: list[_Edit]) -> str:
    # Backwards, so that positions hold. The sort is stable: an inner addition stays before an outer one.
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end))[::-1]:
        text = text[: edit.start] + edit.text + text[edit.end :]
    return text
