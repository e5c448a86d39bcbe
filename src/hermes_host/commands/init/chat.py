"""The chat platforms, the API and the dashboard of an old home, as settings."""

import re
from typing import Any

from hermes_host.commands.init import rights
from hermes_host.commands.init.conversion import Conversion
from hermes_host.commands.init.home import is_on
from hermes_host.declaration.problems import Problem
from hermesctl.base import tree
from hermesctl.base.errors import BadInput
from hermesctl.base.files import Data
from hermesctl.contract import access_variables
from hermesctl.contract.platforms import ADMIN_LISTS, API, ONLY_AS_DECLARED, PHONE, PLATFORMS, Platform

_WHO = (*ADMIN_LISTS, "allow_from", "group_allow_from", "allowed_users", "group_allowed_chats", "allow_all_users")
# The keys in a platform's block that hermes_chat and hermes_api stand for.
TAKEN = (
    *(*_WHO, "enabled", "token", "home_channel", "url", "http_url", "homeserver", "account", "key", "host", "port"),
    *("encryption", "e2ee_mode"),
)
# No account has these ids.
STAND_INS = (*access_variables.NOBODIES, "U00000000", "0" * 26, "+15555550199", "@me:change.example")
_IN_THE_CONFIG = {"SIGNAL_HTTP_URL": "http_url"}  # the others have the name that they have in hermes_chat
_SIGNALS_GROUPS = "SIGNAL_GROUP_ALLOWED_USERS"  # despite its name, it lists groups and lets in nobody
_TO_FILL_IN = {"account": "+15555550100"}  # and for an address:
_AN_ADDRESS = "https://change.example"


def _take(new: Conversion, platform: str, setting: str, variable: str = "") -> Any:
    """Return a platform's setting from wherever Hermes would find it, and mark it as taken."""
    paths = [(*block, setting) for block in tree.platform_blocks(platform)]
    in_config = [value for path in paths if (value := new.old.get(*path)) not in (None, "")]
    if setting != "enabled" and any(rights.ids(value) != rights.ids(in_config[0]) for value in in_config):
        raise BadInput(f"{new.path}: {setting} of {platform} is set twice, to different values.\nKeep one.")
    new.config = tree.merged(new.config, {}, paths)
    new.variables_used.add(variable := variable or access_variables.variable(platform, setting))
    return next(iter(new.old.said(platform, setting, variable)), None)


def _literal(new: Conversion, platform: str, setting: str) -> str | None:
    """Return a credential that the config holds itself, and not as ${NAME}."""
    written = (tree.get(new.config, (*block, setting), None) for block in tree.platform_blocks(platform))
    return next((str(value) for value in written if value and "${" not in str(value)), None)


def take_platforms(new: Conversion) -> None:
    new.settings["hermes_chat"] = {name: each for name, row in PLATFORMS.items() if (each := _platform(new, row))}
    if not new.settings["hermes_chat"]:
        new.to_fill.append("hermes_chat: the config does not say which platform is on, or for whom")
    for platform, users in new.old.paired.items():
        owners = tree.get(new.settings, ("hermes_chat", platform, "owners"), ())
        if others := ", ".join(user for user in users if user not in owners):
            new.dropped.append(f"{platform} users who were paired ({others}): only hermes_chat lets people in")


def _platform(new: Conversion, row: Platform) -> Data | None:
    name, old = row.name, new.old
    is_served, switches = rights.is_served(old, name), rights.switches(old, name)
    if not (is_served or switches or name in ONLY_AS_DECLARED):
        return None
    for setting in (*_WHO, "enabled"):
        _take(new, name, setting)
    new.variables_used.add(row.variable("group_allowed_users"))
    token, home = _literal(new, name, "token"), _take(new, name, "home_channel", row.home_channel)
    _take(new, name, "token")
    if not is_served:
        new.variables_used |= set(switches)
        had_any = switches or token or rights.named(old, name)
        new.dropped += [f"the token and users of {name}: it is turned off"] if had_any else []
        return None
    variables = [new.secrets.need(each) for each in (*row.secrets, *row.needs)]
    if token and variables:
        new.secrets.keep(variables[0], token)
    platform = _settings(new, row) | {"owners": _owners(new, row)}
    if home := rights.ids(home.get("chat_id") if isinstance(home, dict) else home):
        if re.fullmatch(row.channel.pattern, home[0]):
            platform["home_channel"] = home[0]
        else:
            new.to_fill.append(f"hermes_chat.{name}.home_channel: it {row.channel.advice.removesuffix('.')}")
    if name == "discord":
        platform |= _discord(new, row)
    if name == "telegram":
        _close_telegram_groups(new, platform["owners"])
    if name == "signal" and "*" not in (groups := old.variables.get(_SIGNALS_GROUPS, "*")):
        new.settings["hermes_env"] = {_SIGNALS_GROUPS: groups}
        new.variables_used.add(_SIGNALS_GROUPS)
    if name == "matrix":
        encryption, mode = _take(new, name, "encryption"), _take(new, name, "e2ee_mode")
        if is_on(encryption) or mode in ("required", "optional"):
            new.changed.append("Matrix's encryption is off: the bot will work only in rooms without it")
    return platform


def _owners(new: Conversion, row: Platform) -> list[str]:
    name, users = row.name, rights.named(new.old, row.name)
    owners = [each for each in users if re.fullmatch(row.user.pattern, each) and rights.is_owner(new.old, name, each)]
    kind = "numeric" if name in ONLY_AS_DECLARED else "whole"
    if others := [each for each in users if each not in owners]:
        why = f"an owner has a {kind} id, got in by direct chat, and was an admin. For others, see the posture guests"
        new.changed.append(f"{name} no longer lets in users who are not owners ({', '.join(others)}): {why}")
    if not owners:
        new.to_fill.append(f"hermes_chat.{name}.owners: your {kind} user id")
        return [each for each in (row.nobody, *STAND_INS) if re.fullmatch(row.user.pattern, each)][:1]
    return owners


def _discord(new: Conversion, row: Platform) -> Data:
    for setting in ("require_mention", "allowed_channels"):
        _take(new, row.name, setting)
    listed = rights.discord_channels(new.old)
    channels = [each for each in listed or () if re.fullmatch(row.channel.pattern, each)]
    if listed is not None and (channels != listed or not channels):
        new.to_fill.append("hermes_chat.discord.channels: the numeric ids of the channels in which it may answer")
        channels = channels or [access_variables.NOBODY]  # an empty list would mean all
    return {"require_mention": rights.discord_needs_a_mention(new.old), "channels": channels}


def _close_telegram_groups(new: Conversion, owners: list[str]) -> None:
    """Close the groups that had a list of their own, as hermes_chat has one list for direct chats and groups."""
    if all(rights.is_heard_in_groups(new.old, "telegram", each) for each in owners if each not in STAND_INS):
        return
    for setting in ("allowed_chats", "guest_mode"):  # the second gets round the first
        _take(new, "telegram", setting)
    new.config = tree.merged(new.config, {"telegram": {"allowed_chats": access_variables.NOBODY}})
    new.changed.append(
        "the bot is silent in Telegram's groups, as an owner was not heard there. "
        "To let the owners use a group, put its id in hermes_config.telegram.allowed_chats"
    )


def _settings(new: Conversion, row: Platform) -> Data:
    found = {}
    for setting, variable in row.settings.items():
        written = _take(new, row.name, _IN_THE_CONFIG.get(variable, setting), variable) or ""
        found[setting] = f"+{written}" if isinstance(written, int) else str(written)  # YAML has read a number
        if not re.fullmatch(PHONE.pattern if setting == "account" else r"https?://[^@?#$\s]+", found[setting]):
            found[setting] = _TO_FILL_IN.get(setting, _AN_ADDRESS)
            new.to_fill.append(f"hermes_chat.{row.name}.{setting}")
        elif re.match(r"https?://(localhost|127\.)", found[setting]):
            new.to_fill.append(f"hermes_chat.{row.name}.{setting}: it names the old machine's own loopback")
    return found


def drop_refused_platforms(new: Conversion, problems: list[Problem]) -> None:
    """Leave out each platform that `validate` refuses. Call it after the toolsets, on which that may depend."""
    for problem in problems:
        name = str(problem.key[1]) if problem.key[0] == "hermes_chat" and problem.key[1:] else ""
        if name in new.settings["hermes_chat"].keys() - ONLY_AS_DECLARED:
            del new.settings["hermes_chat"][name]
            new.settings = tree.merged(new.settings, {}, [("hermes_toolsets", name)])
            for variable in (*access_variables.SWITCHES[name], *PLATFORMS[name].secrets, *PLATFORMS[name].needs):
                new.secrets.values.pop(variable, None)
            new.changed.append(f"{name} is off, as hermes_chat.{name} {problem.first_sentence}")


def turn_the_others_off(new: Conversion) -> None:
    """Keep the settings of each platform that is not declared, and turn it off: its keys and lists stay behind."""
    for name in access_variables.SWITCHES:
        if name in (*new.settings.get("hermes_chat", ()), API):
            continue
        config = new.settings.get("hermes_config", {})
        if any(tree.get(config, block, None) for block in tree.platform_blocks(name)):
            off = {"platforms": {name: {"enabled": False}}}
            new.settings["hermes_config"] = tree.merged(config, off, [(name, "enabled")])
        if name not in PLATFORMS and rights.is_served(new.old, name):
            new.changed.append(f"{name} is off, as hermes_chat cannot say who gets in there. See docs/platforms.md")


def take_the_api(new: Conversion) -> None:
    key = _literal(new, API, "key")
    _, has_a_key, _, port = (_take(new, API, setting) for setting in ("enabled", "key", "host", "port"))
    if not rights.is_served(new.old, API):
        if has_a_key:
            new.changed.append("the API is off, as the old home says. Its key may have kept it on there")
        return
    variable = new.secrets.need(access_variables.API_KEY)
    if key and variable not in new.old.variables:
        new.secrets.keep(variable, key)
    if not (is_a_port := bool(re.fullmatch(r"[1-9][0-9]{3,4}", str(port))) and 1024 <= int(port) <= 65535) and port:
        new.changed.append("the API's port is now 8642, as the agent cannot use the old one")
    if (address := rights.api_address(new.old)) not in ("127.0.0.1", "0.0.0.0"):
        new.changed.append(f"the API listens on loopback, not at {address}. Put the new address in hermes_api.listen")
        address = "127.0.0.1"
    new.settings["hermes_api"] = {"listen": f"{address}:{port if is_a_port else 8642}"}


def name_the_dashboard(new: Conversion) -> None:
    """Ask the owner to declare the dashboard, if the old home had a login for one.

    A new host gets a release whose dashboard cannot be built.
    """
    login = [name for name in new.old.variables if name.startswith("HERMES_DASHBOARD_BASIC_AUTH_")]
    if login or tree.get(new.config, ("dashboard", "basic_auth", "username"), None):
        new.variables_used |= set(login)
        new.config = tree.merged(new.config, {}, [("dashboard", "basic_auth")])
        new.to_fill.append(
            f"hermes_dashboard and the secret {access_variables.DASHBOARD_PASSWORD}, "
            "with a hermes_version that can run it: "
            "see docs/api-and-dashboard.md"
        )
