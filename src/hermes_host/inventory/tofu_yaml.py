"""A YAML file as OpenTofu's yamldecode reads it in tofu/modules/inventory, which takes SWAPS from here."""

import re
from pathlib import Path
from typing import Any

import yaml

from hermes_host.inventory.variables import short
from hermesctl.base import files, tree, yamlfile
from hermesctl.base.errors import BadInput
from hermesctl.base.files import Data

_QUESTION_MARK = "\ue000"
_MERGE = "_merge"
# What yamldecode cannot take, and what it gets instead. None of these moves where a value begins or ends.
SWAPS = {
    "tag": (r"!(vault-encrypted|vault|unsafe)\b[ \t]*", ""),  # it knows none of Ansible's
    "merge": (r"""<<(["']?[ \t]*:)""", _MERGE + "${1}"),  # it lets a merge win over the keys above it
    "question": (r"\?", _QUESTION_MARK),  # it takes one for the end of a value within { } or [ ]
    "key": (rf"(?m)^([ -]*){_QUESTION_MARK}(\s)", "${1}?${2}"),  # but this one marks a key
    "slash": (r"\\/", r"\_"),  # it lacks this escape of JSON's
}
_KNOWN_TAGS = re.compile(r"tag:yaml.org,2002:(str|int|float|bool|null|map|seq|timestamp|binary)")
_NO_TEXT = re.compile(  # unless it is in quotes
    r"[yYnN]|[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|0o[0-7]+|0x[\da-fA-F]+|\d{4}-\d\d?-\d\d?([tT ].*)?"
)


def read(path: Path) -> Any:
    text, name = files.read_text(path), short(str(path))
    for pattern, replacement in SWAPS.values():
        text = re.sub(pattern, re.sub(r"\$\{(\d)\}", r"\\g<\1>", replacement.replace("\\", "\\\\")), text)
    try:
        root = yaml.compose(text, yamlfile.LOADER)
        if odd := next(filter(_is_beyond_it, yaml.parse(text, yamlfile.LOADER)), None):
            raise _not_taken(odd, name)
    except yaml.YAMLError:
        raise BadInput(f"{name}: OpenTofu cannot read it. Write the file that has `lxc:` as plain YAML.") from None
    return root and _value(root, name)


def merged(value: Any) -> Data:
    """Return a mapping with one level of `<<:` merged. What that brings in is not merged in its turn."""
    own = dict(tree.section(value))
    taken = own.pop(_MERGE, [])
    sources = (*reversed(taken if isinstance(taken, list) else [taken]), own)
    return {key: item for source in sources for key, item in tree.section(source).items() if key != _MERGE}


def _is_beyond_it(event: Any) -> bool:
    tag, text = getattr(event, "tag", None) or "", getattr(event, "value", "")
    is_plain = isinstance(event, yaml.ScalarEvent) and not event.style
    is_too_large = is_plain and re.fullmatch(r"0x[\da-fA-F]+|0o[0-7]+", text) and int(text, 0) >= 2**64
    return bool(
        getattr(event, "version", None) not in (None, (1, 1))
        or (tag and not _KNOWN_TAGS.fullmatch(tag))
        or (tag.endswith((":int", ":float")) and not _NO_TEXT.fullmatch(text))
        or is_too_large
        or (is_plain and text.lower() == ".nan")
    )


def _value(node: Any, name: str) -> Any:
    is_plain = isinstance(node, yaml.ScalarNode) and not node.style
    if isinstance(node, yaml.MappingNode) and any(key.tag.endswith(":null") for key, _ in node.value):
        raise _not_taken(node, name)
    if isinstance(node, yaml.MappingNode):
        return {str(_value(key, name)): _value(value, name) for key, value in node.value}
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, name) for item in node.value]
    if is_plain and node.tag.endswith((":bool", ":null")):
        return yaml.safe_load(node.value)
    if is_plain and re.fullmatch("0|[1-9][0-9]*", node.value):
        return int(node.value)
    if is_plain and _NO_TEXT.fullmatch(node.value):
        return object()  # equal to nothing that Ansible reads
    return node.value.replace(_QUESTION_MARK, "?")


def _not_taken(at: Any, name: str) -> BadInput:
    return BadInput(
        f"{name}:{at.start_mark.line + 1}: OpenTofu reads this file for `lxc:`, and cannot take this version, tag, key "
        "or number. Remove it, put it in quotes, or move that variable to group_vars."
    )
