"""The shared postures, beyond toolsets and admins: the other ways from a message to the host."""

import posixpath
from pathlib import PurePosixPath

from hermes_host.compile import backup
from hermes_host.compile.draft import Draft, config_blocks
from hermesctl.base import references, tree
from hermesctl.contract import access_variables, features, guest_exposure, layout, postures, providers
from hermesctl.contract.platforms import ADMIN_LISTS, COMMAND_LISTS, PLATFORMS

_WEB_KEYS = ("FIRECRAWL", "TAVILY", "EXA", "PARALLEL", "BRAVE_SEARCH")
_SKILL_FOLDERS = ("skills", "external_dirs")
_PINNED = "is pinned by the {} posture, as it can widen what a guest reaches. Remove it."


def add(draft: Draft) -> None:
    declaration = draft.declaration
    if not postures.is_shared(declaration.posture):
        return
    if not declaration.chat.platforms():
        message = f"{declaration.posture} needs a platform with an owner. Add one to hermes_chat."
        draft.refuse(("hermes_posture",), message, for_lack_of="hermes_chat")
    pinned = _PINNED.format(declaration.posture)
    draft.pin(guest_exposure.SETTINGS, pinned)
    draft.reserved_keys |= {(*at, name): pinned for at in ((), ("gateway",)) for name in guest_exposure.RESERVED_KEYS}
    _pin_variables(draft, guest_exposure.VARIABLES, pinned)
    _keep_other_platforms_off(draft, pinned)
    _warn_of_lab_credentials(draft)


def pin_skill_folders(draft: Draft) -> None:
    """Pin the folders of skills, as a guest can have the agent read whatever is under them."""
    if not postures.is_shared(draft.declaration.posture):
        return
    folders = skill_folders(draft)
    for folder, place in folders.items():
        if layout.HERMES_HOME.is_relative_to(place) or layout.MANAGED.is_relative_to(place):
            message = f"{folder} holds more than skills, and a guest could read it."
            draft.refuse(("hermes_config", *_SKILL_FOLDERS), message)
    draft.pin(tree.nested(_SKILL_FOLDERS, list(folders)), reason=None)


def skill_folders(draft: Draft) -> dict[str, PurePosixPath]:
    """Return where each further folder of skills lies, by the way it is written."""
    listed = tree.get(tree.merged(draft.declaration.config, draft.overrides), _SKILL_FOLDERS, None) or []
    found = {}
    for folder in map(str, listed if isinstance(listed, list) else [listed]):
        path = folder.replace("${HOME}", "~").replace("${HERMES_HOME}", ".").replace("~", str(layout.HOME), 1)
        found[folder] = PurePosixPath(posixpath.normpath(layout.HERMES_HOME / path).replace("//", "/"))
    return found


def _pin_variables(draft: Draft, pinned: dict[str, str], reason: str) -> None:
    """Pin these variables, except those that hermes_env sets to the same effect."""
    env = draft.declaration.env
    free = {name for name, value in pinned.items() if name in env and guest_exposure.is_as_pinned(value, env[name])}
    draft.pin_variables({name: value for name, value in pinned.items() if name not in free}, reason)


def _keep_other_platforms_off(draft: Draft, pinned: str) -> None:
    posture = draft.declaration.posture
    for name, switches in access_variables.SWITCHES.items():
        if name in draft.chats or _is_restricted_by_hand(draft, name):
            continue
        reason = f"is pinned by the {posture} posture, as it turns on {name}, where its limits do not hold. Remove it."
        _pin_variables(draft, dict.fromkeys(switches, ""), reason)
        draft.pin({"platforms": {name: {"enabled": False}}}, reason)  # which only some of them heed
        keys = ((*block, "enabled") for block in config_blocks(name))
        draft.reserved_keys |= {key: reason for key in keys if draft.configured(*key)}
    for key, _ in tree.leaves(draft.declaration.config):
        if key[0] == "platforms" and not set(draft.chats) & set(key[1:2]):
            draft.reserved_keys.setdefault(key, pinned)


def _is_restricted_by_hand(draft: Draft, name: str) -> bool:
    """Return whether a platform has an allowlist, admins and no more than the guests' tools.

    The launcher then asks Hermes whether that is in effect.
    """
    declaration = draft.declaration
    toolsets = draft.configured("platform_toolsets", name)
    commands = (str(draft.configured(name, key, default="")) for key in COMMAND_LISTS)
    return (
        access_variables.variable(name, "allowed_users") in {*declaration.env, *declaration.secrets}
        and all(draft.configured(name, key) for key in ADMIN_LISTS)
        and set(access_variables.ids(" ".join(commands))) <= set(postures.GUEST_COMMANDS)
        and isinstance(toolsets, list)
        and set(map(str, toolsets)) <= {*postures.GUEST_TOOLSETS, "no_mcp"}
    )


def _of_a_household(draft: Draft) -> set[str]:
    """Return the secrets of speech, and of the MCP servers that are named for the chats."""
    declaration = draft.declaration
    named = {name for place, names in declaration.toolsets.items() if place != "cron" for name in names}
    servers = [server.model_dump_json() for name, server in declaration.mcp_servers.items() if name in named]
    speech = (key for feature, keys in features.KEYS.items() if feature.startswith(("tts", "stt")) for key in keys)
    return {*speech, *references.PATTERN.findall(" ".join(servers))}


def _warn_of_lab_credentials(draft: Draft) -> None:
    declaration = draft.declaration
    built_in = filter(None, (providers.BUILT_IN.get(entry.provider) for entry in draft.models))
    harmless = {
        *(each for name in draft.chats for each in (*PLATFORMS[name].secrets, *PLATFORMS[name].needs)),
        *(f"{name}_API_KEY" for name in _WEB_KEYS),
        *(key for provider in built_in for key in provider.keys),
        *(entry.key_env for entry in declaration.models),
        *references.PATTERN.findall(declaration.alerts.model_dump_json()),  # root's, or there is a warning of its own
        *backup.secret_names(declaration),
        *(_of_a_household(draft) if declaration.posture == postures.HOUSEHOLD else ()),
    }
    held = [name for name in declaration.secrets if name not in harmless]
    held += ["hermes_ssh.hosts"] if declaration.ssh.hosts else []
    if held:
        draft.warn(
            ("hermes_posture",),
            f"this shared bot also holds lab credentials ({', '.join(held)}). "
            "Keep those in a second container: add another host to the inventory.",
        )
