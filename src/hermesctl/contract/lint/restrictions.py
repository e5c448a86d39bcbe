"""Settings that look like a restriction and do nothing."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase

from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.contract.lint.known_keys import KnownKeys, Remark
from hermesctl.contract.platforms import ADMIN_LISTS, COMMAND_LISTS, ONLY_AS_DECLARED

_RESTRICTIONS = (
    *("platform_toolsets", "known_plugin_toolsets", "approvals", "approvals.mode", "approvals.cron_mode"),
    *("agent.disabled_toolsets", "skills.write_approval", "memory.write_approval", "terminal.backend"),
    *(f"platforms.{name}.extra.{key}" for name in ONLY_AS_DECLARED for key in ADMIN_LISTS),
)
_GUARDING = ("security", "mcp_servers", "platforms", "plugins", "skills.inline_shell", "gateway.strict")
_Found = Iterator[tuple[tree.KeyPath, str]]


def is_restriction(key: tree.KeyPath) -> bool:
    """Return whether a fault in this setting, or in this section, can leave the agent with more than is meant."""
    spelt = f"{tree.dotted(key)}."
    return any(spelt.startswith(f"{name}.") or name.startswith(spelt) for name in (*_RESTRICTIONS, *_GUARDING))


def ineffective(config: Data, known: KnownKeys) -> Iterator[Remark]:
    yield from _disabled(config, known)
    for check in (_platforms, _servers, _admin_lists, _near_misses):
        yield from (Remark("config.ineffective", key, text, fails=True) for key, text in check(config, known))


def _disabled(config: Data, known: KnownKeys) -> Iterator[Remark]:
    disabled = tree.get(config, key := ("agent", "disabled_toolsets"), None)
    servers = [form for name in tree.section(config, "mcp_servers") for form in (name, f"mcp-{name}")]
    for name in map(str, disabled if isinstance(disabled, list) else ()):
        if name in (*known.toolsets, *servers, "no_mcp"):
            continue
        near = get_close_matches(name.lower(), [*known.toolsets, *servers], 1, 0.7)
        if near or name in known.tools or re.search(r"\W", name):
            advice = f"Write {near[0]}." if near and name not in known.tools else "Name one toolset, not a tool."
            yield Remark("config.ineffective", key, f"is no toolset. {advice}", fails=True, entry=name)
        else:  # such as one that a later release has dropped
            yield Remark("config.unread", key, "is no toolset of this release, so it turns nothing off.", entry=name)


def _platforms(config: Data, known: KnownKeys) -> _Found:
    for platform in tree.section(config, "platform_toolsets").keys() - {*known.platforms, "cli", "cron"}:
        if near := get_close_matches(str(platform), known.platforms, 1, 0.8):
            yield ("platform_toolsets", platform), f"is no platform. Write {near[0]}."


def _servers(config: Data, known: KnownKeys) -> _Found:
    listed = tree.section(config, "mcp_servers").items()
    servers = {name: entry for name, entry in listed if isinstance(entry, dict) and entry.get("enabled", True)}
    for platform, names in tree.section(config, "platform_toolsets").items():
        is_narrowed = isinstance(names, list) and not any(str(name).startswith("hermes-") for name in names)
        if is_narrowed and platform != "cli" and servers and not {"no_mcp", *servers} & set(map(str, names)):
            yield ("platform_toolsets", platform), "gets every MCP server too. Add no_mcp, or name those it may use."
    for name, entry in servers.items():
        if entry.get("disabled"):
            yield ("mcp_servers", name, "disabled"), "is not read. Write `enabled: false`."
        for key in map(str, entry.keys() - {"enabled", "disabled", "tools"}):
            if key in ("include", "exclude"):
                yield ("mcp_servers", name, key), f"is not read there. Write `tools: {{{key}: [NAME]}}`."
            elif near := get_close_matches(key, ("enabled", "tools"), 1, 0.8):
                yield ("mcp_servers", name, key), f"is not read. Write {near[0]}."
        if isinstance(entry.get("tools"), list | str):
            yield ("mcp_servers", name, "tools"), "filters nothing. Write `tools: {include: [NAME]}`."
        for kind, names in tree.section(entry, "tools").items():
            path = ("mcp_servers", name, "tools", kind)
            if kind not in ("include", "exclude", "resources", "prompts"):
                yield path, "is not read. Write include or exclude."
            elif not known.filters_take_patterns and kind == "include" and names == []:
                yield path, "is empty, which this release takes for every tool. Name the tools, or remove the server."
            elif not known.filters_take_patterns and re.search(r"[*?]", str(names)):
                yield path, "has a pattern, and this release goes only by whole names. Name each tool."
            elif kind == "exclude" and _overlap(names, entry["tools"].get("include")):
                yield path, "is not read beside include, which takes such a tool in. List only the wanted tools there."


def _overlap(first: object, second: object) -> bool:
    """Return whether two filters, of names or of patterns, have a tool in common."""
    if not (isinstance(first, list) and isinstance(second, list)):
        return False
    return any(fnmatchcase(a, b) or fnmatchcase(b, a) for a in map(str, first) for b in map(str, second))


def _admin_lists(config: Data, _: KnownKeys) -> _Found:
    for name in ONLY_AS_DECLARED:
        blocks = (tree.section(config, *block) for block in tree.platform_blocks(name))
        said = {key for block in blocks for key, value in block.items() if value}
        if said & {*ADMIN_LISTS, *COMMAND_LISTS}:
            for missing in set(ADMIN_LISTS) - said:
                yield (name,), f"has no {missing}, so everyone is an admin there. Set both admin lists."


def _near_misses(config: Data, known: KnownKeys) -> _Found:
    """Yield each restriction that is misspelt, written as one dotted key, or one level too high."""
    paths = (leaf[:length] for leaf, _ in tree.leaves(config) for length in range(1, len(leaf) + 1))
    admin_lists = {("platforms", name, "extra", key) for name in known.platforms for key in ADMIN_LISTS}
    for path in dict.fromkeys(paths):
        spelt = tree.dotted(path)
        if path in admin_lists:
            continue
        if spelt not in known.types or len(path) <= spelt.count("."):
            as_deep = [name for name in _RESTRICTIONS if name.count(".") == spelt.count(".")]
            deeper = [name for name in _RESTRICTIONS if name.endswith(f".{spelt}") and "_" in spelt]
            near = get_close_matches(spelt, as_deep, 1, 0.93) or deeper
            if near and tuple(near[0].split(".")) != path:
                yield path, f"is not read. Write {near[0]}, with a level of YAML for each dot."
