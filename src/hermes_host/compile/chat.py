"""Chat platforms: who is let in, who administers, and where notices go."""

from hermes_host.compile.draft import Draft
from hermes_host.declaration import pins
from hermes_host.declaration.chat import Discord, Platform
from hermesctl.base import tree
from hermesctl.contract import access_variables, postures
from hermesctl.contract.platforms import ADMIN_LISTS, COMMAND_LISTS, PLATFORMS

# Each of these would let in more people than the declared ones. The managed .env has the last word.
_OTHER_ACCESS_VARIABLES = {"GATEWAY_ALLOW_ALL_USERS": "false", "GATEWAY_ALLOWED_USERS": ""}
_ALLOWLIST_KEYS = ("allow_from", "group_allow_from", "group_allowed_chats", "allow_all_users")


def add(draft: Draft) -> None:
    let_in = "would let in people whom hermes_chat does not name. Remove it, and list them there."
    draft.pin_variables(_OTHER_ACCESS_VARIABLES, let_in)
    for name in draft.chats:
        draft.pin_variables(access_variables.closed(name) | PLATFORMS[name].more_access_variables, let_in)
    draft.pin({"unauthorized_dm_behavior": "ignore"}, let_in)
    for path in (("allow_all_users",), ("gateway", "allow_all_users")):
        if draft.configured(*path):
            draft.warn(("hermes_config", *path), "has no effect: only the people in hermes_chat get in. Remove it.")
    _close_other_platforms(draft)
    for name in draft.chats:
        platform = draft.declaration.chat.platforms().get(name)
        token, reason = PLATFORMS[name].token, f"comes from hermes_chat.{name}. Set it there."
        # Hermes turns a platform on as soon as it finds a token.
        draft.pin({"platforms": {name: {"enabled": platform is not None}}}, reason)
        draft.reserved_keys[(name, "enabled")] = reason
        draft.reserved_keys[("gateway", "platforms", name)] = f"would shadow platforms.{name}. Set it there."
        if platform is not None:
            _check_what_it_needs(draft, name)
            _add_platform(draft, name, platform, reason)
            for key in _ALLOWLIST_KEYS:
                draft.reserved_keys |= {(name, key): let_in, ("platforms", name, "extra", key): let_in}
                for block in ("platforms", "gateway"):
                    listed = set(access_variables.ids(str(draft.configured(block, name, key) or "")))
                    if listed and listed != {*platform.owners, *platform.guests}:
                        draft.reserved_keys[block, name, key] = "disagrees with hermes_chat on who gets in. Remove it."
        elif token in draft.declaration.secrets:
            message = f"is not used: {name} stays off until hermes_chat declares it."
            draft.warn(("hermes_secrets", token), message, for_lack_of="hermes_chat")


def _close_other_platforms(draft: Draft) -> None:
    """Close the platforms that hermes_env sets up, or a gateway would take their variables from the agent's .env."""
    declared = {*draft.declaration.env, *draft.declaration.secrets}
    for name, value in draft.declaration.env.items():
        if access_variables.opens(name, value) and name not in draft.reserved_variables:
            draft.refuse(("hermes_env", name), "would let in people whom no list names. Remove it, and list them.")
    for name in draft.declaration.secrets:
        if name.endswith(("_ALLOW_ALL_USERS", "_ALLOW_BOTS")) and name not in draft.reserved_variables:
            draft.refuse(("hermes_secrets", name), "can let in people whom no list names. Remove it, and list them.")
    for key, value in tree.leaves(draft.declaration.config):
        is_a_list = key[-1] in (*_ALLOWLIST_KEYS, "allowed_users") and access_variables.SWITCHES.keys() & key[:3]
        if is_a_list and "*" in access_variables.ids(str(value)):
            draft.refuse(("hermes_config", *key), "would let everyone in. List the people in place of the `*`.")
    for name, switches in access_variables.SWITCHES.items():
        if name not in (*access_variables.BY_KEY, *draft.chats) and declared & set(switches):
            closed = access_variables.closed(name)
            draft.env |= {variable: value for variable, value in closed.items() if variable not in declared}


def _check_what_it_needs(draft: Draft, name: str) -> None:
    declaration, row, key = draft.declaration, PLATFORMS[name], ("hermes_chat", name)
    if name not in draft.known.known_keys.platforms:
        draft.refuse(key, f"is no platform of Hermes {declaration.version}. Remove it, or use a later release.")
    elif name == "whatsapp" and declaration.version == pins.PYPI_RELEASE and not declaration.commit:
        draft.refuse(key, f"cannot work on {pins.PYPI_RELEASE}, whose package lacks the bridge. Use a later release.")
    for variable in (*row.secrets, *(each for each in row.needs if each not in declaration.env)):
        draft.need_secret(key, variable)
    if row.weakness and postures.is_shared(declaration.posture):
        draft.refuse(key, f"cannot hold the posture {declaration.posture}: {row.weakness}. Use another platform.")
    elif row.weakness:
        draft.warn(key, f"is weak: {row.weakness}. Whoever gets in can use the tools that you have given it.")


def _add_platform(draft: Draft, name: str, platform: Platform, reason: str) -> None:
    if platform.guests and not postures.is_shared(draft.declaration.posture):
        draft.refuse(
            ("hermes_chat", name, "guests"),
            f"the {draft.declaration.posture} posture is for owners only: a guest would get the agent's "
            "terminal and secrets. Remove the guests, or set hermes_posture: guests or household.",
            for_lack_of="hermes_posture",
        )
    admins = dict.fromkeys(ADMIN_LISTS, platform.owners)
    if postures.is_shared(draft.declaration.posture):
        admins |= {key: list(postures.GUEST_COMMANDS) for key in COMMAND_LISTS}
        # A block at the top beats the one under `platforms`. With one there, Hermes no longer reads these below.
        below = tree.section(draft.declaration.config, "platforms", name)
        draft.set({name: {key: value for key, value in below.items() if key not in ("extra", "enabled")}})
        draft.pin({name: admins}, reason)
    draft.pin({"platforms": {name: {"extra": admins}}}, reason)
    draft.reserved_keys |= {(name, key): reason for key in admins}

    row = PLATFORMS[name]
    variables = {row.allowed_users: ",".join(dict.fromkeys([*platform.owners, *platform.guests]))}
    variables |= {variable: getattr(platform, setting) for setting, variable in row.settings.items()}
    if home := draft.declaration.chat.home_channels().get(name):
        variables[row.home_channel] = home
    if isinstance(platform, Discord):
        # `free_response_channels` would answer without a mention too, but in no thread.
        behaviour = {"require_mention": platform.require_mention, "auto_thread": True}
        draft.pin({"discord": behaviour | {"allowed_channels": ",".join(platform.channels)}}, reason)
    elif name == "telegram" and draft.declaration.version != pins.PYPI_RELEASE:
        # Our hook keeps waiting messages on every release. Without this, Hermes would log that it drops them.
        draft.set({"platforms": {name: {"extra": {"drop_pending_on_cold_boot": False}}}})
    elif name == "email":  # it beats the variable
        forged = "would let in anyone who forges an owner's address. Remove it."
        draft.pin({"platforms": {name: {"extra": {"require_authenticated_sender": True}}}}, forged)
    elif name == "whatsapp":
        variables["WHATSAPP_ENABLED"] = "true"
    elif name == "matrix":
        unencrypted = "cannot work: encrypted rooms need python-olm, which has no build for Debian 13. Remove it."
        draft.pin_variables({"MATRIX_E2EE_MODE": "off", "MATRIX_ENCRYPTION": "false"}, unencrypted)
        draft.reserved_keys |= {("platforms", name, "extra", key): unencrypted for key in ("e2ee_mode", "encryption")}
    if row.settings:  # Hermes would go to another server than the one whose token is proved
        addresses = ("url", "http_url", "homeserver", "account")
        draft.reserved_keys |= {("platforms", name, "extra", key): reason for key in addresses}
    draft.pin_variables(variables, reason)
