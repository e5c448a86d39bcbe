"""The variables of an old home. One goes to hermes_env only if Hermes knows it as a setting, and else to the vault."""

import re

from hermes_host.commands.init import rights, vault
from hermes_host.commands.init.conversion import Conversion
from hermes_host.commands.init.home import NEW_RELEASE, Home, is_off, is_on
from hermes_host.declaration.pins import releases
from hermes_host.declaration.problems import errors
from hermesctl.base import envfile, redact, tree
from hermesctl.contract import access_variables, guest_exposure
from hermesctl.contract.lint import unread
from hermesctl.contract.platforms import ONLY_AS_DECLARED, PLATFORMS

_RESTRICTS = re.compile(
    r"ALLOW|IGNORE|POLICY|MENTION|_SAFE_|_MAX_|_LIMIT|DISABLE|BLOCK|DENY|STRICT|_HOST$|_CHANNELS$"
    r"|^TERMINAL_(ENV|SSH_(HOST|USER|PORT)|DOCKER_(NETWORK|EXTRA_ARGS))$|^HERMES_MAX_|^TIRITH_"
)
_LETS_IN = re.compile(r"_(ALLOWED_(USERS|ROLES)|GROUP_ALLOWED_CHATS|ALLOW_ALL_USERS|ALLOW_BOTS)$")
_HOLDS_VALUES = re.compile(r"(?<![\w-])\w+=|\{|:[^@\s,]+@")  # NAME=VALUE, JSON or a login
_SPELT_OUT = (
    *("model", "timezone", "platforms", *PLATFORMS),
    *("agent", "terminal", "toolsets", "disabled_toolsets", "platform_toolsets"),
)
_MAY_BE_PLAIN = {name for row in PLATFORMS.values() for name in row.needs}
_NEVER_TAKEN = {
    *(name for names in access_variables.SWITCHES.values() for name in names),
    *(PLATFORMS[name].token for name in ONLY_AS_DECLARED),
    # Each opens a port, or names a folder of the old machine. Without the last, the agent would work here.
    *(name for name, closed in guest_exposure.VARIABLES.items() if not closed and name != "GATEWAY_PROXY_URL"),
    *(*guest_exposure.ABOVE_THE_POLICY, "HERMES_YOLO_MODE", "HOME", "PATH"),
}


def _names_a_setting(name: str) -> bool:
    return NEW_RELEASE.known_keys.reads(name) and not vault.is_named_so(name)


def only_gives_more(name: str) -> bool:
    return name in _NEVER_TAKEN or bool(_LETS_IN.search(name))


def may_restrict(name: str) -> bool:
    """Return whether the agent may get more without this variable."""
    return _names_a_setting(name) and bool(_RESTRICTS.search(name)) and not only_gives_more(name)


def _is_a_setting(name: str, value: str) -> bool:
    if not _names_a_setting(name) or redact.has_a_key(value) or _HOLDS_VALUES.search(value):
        return False
    is_a_list = bool(_RESTRICTS.search(name)) and "://" not in value
    may_be_secret = redact.may_be_secret(name, value) or vault.is_recognised(name, value)
    return is_on(value) or is_off(value) or is_a_list or not may_be_secret


def secret_ones(old: Home) -> dict[str, str]:
    """Return the variables that belong in the vault."""
    long = {name: value for name, value in old.variables.items() if len(value) >= redact.SHORTEST_SECRET}
    sure = {
        name: value for name, value in long.items() if vault.is_recognised(name, value) > _is_a_setting(name, value)
    }
    plain = {
        name: value
        for name, value in old.variables.items()
        if _is_a_setting(name, value) and not any(secret in value for secret in sure.values())
    }
    # An id, an address or a model that the inventory has to spell out anyway cannot be kept secret.
    spelt_out = tree.leaves({key: value for key, value in old.config.items() if key in _SPELT_OUT})
    texts = [
        str(value)
        for key, value in spelt_out
        if not vault.is_named_so(key[-1]) and " " not in str(value).replace(", ", "")
    ]
    shown = " ".join([*plain.values(), *texts, *rights.servers(old)])
    plain |= {name: value for name, value in long.items() if value in shown and name not in sure}
    return {name: value for name, value in old.variables.items() if name not in plain}


def _is_accepted(new: Conversion, setting: str, name: str, value: str | None) -> bool:
    return not errors(new.problems({setting: {name: value}}))


def take(new: Conversion, *, with_secrets: bool) -> None:
    """Take each variable that `validate` has nothing against. Settings always come along, as one may be a limit."""
    old, secret = new.old, secret_ones(new.old)
    never_read = unread.variables(old.variables, NEW_RELEASE.known_keys)
    for name in (each.key[0] for each in never_read if each.key[0] not in new.secrets.values):
        new.variables_used.add(name)
        if old.known.known_keys.reads(name):
            new.changed.append(f"{name} is no longer read by Hermes {releases.FOR_A_NEW_HOST}, and is left out")
        elif _RESTRICTS.search(name):  # its owner may think that it holds
            new.dropped.append(f"from .env: {name} {unread.NOT_READ}")
        else:
            new.without_effect.append(name)
    for name, value in old.variables.items():
        is_needed, has_its_value = name in new.secrets.values, with_secrets or name in old.at_the_top
        if not is_needed:
            if name in new.variables_used or only_gives_more(name) or (name in secret and not has_its_value):
                continue
            if not _is_accepted(new, "hermes_secrets" if name in secret else "hermes_env", name, value):
                continue
        if name not in secret and (not is_needed or name in _MAY_BE_PLAIN):
            new.secrets.values.pop(name, None)
            new.settings.setdefault("hermes_env", {})[name] = value
            new.variables_used.add(name)
        elif has_its_value and (why := envfile.why_unfit(name, value)):
            new.to_fill.append(f"{name}: its value in .env {why}")
        elif has_its_value:
            new.secrets.values[name] = new.secrets.values.get(name) or value
    for name in old.unresolved:
        new.to_fill.append(f"{name}: its value in .env refers to a variable that the file does not set")
        is_wanted = with_secrets and not (name in new.variables_used or only_gives_more(name) or may_restrict(name))
        if is_wanted and _is_accepted(new, "hermes_secrets", name, None):
            new.secrets.need(name)
    if left := [name for name in old.variables if name not in {*new.secrets.values, *new.variables_used}]:
        new.dropped.append(f"from .env: {', '.join(left)}. Put what you need into hermes_env or hermes_secrets")
