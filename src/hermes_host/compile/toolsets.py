"""Exact toolsets. To Hermes a list is only a start: it adds MCP servers, plugins and, at a migration, more."""

from hermes_host.compile.draft import Draft
from hermes_host.problems import suggest
from hermesctl import postures, tree

_CHAT = ("discord", "telegram")
_BUILT_IN = (
    *("browser", "clarify", "code_execution", "computer_use", "cronjob", "delegation", "discord", "discord_admin"),
    *("file", "homeassistant", "image_gen", "memory", "session_search", "skills", "spotify", "terminal", "todo"),
    *("tts", "video", "video_gen", "vision", "web", "x_search"),
)


def add(draft: Draft) -> dict[str, list[str]]:
    """By platform, for those that have a list."""
    declaration, lists = draft.declaration, dict[str, list[str]]()
    is_shared, servers = declaration.posture == "guests", declaration.mcp_servers
    if is_shared:
        lists = {name: list(postures.GUEST_TOOLSETS) for name in _CHAT}
    for place, names in sorted(declaration.toolsets.items()):  # `chat` first, so that a platform's own list wins
        allowed = postures.GUEST_TOOLSETS if is_shared and place != "cron" else (*_BUILT_IN, *servers)
        for name in (name for name in names if name not in allowed):
            why = "is not for guests" if is_shared and place != "cron" else "is no toolset or declared MCP server"
            draft.refuse(("hermes_toolsets", place), f"{name} {why}. {suggest(name, allowed)}")
        lists |= dict.fromkeys(_CHAT if place == "chat" else [place], names)

    reason = (
        "is pinned by the guests posture. Narrow it with hermes_toolsets."
        if is_shared
        else "comes from hermes_toolsets."
    )
    for platform, names in lists.items():
        closed = names if servers.keys() & set(names) else [*names, "no_mcp"]
        draft.pin(
            {"platform_toolsets": {platform: closed}, "known_builtin_toolsets": {platform: ["connections"]}}, reason
        )
    if is_shared:
        draft.pin({"plugins": {"enabled": []}}, "is pinned by the guests posture. Remove it.")

    for key, value in tree.leaves(declaration.config):
        if key[0] == "platform_toolsets" and not isinstance(value, list):
            draft.refuse(("hermes_config", *key), "must be a list, or Hermes gives every tool. Use hermes_toolsets.")
    return lists
