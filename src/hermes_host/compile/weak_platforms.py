"""Chat platforms on which anyone can pass for an owner. Nobody there may run code, by a tool or by a command."""

from hermes_host.compile.draft import Draft, enabled_in_the_config
from hermes_host.declaration.problems import Key
from hermesctl.contract import access_variables, postures
from hermesctl.contract.platforms import ADMIN_LISTS, COMMAND_LISTS, PLATFORMS

# Any other toolset of Hermes runs code, or leaves some behind: a file, a skill, a job or a task for another agent.
WITHOUT_CODE = {
    *("web", "search", "x_search", "vision", "video", "image_gen", "video_gen", "tts", "stt", "clarify", "todo"),
    *("memory", "session_search", "context_engine", "discord", "discord_admin", "spotify", "yuanbao"),
    *("homeassistant", "no_mcp"),
}
_EXAMPLE = "[web, clarify, todo]"


def add(draft: Draft, lists: dict[str, list[str]]) -> None:
    """Refuse tools that run code on such a platform, whether hermes_chat or hermes_env sets it up."""
    declaration = draft.declaration
    if postures.is_shared(declaration.posture):
        return  # it refuses them in hermes_chat, and has limits of its own for the others
    for name, row in PLATFORMS.items():
        if not row.weakness:
            continue
        if name in draft.chats:
            _check(draft, ("hermes_chat", name), name, lists.get(name), f"hermes_toolsets: {{{name}: {_EXAMPLE}}}")
        elif key := _set_up_by_hand(draft, name):
            listed = draft.configured("platform_toolsets", name)
            names = list(map(str, listed)) if isinstance(listed, list) else None
            if declaration.mcp_servers and not {"no_mcp", *declaration.mcp_servers} & set(names or ()):
                names = None  # Hermes would add every server
            _check(draft, key, name, names, f"platform_toolsets: {{{name}: [web, no_mcp]}} in hermes_config")
        else:
            continue
        _make_nobody_an_admin(draft, name)


def _set_up_by_hand(draft: Draft, name: str) -> Key | None:
    declaration = draft.declaration
    for setting, variables in (("hermes_env", declaration.env), ("hermes_secrets", declaration.secrets)):
        if found := [each for each in access_variables.SWITCHES[name] if each in variables]:
            return setting, found[0]
    return enabled_in_the_config(declaration, name)


def _check(draft: Draft, key: Key, name: str, toolsets: list[str] | None, example: str) -> None:
    # An MCP server or a plugin is the owner's to judge, so each one has to be named.
    declaration = draft.declaration
    if toolsets is None:
        has_none = not (declaration.code_on_host or declaration.sandbox or declaration.mcp_servers)
        offending = [] if has_none else ["all tools"]
    else:
        of_plugins = [each for title, plugin in declaration.plugins.items() for each in plugin.toolsets or [title]]
        named = {*declaration.mcp_servers, *of_plugins} - {*draft.known.toolsets, "playwright"}
        offending = [each for each in toolsets if each not in {*WITHOUT_CODE, *named, *draft.disabled_toolsets}]
    if offending:
        draft.refuse(
            key,
            f"would let a stranger run code: on {name} {PLATFORMS[name].weakness}, and it has {', '.join(offending)}. "
            f"Give it only tools that run none, such as {example}, or use another platform.",
            for_lack_of="hermes_toolsets" if name in draft.chats else "hermes_config",
        )


def _make_nobody_an_admin(draft: Draft, name: str) -> None:
    # An admin's commands reach further than the tools: /kanban, for one, starts an agent that has them all.
    commands = [*postures.GUEST_COMMANDS, "new", "stop"]
    limits = {key: [access_variables.NOBODY_ANYWHERE] for key in ADMIN_LISTS}
    limits |= dict.fromkeys(COMMAND_LISTS, commands)
    reason = f"would give commands to whoever passes for an owner on {name}. Remove it."
    draft.pin({"platforms": {name: {"extra": limits}}}, reason)
    draft.reserved_keys |= {(*at, name, key): reason for key in limits for at in ((), ("platforms",), ("gateway",))}
