"""The old home against what the new inventory compiles to. Whatever has widened is left for the owner to decide."""

import re
from collections.abc import Iterator

from hermes_host.commands.init import rights, variables
from hermes_host.commands.init.chat import STAND_INS, TAKEN
from hermes_host.commands.init.home import NEW_RELEASE, Home
from hermes_host.commands.init.servers import HARMLESS_KEYS
from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.contract import access_variables, chain, guest_exposure
from hermesctl.contract.lint import restrictions, unread
from hermesctl.contract.platforms import API, PLATFORMS, declared_in

_A_LIMIT = re.compile(r"max|limit|budget|allow|deny|block|guardrail|approv|privacy|routing")
# The other comparisons cover these, or the key can only give more.
_COMPARED_ELSEWHERE = (
    *chain.CHAIN_KEYS,
    *(("mcp_servers",), ("platform_toolsets",), ("agent", "disabled_toolsets"), ("dashboard", "basic_auth")),
)


def widenings(before: Home, after: Home, policy: Data, renamed: dict[str, str]) -> Iterator[str]:
    """Yield two sentences for each: what would widen, and what to do. `renamed` has the MCP servers' new names."""
    on = declared_in(policy)
    yield from _people(before, after, [name for name in on if name != API])
    yield from _listeners(before, after, on)
    yield from _tools(before, after, on, renamed)
    yield from _servers(before, after, renamed)
    yield from _settings(before, after, policy, on)
    yield from _variables(before, after, on)


def _people(before: Home, after: Home, platforms: list[str]) -> Iterator[str]:
    for name in platforms:
        owners = [user for user in rights.named(after, name) if user not in STAND_INS]
        if new := [user for user in owners if not rights.is_owner(before, name, user)]:
            yield f"{', '.join(new)} had fewer rights on {name} than an owner has. Check hermes_chat.{name}.owners."
        if any(
            rights.is_heard_in_groups(after, name, user) > rights.is_heard_in_groups(before, name, user)
            for user in owners
        ):
            yield f"On {name} an owner was heard only in direct chats. Take the bot out of groups where that matters."
        if name == "discord":
            old, new_channels = rights.discord_channels(before), rights.discord_channels(after)
            if old is not None and (new_channels is None or set(new_channels) - {*old, access_variables.NOBODY}):
                yield "The bot answered in fewer of Discord's channels. Set hermes_chat.discord.channels."
            if rights.discord_needs_a_mention(before) > rights.discord_needs_a_mention(after):
                yield "On Discord the bot answered only when mentioned. Set hermes_chat.discord.require_mention."


def _listeners(before: Home, after: Home, on: list[str]) -> Iterator[str]:
    address = rights.api_address(after)
    if API in on and not (rights.is_served(before, API) and address in ("127.0.0.1", rights.api_address(before))):
        yield f"The API did not listen at {address}. Check hermes_api."
    for name in access_variables.SWITCHES:
        if name not in on and rights.is_served(after, name):
            yield f"{name} would be on, without the limits that it had. Set it up in hermes_config, or turn it off."


def _tools(before: Home, after: Home, on: list[str], renamed: dict[str, str]) -> Iterator[str]:
    for place in (*on, "cron", "cli"):
        if gained := list(rights.tools_gained(before, after, place, renamed)):
            yield f"{place} would gain the tools {', '.join(gained)}. List what it may use in hermes_toolsets."
    still_off = {name.removeprefix("mcp-") for name in rights.disabled_toolsets(after)}
    exist = {*NEW_RELEASE.known_keys.toolsets, *rights.servers(after), "all", "*"}
    for old in (name.removeprefix("mcp-") for name in rights.disabled_toolsets(before)):
        if (name := renamed.get(old, old)) in exist - still_off:
            yield f"The toolset {name} was off everywhere. Add it to agent.disabled_toolsets in hermes_config."
    strictness = ("off", "smart", "manual")
    old_mode, new_mode = (home.get("approvals", "mode") or "smart" for home in (before, after))
    if strictness.index(new_mode) < strictness.index(old_mode):
        yield f"approvals.mode was {old_mode}, and would be {new_mode}. Check hermes_posture."


def _servers(before: Home, after: Home, renamed: dict[str, str]) -> Iterator[str]:
    old = {renamed.get(name, name): entry for name, entry in rights.servers(before).items()}
    read = NEW_RELEASE.known_keys.keys.names_in(("mcp_servers", "*"))
    for name, entry in rights.servers(after).items():
        if name not in old:
            yield f"The MCP server {name} was off. Remove it from hermes_mcp_servers, unless you want it."
            continue
        lost = [
            key
            for key, value in old[name].items()
            if value and key in read and key not in (*entry, *HARMLESS_KEYS) and not _is_junk(key, value)
        ]
        if lost:
            yield (
                f"The MCP server {name} had its own {' and '.join(lost)}, which hermes_mcp_servers cannot set. "
                "Remove the server, unless it is safe without."
            )


def _is_junk(key: str, value: object) -> bool:
    """Return whether the value limits nothing, although its key could."""
    if key == "tools":
        return not (isinstance(value, dict) and (value.get("include") or value.get("exclude")))
    return (key in ("sampling", "elicitation") and not isinstance(value, dict)) or (key, value) == ("trust", "full")


def may_restrict(key: tree.KeyPath) -> bool:
    """Return whether the agent may get more without this setting. One that nobody has judged may."""
    return key[0] not in guest_exposure.HARMLESS_SECTIONS or bool(_A_LIMIT.search(tree.dotted(key)))


def _settings(before: Home, after: Home, policy: Data, on: list[str]) -> Iterator[str]:
    known, new = before.known.known_keys, NEW_RELEASE
    never_read = {each.key for each in unread.keys(before.config, known)}
    never_read &= {each.key for each in unread.keys(before.config, new.known_keys)}
    never_read |= {each.key for each in restrictions.ineffective(before.config, known) if each.key[0] not in on}
    of_platforms = [
        (*block, *setting)
        for name in (*PLATFORMS, *access_variables.SWITCHES)
        for block in tree.platform_blocks(name)
        for setting in ([(each,) for each in TAKEN] if name in on else [()])
    ]
    skipped = {*_COMPARED_ELSEWHERE, *never_read, *of_platforms}
    for key, value in tree.leaves(before.config):
        is_gone = before.known.is_default(key, value) and not new.default_type(key)
        if value in (None, "") or new.is_default(key, value) or is_gone or not may_restrict(key):
            continue
        if any(key[:length] in skipped for length in range(1, len(key) + 1)) or "session_reset" in key:
            continue
        if tree.get(policy, key) is tree.MISSING and tree.get(after.config, key) is tree.MISSING:
            yield (
                f"The old config set {tree.dotted(key)}, which cannot be carried over as it is, and may be a limit. "
                "Write it in hermes_config in a form that is accepted, or do without it."
            )


def _variables(before: Home, after: Home, on: list[str]) -> Iterator[str]:
    off = tuple(
        access_variables.variable(name, "") for name in (*PLATFORMS, *access_variables.SWITCHES) if name not in on
    )
    for name in (*before.variables, *before.unresolved):
        is_compared = name in ("DISCORD_ALLOWED_CHANNELS", "DISCORD_REQUIRE_MENTION")
        if not variables.may_restrict(name) or name.startswith(off) or is_compared:
            continue
        if name not in after.variables:
            yield (
                f"The old .env set {name}, which cannot be carried over as it is, and may be a limit. "
                "Set it in hermes_env, or do without it."
            )
        for platform in (each for each in on if name.startswith(access_variables.variable(each, ""))):
            setting = name.removeprefix(access_variables.variable(platform, "")).lower()
            values = {frozenset(map(str.lower, rights.ids(each))) for each in after.said(platform, setting)}
            if len(values) > 1:  # releases differ in which of them wins
                yield f"{name} in hermes_env and {platform}'s {setting} in hermes_config disagree. Keep one of them."
