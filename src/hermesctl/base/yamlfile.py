"""Strict YAML reading, with the parser that Hermes and Ansible use.

Errors give the line and never quote the file, which may hold secrets.
"""

import pickle
import re
from functools import lru_cache
from pathlib import Path

import yaml
from yaml.constructor import ConstructorError

from hermesctl.base import files
from hermesctl.base.errors import BadInput
from hermesctl.base.files import Data

LOADER = yaml.CSafeLoader  # also the editor's: PyYAML's other parser takes other files

MAX_BYTES = 1_000_000
MAX_DEPTH = 40
MAX_VALUES = 100_000  # counted with every alias expanded

_TOO_DEEP = f"is nested deeper than the limit of {MAX_DEPTH} levels."


def read(path: Path) -> Data:
    return parse(read_text(path), path)


def read_text(path: Path) -> str:
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise BadInput(f"{path}: is larger than the limit of {MAX_BYTES:,} bytes.")
    return files.read_text(path)


def parse(text: str, source: Path | str) -> Data:
    data: Data = pickle.loads(_parsed(text, source))
    return data


@lru_cache(8)  # a converge and its audit read the same few files dozens of times
def _parsed(text: str, source: Path | str) -> bytes:
    """Return the settings pickled, which is the quickest way to give each caller a copy of its own."""
    data = _values(check(text, source), source, LOADER)
    if not isinstance(data, dict | None):
        raise BadInput(f"{source}:1: must be a mapping of settings, one `name: value` to a line.")
    return pickle.dumps(data or {})


def check_for_ansible(text: str, source: Path | str) -> yaml.Node | None:
    """Refuse all that Ansible's reader would, as its message quotes the value."""
    root = check(text, source)
    _values(yaml.compose(text, LOADER), source, _WithAnsiblesTags)  # of its own, as this resolves each `<<:` in it
    return root


class _WithAnsiblesTags(yaml.CSafeLoader):
    pass


for _tag in ("!unsafe", "!vault", "!vault-encrypted"):
    _WithAnsiblesTags.add_constructor(_tag, lambda *_: None)


def _values(root: yaml.Node | None, source: Path | str, loader: type[yaml.CSafeLoader]) -> object:
    try:
        return root and loader("").construct_document(root)
    except yaml.YAMLError as error:
        raise _explain(error, source) from None
    except ValueError:
        raise BadInput(f"{source}: holds a date or number that does not exist. Put it in quotes.") from None
    except (LookupError, AttributeError):  # whose text would be the value
        raise BadInput(f"{source}: holds a value that does not fit its !! tag. Remove the tag.") from None


def check(text: str, source: Path | str) -> yaml.Node | None:
    """Refuse bad syntax, repeated keys and anything past the limits. Tags such as !vault pass."""
    try:
        _check_size(text, source)
        root: yaml.Node | None = yaml.compose(text, LOADER)
    except yaml.YAMLError as error:
        raise _explain(error, source) from None
    if repeats := list(dict.fromkeys(_repeated_keys(root, source))):
        raise BadInput("\n".join(repeats))
    return root


def dump(data: object, *, flow: bool = False) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=flow, width=10**9)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def choose_scalar_style(self) -> str:
        # Keep each value on one line, where it can be indented without changing.
        style: str = super().choose_scalar_style()
        return '"' if self.analysis and self.analysis.multiline else style


def _check_size(text: str, source: Path | str) -> None:
    """Count on the event stream, so that an alias bomb is refused before anything expands it."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    total = 0
    for event in yaml.parse(text, LOADER):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
            sizes[event.anchor] = MAX_VALUES  # an alias inside its own anchor never ends
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
        elif isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            total += 1
        if len(opened) > MAX_DEPTH or total > MAX_VALUES:
            why = _TOO_DEEP if len(opened) > MAX_DEPTH else f"expands to more than the limit of {MAX_VALUES:,} values."
            raise BadInput(f"{source}:{event.start_mark.line + 1 if event.start_mark else 1}: {why}")


def _repeated_keys(node: yaml.Node | None, source: Path | str) -> list[str]:
    if isinstance(node, yaml.SequenceNode):
        return [repeat for item in node.value for repeat in _repeated_keys(item, source)]
    repeats = []
    if isinstance(node, yaml.MappingNode):
        first_lines: dict[str, int] = {}
        for key, value in node.value:
            name, line = str(key.value), key.start_mark.line + 1
            if isinstance(key, yaml.MappingNode):
                repeats.append(f"{source}:{line}: a value that begins with {{{{ must be in quotes.")
            elif isinstance(key, yaml.SequenceNode):
                repeats.append(f"{source}:{line}: a key must be a name, and not a list.")
            elif name in first_lines:
                repeats.append(
                    f"{source}:{line}: {_shown(name)}is a duplicate key, first set on line {first_lines[name]}. "
                    "Only the last would count; merge the two."
                )
            first_lines.setdefault(name, line)
            repeats += _repeated_keys(value, source)
    return repeats


def _shown(key: str) -> str:
    """Quote a key only if it reads like a setting's name. A slip can put a secret where a key belongs."""
    return f"{key}: " if re.fullmatch(r"[a-z_]{1,40}|[A-Z_]{1,40}", key) else ""


def _explain(error: yaml.YAMLError, source: Path | str) -> BadInput:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return BadInput(f"{source}: holds a character that YAML does not allow. Save it as plain UTF-8 text.")
    if "nesting depth" in str(error.problem):  # libyaml's own limit, met while it looks ahead
        return BadInput(f"{source}:{error.problem_mark.line + 1}: {_TOO_DEEP}")
    problem = error.problem  # libyaml's wording is fixed, while PyYAML's own may quote a value
    if isinstance(error, ConstructorError):
        problem = "a tag or a `<<:` merge is not understood; a value that begins with ! needs quotes"
    start = error.context_mark
    began = f", in what begins on line {start.line + 1}" if start else ""
    return BadInput(
        f"{source}:{error.problem_mark.line + 1}: is not valid YAML ({problem}{began}). "
        "Check the indentation (plain spaces, not tabs or no-break ones) and the quotes."
    )
