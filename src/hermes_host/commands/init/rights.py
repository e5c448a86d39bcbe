"""What a home allows: who gets in, with which tools, where it listens, and within which limits.

The workstation has no Hermes to ask, so these are Hermes' rules as we know them. Where releases differ, the narrower
rule counts. A property test checks them against the real releases.
"""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from hermes_host.commands.init.home import NEW_RELEASE, Home, is_off, is_on
from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.contract import access_variables
from hermesctl.contract.platforms import ADMIN_LISTS, API, ONLY_AS_DECLARED, PLATFORMS

NEW_TOOLSET = "connections"  # an earlier release lacks it, and a later one has it on by default
NO_MCP = "no_mcp"
# On these platforms, a key of the block at the top stands in for the variable PLATFORM_ALLOWED_USERS.
_ALLOWLISTS_IN_THE_CONFIG = {
    **dict.fromkeys(("discord", "telegram", "whatsapp"), "allow_from"),
    **dict.fromkeys(("dingtalk", "matrix"), "allowed_users"),
}
_LISTS_FOR_GROUPS = ("group_allowed_users", "group_allowed_chats", "group_allow_from")
# A platform has these only if its list names them.
_OFF_BY_DEFAULT = (
    *("a2a", "context_engine", "discord", "discord_admin", "homeassistant", "kanban", "spotify", "stt", "video"),
    *("video_gen", "x_search", "yuanbao"),
)


def ids(value: Any) -> list[str]:
    items = value if isinstance(value, list) else str("" if value is None else value).split(",")
    return [text for item in items if (text := str(item).strip())]


def switches(home: Home, platform: str) -> list[str]:
    """Return the variables of this home that turn the platform on."""
    names = access_variables.SWITCHES.get(platform) or (PLATFORMS[platform].token,)
    present = [name for name in names if name in (*home.variables, *home.unresolved)]
    return [name for name in present if not name.endswith("_ENABLED") or is_on(home.variables.get(name))]


def is_served(home: Home, platform: str) -> bool:
    """Return whether a platform is on. A config that comes without its .env shows that only by an allowlist."""
    enabled = home.said(platform, "enabled")
    signs = [*switches(home, platform), *filter(is_on, enabled)]
    signs += home.said(platform, "key" if platform == API else "token")
    signs += named(home, platform) if platform in ONLY_AS_DECLARED else []
    return bool(signs) and not any(map(is_off, enabled))


def named(home: Home, platform: str) -> list[str]:
    """Return everyone whom one of the platform's lists names, the admins first."""
    lists = [*ADMIN_LISTS, "allowed_users", "allow_from"]
    if platform in ONLY_AS_DECLARED:  # elsewhere these hold groups
        lists += ["group_allow_from", "group_allowed_users"]
    return list(dict.fromkeys(user for name in lists for value in home.said(platform, name) for user in ids(value)))


def _lists(home: Home, platform: str, setting: str) -> list[list[str]]:
    values = (home.get(*block, setting) for block in tree.platform_blocks(platform))
    return [ids(value) for value in values if value not in (None, "")]


def _is_in_each(user: str, lists: list[list[str]]) -> bool:
    return all(user in each or "*" in each for each in lists)


def _allowlist(home: Home, platform: str, adapters_list: str) -> list[str]:
    """Return the list that the gateway's gate goes by."""
    listed = ids(home.variable(access_variables.variable(platform, "allowed_users")))
    if not listed and platform in _ALLOWLISTS_IN_THE_CONFIG:
        listed = ids(home.get(platform, _ALLOWLISTS_IN_THE_CONFIG[platform]))
    listed += ids(home.variable("GATEWAY_ALLOWED_USERS"))
    if listed or (platform == "telegram" and any(home.said(platform, name) for name in _LISTS_FOR_GROUPS)):
        return listed
    if is_on(home.variables.get("GATEWAY_ALLOW_ALL_USERS")):
        return ["*"]
    # With no list at all, the gate asks the adapter. An earlier release does so only for a policy that says so.
    asks = not home.is_earlier or home.said(platform, "dm_policy") == ["allowlist"]
    return [user for users in _lists(home, platform, adapters_list) for user in users if asks]


def _passes_the_gate(home: Home, platform: str, user: str, adapters_list: str) -> bool:
    is_open = is_on(home.variables.get(access_variables.variable(platform, "allow_all_users")))
    return is_open or _is_in_each(user, [[*_allowlist(home, platform, adapters_list), *home.paired.get(platform, ())]])


def gets_in(home: Home, platform: str, user: str) -> bool:
    """Return whether this user is answered in a direct chat."""
    passes = _passes_the_gate(home, platform, user, "allow_from")
    return passes and "${" not in user and _is_in_each(user, _lists(home, platform, "allow_from"))


def is_owner(home: Home, platform: str, user: str) -> bool:
    """Return whether this user has all that an owner has: a direct chat, and every command there and in groups."""
    admins = [each for setting in ADMIN_LISTS for each in _lists(home, platform, setting) if each]
    return is_served(home, platform) and gets_in(home, platform, user) and all(user in each for each in admins)


def is_heard_in_groups(home: Home, platform: str, user: str) -> bool:
    """Return whether a user who gets in by direct chat does so in groups too."""
    if platform == "telegram":
        is_closed = ids(home.get(platform, "allowed_chats")) == [access_variables.NOBODY]
        if is_closed or not _is_in_each(user, _lists(home, platform, "group_allow_from")):
            return False
    return _passes_the_gate(home, platform, user, "group_allow_from")


def discord_channels(home: Home) -> list[str] | None:
    """Return the channels in which the bot answers, or None for all."""
    lists = [each for each in map(ids, home.said("discord", "allowed_channels")) if each and "*" not in each]
    return [channel for channel in lists[0] if _is_in_each(channel, lists)] if lists else None


def discord_needs_a_mention(home: Home) -> bool:
    return not all(map(is_off, home.said("discord", "require_mention") or [True]))


def api_address(home: Home) -> str:
    """Return the address at which the API listens. Of several, the narrowest counts."""
    hosts = [str(host) for host in home.said(API, "host")] or ["localhost"]
    if any(host in ("localhost", "::1") or host.startswith("127.") for host in hosts):
        return "127.0.0.1"
    return next((host for host in hosts if host != "0.0.0.0"), "0.0.0.0")


def servers(home: Home) -> Data:
    """Return the MCP servers that are on."""
    return {
        name: entry
        for name, entry in tree.section(home.config, "mcp_servers").items()
        if isinstance(entry, dict)
        and not is_off(enabled := home.get("mcp_servers", name, "enabled"))
        and "${" not in str(enabled)
        and not is_on(entry.get("disabled"))
    }


def as_list(value: Any) -> list[str] | None:
    """Return a list of toolsets, also one that was saved as text."""
    if isinstance(value, str) and value.strip().startswith("["):
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
            value = ast.literal_eval(value.strip())
    return [str(name) for name in value] if isinstance(value, list) else None


def default_toolset(place: str) -> str:
    return "hermes-api-server" if place == API else f"hermes-{place}"


def toolset_list(home: Home, place: str) -> list[str] | None:
    """Return a platform's own list, or None if it has Hermes' default."""
    names = as_list(written := home.get("platform_toolsets", place))
    if names is not None and isinstance(written, str) and home.is_earlier:  # which gave the default for text
        every = servers(home)
        return [name for name in names if name in (NO_MCP, *every) or _is_in_default(home, name)]
    return names


def _is_in_default(home: Home, name: str) -> bool:
    return name in home.known.toolsets and name not in _OFF_BY_DEFAULT


def servers_of(home: Home, names: list[str], *, of_a_job: bool = False) -> list[str]:
    """Return the MCP servers that a list of toolsets gets. One that names none gets them all."""
    every = list(servers(home))
    built_in = () if of_a_job else NEW_RELEASE.toolsets
    return [] if NO_MCP in names else [name for name in every if name in names and name not in built_in] or every


def disabled_toolsets(home: Home) -> list[str]:
    written = home.get("agent", "disabled_toolsets")
    names = as_list(written) or (re.findall(r"[\w*-]+", written) if isinstance(written, str) else [])
    return [*names, *([NEW_TOOLSET] if home.is_earlier and NEW_TOOLSET not in names else [])]


def tools_gained(before: Home, after: Home, place: str, renamed: dict[str, str]) -> Iterator[str]:
    """Yield the toolsets and MCP servers that a platform has only afterwards. `renamed` has the servers' new names."""
    default = [default_toolset(place)]
    old, new = (default if (names := toolset_list(home, place)) is None else names for home in (before, after))
    had = {renamed.get(name, name) for name in servers_of(before, old)}
    yield from (name for name in servers_of(after, new) if name not in had)
    for name in new:
        is_a_server = name.removeprefix("mcp-") in had or name == NO_MCP
        if not (name in old or is_a_server or (default[0] in old and _is_in_default(before, name))):
            yield name
