"""Settings that look like a restriction and do nothing."""

from collections.abc import Iterator
from difflib import get_close_matches

from hermesctl.audit.subject import Subject
from hermesctl.base import tree
from hermesctl.contract.findings import Finding, finding
from hermesctl.contract.platforms import ADMIN_LISTS, PLATFORMS

_RESTRICTIONS = (
    *("platform_toolsets", "known_plugin_toolsets", "approvals", "approvals.mode", "approvals.cron_mode"),
    *("agent.disabled_toolsets", "skills.write_approval", "memory.write_approval", "terminal.backend"),
    *(f"platforms.{name}.extra.{key}" for name in PLATFORMS for key in ADMIN_LISTS),
)


def restrictions(subject: Subject) -> Iterator[Finding]:
    for look in (_toolsets, _servers, _admin_lists, _near_misses):
        yield from (finding("config.ineffective", message) for message in look(subject))


def _toolsets(subject: Subject) -> Iterator[str]:
    known = {*subject.hermes["known_toolsets"], *subject.section("mcp_servers"), "no_mcp"}
    disabled = tree.get(subject.as_read(subject.merged), ("agent", "disabled_toolsets"), None)
    for name in disabled if isinstance(disabled, list) else ():
        if name not in known:
            yield f"agent.disabled_toolsets: {name} is no toolset. Name a toolset, not a tool."
    for platform in subject.section("platform_toolsets").keys() - PLATFORMS.keys():
        if near := get_close_matches(str(platform), PLATFORMS, 1, 0.8):
            yield f"platform_toolsets.{platform} is no platform. Write {near[0]}."


def _servers(subject: Subject) -> Iterator[str]:
    servers = subject.servers()
    for platform in subject.section("platform_toolsets"):
        names = subject.as_read(subject.merged)["platform_toolsets"][platform]
        is_narrowed = isinstance(names, list) and not any(str(name).startswith("hermes-") for name in names)
        if is_narrowed and platform != "cli" and servers and not {"no_mcp", *servers} & set(names):
            yield f"platform_toolsets.{platform} gets every MCP server too. Add no_mcp, or name those it may use."
    for name, entry in servers.items():
        if entry.get("disabled"):
            yield f"mcp_servers.{name}.disabled is not read. Write `enabled: false`."


def _admin_lists(subject: Subject) -> Iterator[str]:
    for name in PLATFORMS:
        said = {key for block in tree.platform_blocks(name) for key, value in subject.section(*block).items() if value}
        if said & {*ADMIN_LISTS, "user_allowed_commands", "group_user_allowed_commands"}:
            for missing in set(ADMIN_LISTS) - said:
                yield f"{name} has no {missing}, so everyone is an admin there. Set both admin lists."


def _near_misses(subject: Subject) -> Iterator[str]:
    """A restriction that is misspelt, written as one dotted key, or one level too high."""
    for path in {leaf[:length] for leaf, _ in tree.leaves(subject.merged) for length in range(1, len(leaf) + 1)}:
        spelt = tree.dotted(path)
        if tree.get(subject.hermes["defaults"], path) is tree.MISSING:
            as_deep = [name for name in _RESTRICTIONS if name.count(".") == spelt.count(".")]
            deeper = [name for name in _RESTRICTIONS if name.endswith(f".{spelt}") and "_" in spelt]
            near = get_close_matches(spelt, as_deep, 1, 0.93) or deeper
            if near and tuple(near[0].split(".")) != path:
                yield f"{spelt} is not read. Write {near[0]}, with a level of YAML for each dot."
