"""Valid YAML that means something else than it seems to, and that only the text of the file gives away."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

import yaml

from hermes_host.declaration.model import PREFIX
from hermes_host.declaration.problems import Key, Problem
from hermes_host.inventory.variables import GROUP, YamlText
from hermesctl.base import yamlfile
from hermesctl.base.errors import BadInput

_ODD_TAGS = tuple(f"tag:yaml.org,2002:{name}" for name in ("set", "omap", "pairs", "binary"))
# The end of one line and the start of the next, where a command plainly goes on.
_ONE_COMMAND = re.compile(r"([|&;]|\b(then|do|else))\n|\n([|&;>'\"$/-]|\w+://)")


@cache  # many hosts share a file
def problems(text: str, path: str) -> list[Problem]:
    try:
        root, file = yamlfile.check(text, path), YamlText(text)
    except BadInput as error:
        return [Problem((), line) for line in str(error).splitlines()]
    found = ((key, _why_misread(key, node, file), node.start_mark.line + 1) for key, node in _within_settings(root))
    return [Problem(key, message, place=f"{path}:{line}") for key, message, line in found if message]


def _within_settings(node: yaml.Node | None, key: Key = ()) -> Iterator[tuple[Key, yaml.Node]]:
    if node and key:
        yield key, node
    if isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            yield from _within_settings(item, (*key, index) if key else ())
    elif isinstance(node, yaml.MappingNode):
        for name, item in node.value:
            is_ours = key or (name.value.startswith(PREFIX) and name.value != GROUP)
            yield from _within_settings(item, (*key, name.value) if is_ours else ())


def _why_misread(key: Key, node: yaml.Node, file: YamlText) -> str | None:
    if node.tag in _ODD_TAGS:  # Ansible would turn it into something else, with a warning that quotes the lines above
        return f"has the tag !!{node.tag.rpartition(':')[2]}, which Hermes cannot take. Write plain text or a list."
    if isinstance(node, yaml.MappingNode) and node.flow_style and key[0] in ("hermes_config", "hermes_env"):
        blank = (name.end_mark for name, item in node.value if item.value == "" and not item.style)
        if not all(file.rest_of_the_line(end.line, end.column).lstrip().startswith(":") for end in blank):
            return "has a name without a value. Put a space after each colon, and text with a comma in quotes."
    elif isinstance(node, yaml.ScalarNode) and not node.style:
        if file.rest_of_the_line(node.start_mark.line, node.start_mark.column).startswith("! "):
            return "begins with !, which YAML drops. Put the value in quotes."
        if key[0] == "hermes_cron" and key[-1] == "script" and _is_joined(node, file.lines):
            return "has several lines, which YAML joins into one. Write `script: |` to keep them, or `>` to join them."
    return None


def _is_joined(script: yaml.Node, lines: list[str]) -> bool:
    """Return whether a script reads as several commands below a `script:` that lacks its `|`."""
    start, end = script.start_mark, script.end_mark
    own = [line.strip() for line in lines[start.line : end.line + 1]]
    is_below_its_key = not lines[start.line][: start.column].strip()
    return is_below_its_key and any(all(pair) and not _ONE_COMMAND.search("\n".join(pair)) for pair in pairwise(own))
