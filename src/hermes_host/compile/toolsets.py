"""Exact toolsets. To Hermes a list is only a start: it adds MCP servers, plugins and, at a migration, more."""

from hermes_host.compile import endpoints, swamp, weak_platforms
from hermes_host.compile.draft import Draft
from hermes_host.declaration import pins
from hermes_host.declaration.pins import releases
from hermes_host.declaration.problems import Key, suggest
from hermesctl.base import tree
from hermesctl.contract import postures
from hermesctl.contract.desired import Plugin
from hermesctl.contract.platforms import API

_UNKNOWN = "is no toolset of this release, and no declared MCP server"
# Nobody is there to ask, and a job's own process lacks the guards that keep the others to one chat.
_NOT_FOR_REMINDERS = ("clarify", "vision", *postures.GUARDED_TOOLSETS)


def add(draft: Draft, plugins: dict[str, Plugin]) -> dict[str, list[str]]:
    """Pin the toolsets, and return the list of each platform that has one."""
    declaration, lists = draft.declaration, dict[str, list[str]]()
    is_shared, servers = postures.is_shared(declaration.posture), declaration.mcp_servers
    oldest = releases.known_to(pins.PYPI_RELEASE)
    is_household, of_a_chat = declaration.posture == postures.HOUSEHOLD, postures.SHARED.get(declaration.posture, ())
    for_guests = (*of_a_chat, *(_servers_without_code(draft) if is_household else ()))
    if is_shared:
        lists = {name: [*of_a_chat] for name in draft.chats}
    elif declaration.swamp:
        lists = {name: list(swamp.TOOLSETS) for name in (*draft.chats, "cron")}
    if API in draft.places:
        lists[API] = [name for name in endpoints.API_TOOLSETS if name not in draft.disabled_toolsets]
    # `chat` comes first, so that a platform's own list wins.
    for place, names in sorted(declaration.toolsets.items(), key=lambda item: (item[0] != "chat", item[0])):
        if place not in ("chat", *draft.places):
            setting = "hermes_api" if place == API else "hermes_chat"
            message = f"is for a platform that {setting} does not declare. Remove it."
            draft.refuse(("hermes_toolsets", place), message, for_lack_of=setting)
        is_for_guests = is_shared and place != "cron"
        allowed = for_guests if is_for_guests else (*draft.known.toolsets, *servers)
        gone = set() if is_for_guests else set(oldest.toolsets) & set(names) - set(allowed)
        for name in sorted(gone):
            draft.warn(("hermes_toolsets", place), f"{name} is no longer part of Hermes in this release. Remove it.")
        for name in (name for name in names if name not in {*allowed, *gone}):
            why = "is not for guests" if is_for_guests else _UNKNOWN
            draft.refuse(("hermes_toolsets", place), f"{name} {why}. {suggest(name, allowed)}")
        for name in filter(draft.disabled_toolsets.get, names):
            draft.refuse(("hermes_toolsets", place), f"{name} {draft.disabled_toolsets[name]}. Remove it.")
        kept = [name for name in names if name not in draft.disabled_toolsets]
        lists |= dict.fromkeys(draft.chats if place == "chat" else [place], kept)

    if is_household:
        lists["cron"] = _of_reminders(draft, lists)
    reason = (
        f"is pinned by the {declaration.posture} posture. Narrow it with hermes_toolsets."
        if is_shared
        else "comes from hermes_toolsets."
    )
    for platform, names in lists.items():
        of_plugins = [name for each in plugins.values() if platform in each.platforms for name in each.toolsets]
        lists[platform] = [*names, *of_plugins]
        closed = _closed(draft, postures.unguarded(lists[platform]) if is_household else lists[platform])
        draft.pin(
            {"platform_toolsets": {platform: closed}, "known_builtin_toolsets": {platform: ["connections"]}}, reason
        )
    if draft.disabled_toolsets:
        own = map(str, draft.configured_list("agent", "disabled_toolsets"))
        disabled = dict.fromkeys([*draft.disabled_toolsets, *own])
        draft.pin({"agent": {"disabled_toolsets": list(disabled)}}, reason=None)  # hermes_config may add to them

    for key, value in tree.leaves(declaration.config):
        if key[0] == "platform_toolsets" and not isinstance(value, list | None):
            draft.refuse(("hermes_config", *key), "must be a list, or Hermes gives every tool. Use hermes_toolsets.")
    weak_platforms.add(draft, lists)
    return lists


def _servers_without_code(draft: Draft) -> list[str]:
    """Return the MCP servers that a household may name. A browser opens files, and a toolset's name is Hermes' own."""
    browsers = [name for name, preset in pins.PRESETS.items() if preset.runs_code]
    return [
        name
        for name, server in draft.declaration.mcp_servers.items()
        if name not in (*draft.known.toolsets, *browsers)
        and not any(each in word for each in browsers for word in (server.command or "", *server.args))
    ]


def _of_reminders(draft: Draft, lists: dict[str, list[str]]) -> list[str]:
    """Return what a household's jobs have unless they are declared with more: what every chat with reminders has."""
    chats = [lists[name] for name in draft.chats]
    chats = [each for each in chats if "cronjob" in each] or chats or [[]]
    common = [name for name in chats[0] if name not in _NOT_FOR_REMINDERS and all(name in each for each in chats)]
    for name in (name for name in lists.get("cron", ()) if name not in common):
        message = f"{name} is more than a household's reminder may have. Name it in the toolsets of a declared job."
        draft.refuse(("hermes_toolsets", "cron"), message)
    return lists.get("cron", common)


def of_a_job(draft: Draft, key: Key, names: list[str], plugins: dict[str, Plugin]) -> list[str]:
    servers = draft.declaration.mcp_servers
    may_schedule = draft.configured("cron", "allow_agent_scheduling")
    allowed = (*draft.known.toolsets, *servers, *(name for each in plugins.values() for name in each.toolsets))
    steerable = set[str]()
    if draft.declaration.posture == postures.HOUSEHOLD:
        harmless = {*weak_platforms.WITHOUT_CODE, *postures.GUEST_TOOLSETS, *_servers_without_code(draft)}
        harmless -= {"session_search", *postures.GUARDED_TOOLSETS}  # a job's own process lacks the guard
        steerable = {*draft.known.toolsets, *servers} - harmless
    for name in names:
        if name not in allowed:
            draft.refuse(key, f"{name} {_UNKNOWN}. {suggest(name, allowed)}")
        elif name == "clarify" or (name == "cronjob" and not may_schedule):
            draft.refuse(key, f"{name} is one that Hermes keeps from cron jobs. Remove it.")
        elif name in steerable:
            message = f"{name} is not for a household, whose shared memory can steer a job. Remove it, or use a script."
            draft.refuse(key, message)
        elif name in draft.disabled_toolsets:
            draft.refuse(key, f"{name} {draft.disabled_toolsets[name] or 'is off by hermes_code_on_host'}. Remove it.")
    return _closed(draft, names)


def _closed(draft: Draft, names: list[str]) -> list[str]:
    # Hermes adds every MCP server to a list that names none, and takes a built-in toolset's name for no server's.
    servers = draft.declaration.mcp_servers.keys() - set(draft.known.toolsets)
    return names if servers & set(names) else [*names, "no_mcp"]
