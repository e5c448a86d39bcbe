"""What a release knows of shell hooks and of dangerous commands. `scripts/lock` keeps this answer for `validate`."""

from dataclasses import fields

from hermesctl.base.files import Data
from hermesctl.bridge import api


def answer(request: Data) -> Data:
    return for_hooks() | {"tools": " ".join(sorted(tools())), "classes": classes()}


def for_hooks() -> Data:
    """Return an entry's fields, and the events that can run a command, each with whether it takes a matcher."""
    everywhere = {event: [{"command": "true", "matcher": "terminal"}] for event in sorted(api.VALID_HOOKS)}
    return {
        "events": {each.event: bool(each.matcher) for each in api.iter_configured_hooks({"hooks": everywhere})},
        "fields": [each.name for each in fields(api.ShellHookSpec)],
    }


def tools() -> set[str]:
    """Return the names of all tools, on or off, but for those of MCP servers and memory providers."""
    listed = (tool for each in api.TOOLSETS.values() for tool in each["tools"])
    return {*api.get_all_tool_names(), *api.BRIDGE_TOOL_NAMES, *listed}


def classes() -> dict[str, str]:
    """Return, by each name that an allowlist may have for them, the classes of dangerous commands."""
    known = sorted({description for _, description in api.DANGEROUS_PATTERNS} | set(api._REMOVED_PATTERN_KEY_ALIASES))
    found: dict[str, list[str]] = {}
    for description in known:
        for name in sorted(api._approval_key_aliases(description)):
            found.setdefault(name, []).append(f'"{description}"')
    return {name: " or ".join(described) for name, described in found.items()}
