"""The commands under `hooks` in a config, and why one cannot do its job. `validate` and the audit both ask here."""

import re
import shlex
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from typing import Any

from hermesctl.base import tree
from hermesctl.base.files import Data

Place = tuple[Any, ...]  # `hooks`, the event and, where that has a list, the number in it

_NO_EVENTS = ("output_spill", "outbound")
_MEANT_AS_SETTINGS = ("matcher", "timeout", "fail_closed", "enabled", "disabled", "args", "env", "cwd")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_FOR_A_SHELL = re.compile(r"^\w+=|(?<!\S)(?:[|&<>;`]+|\d>|\$[\w({]+|(?<=\s)~/(?=\S+\.\w+(?!\S)))|&&|;(?!\S)")


def entries(config: Data) -> Iterator[tuple[Place, Any]]:
    """Yield all that is written as a hook, whatever its shape."""
    if (block := config.get("hooks")) and not isinstance(block, dict):
        yield ("hooks",), block
    for event, listed in tree.section(config, "hooks").items():
        if event not in _NO_EVENTS and isinstance(listed, list):
            yield from ((("hooks", event, number), entry) for number, entry in enumerate(listed))
        elif event not in _NO_EVENTS and listed:
            yield ("hooks", event), listed


def command(entry: Any) -> str:
    written = tree.get(entry, ("command",), None)
    return written.strip() if isinstance(written, str) else ""


def unknown_event(place: Place, release: Data) -> str | None:
    """Return why Hermes skips the event. `release` is the answer of `bridge.guards`."""
    if not place[1:] or place[1] in release["events"]:
        return None
    near = get_close_matches(str(place[1]).lower(), release["events"], 1)
    return f"is for no event on which this release runs a command.\nWrite {''.join(near) or 'one like pre_tool_call'}."


def miswritten(place: Place, entry: Any, release: Data) -> str | None:
    """Return why Hermes skips the entry, or reads it otherwise than it looks."""
    if not (place[2:] and command(entry)):
        return "is no entry of a list, with a `command`.\nWrite it like `hooks: {pre_tool_call: [{command: PROGRAM}]}`."
    for key in (str(key) for key, value in entry.items() if key not in release["fields"]):
        if key == "failClosed" and "fail_closed" in release["fields"]:
            continue
        if (near := get_close_matches(key, _MEANT_AS_SETTINGS, 1, 0.8)) and (key, entry.get(key)) != ("enabled", True):
            advice = f"Write {near[0]}." if near[0] in release["fields"] else "Remove it."
            return f"has `{key}`, which this release does not read.\n{advice}"
    if (matcher := entry.get("matcher")) not in (None, ""):
        if not release["events"].get(place[1], True):
            return f"has a matcher, which Hermes ignores on {place[1]}, so it runs every time.\nRemove the matcher."
        try:
            re.compile(matcher)
        except (re.error, TypeError):
            return "has a matcher that is no regular expression.\nWrite it like `terminal|write_file`, or leave it out."
    try:
        shlex.split(command(entry))
    except ValueError as error:
        return f"has a command that cannot be split into words: {error}.\nMend its quotes."
    if found := _FOR_A_SHELL.search(_QUOTED.sub("_", command(entry))):
        return f"has `{found[0]}` in its command, which no shell runs.\nMove it into a script, or write sh -c '...'."
    return None


def fits_no_tool(entry: Data, tools: Collection[str], config: Data) -> str | None:
    """Return why the hook never runs. The entry is one that is not `miswritten`."""
    if not (matcher := (entry.get("matcher") or "").strip()) or any(re.fullmatch(matcher, name) for name in tools):
        return None
    # Only a running server names its tools. Hermes calls each mcp__SERVER__TOOL.
    if tree.section(config, "mcp_servers") and re.search(r"mcp(__|_?[.\\\[(])|^\W*\.[*+]", matcher):
        return None
    near = get_close_matches(matcher.lower(), tools, 1)
    return (
        f"has the matcher `{matcher}`, which fits no tool's whole name.\nWrite one like {''.join(near) or 'terminal'}."
    )
