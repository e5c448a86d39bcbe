"""The chat platforms, the API and the dashboard of an old home, as settings."""

import re
from pathlib import Path
from typing import Any, Protocol

from hermes_host.commands.starter.vault import Secrets
from hermesctl.base import tree
from hermesctl.base.errors import BadInput
from hermesctl.base.files import Data
from hermesctl.contract import ways_in
from hermesctl.contract.platforms import API, ONLY_AS_DECLARED, PHONE, PLATFORMS, Platform
from hermesctl.contract.ways_in import ON

_ID_LISTS = ("allow_admin_from", "group_allow_admin_from", "allow_from", "group_allow_from")
_IN_THE_CONFIG = {"SIGNAL_HTTP_URL": "http_url"}  # the others have the name that they have in hermes_chat
_SIGNALS_GROUPS = "SIGNAL_GROUP_ALLOWED_USERS"  # despite its name, it lists groups and lets in nobody
_TO_FILL_IN = {"account": "+15555550100"}  # and for an address:
_AN_ADDRESS = "https://change.example"
_OWNERS_TO_FILL_IN = (ways_in.NOBODY, "U00000000", "0" * 26, "+15555550101", "@me:change.example")


class OldHome(Protocol):
    """What is taken over is removed from `config`, and noted in `variables_used`."""

    path: Path
    config: Data
    variables: dict[str, str]
    variables_used: set[str]
    secrets: Secrets
    settings: Data
    to_fill: list[str]
    dropped: list[str]


class _Block:
    """One platform's settings, wherever Hermes would find them."""

    def __init__(self, old: OldHome, name: str) -> None:
        self._old, self._name, self._taken = old, name, list[tree.KeyPath]()

    def take(self, setting: str, variable: str = "") -> Any:
        old, blocks = self._old, tree.platform_blocks(self._name)
        said = [value for block in blocks if (value := tree.get(old.config, (*block, setting), None)) not in (None, "")]
        if any(_ids(value) != _ids(said[0]) for value in said):
            raise BadInput(f"{old.path}: {setting} of {self._name} is set twice, to different values.\nKeep one.")
        self._taken.extend((*block, setting) for block in blocks)
        old.variables_used.add(variable := variable or ways_in.variable(self._name, setting))
        return said[0] if said else old.variables.get(variable)

    def remove_what_is_taken(self) -> None:
        self._old.config = tree.merged(self._old.config, {}, self._taken)


def platforms(old: OldHome) -> Data:
    found = {name: platform for name, row in PLATFORMS.items() if (platform := _platform(old, row))}
    if not found:
        old.to_fill.append("hermes_chat: the config does not say which platform is on, or for whom")
    return found


def _is_on(value: Any) -> bool:
    return str(value).lower() in ON


def _platform(old: OldHome, row: Platform) -> Data | None:
    name, block = row.name, _Block(old, row.name)
    switches = [each for each in ways_in.SWITCHES.get(name, (row.token,)) if each in old.variables]
    switches = [each for each in switches if not each.endswith("_ENABLED") or _is_on(old.variables[each])]
    said = [tree.get(old.config, (*at, key), None) for at in tree.platform_blocks(name) for key in ("enabled", "token")]
    if name not in ONLY_AS_DECLARED and not (switches or any(said)):
        return None
    admins, group_admins, *allowed = (_ids(block.take(setting)) for setting in (*_ID_LISTS, "allowed_users"))
    enabled, token, home = block.take("enabled"), block.take("token"), block.take("home_channel", row.home_channel)
    users = list(dict.fromkeys(each for ids in allowed for each in ids))
    owners = [each for each in admins or group_admins or users if re.fullmatch(row.user.pattern, each)]
    if enabled is False or not (enabled or token or owners or switches):
        block.remove_what_is_taken()
        old.variables_used |= set(switches)
        old.dropped += [f"the token and users of {name}: it is turned off"] if token or owners else []
        return None
    variables = [old.secrets.need(each) for each in (*row.secrets, *row.needs)]
    if token and variables and "${" not in str(token):
        old.secrets.keep(variables[0], token)
    kind = "numeric id" if name in ONLY_AS_DECLARED else "whole id"
    if others := [each for each in users if each not in owners]:
        why = f"an owner is an admin with a {kind}. For others, see the posture guests"
        old.dropped.append(f"{name} users who are not owners ({', '.join(others)}): {why}")
    if not owners:
        old.to_fill.append(f"hermes_chat.{name}.owners: your {kind.replace(' id', ' user id')}")
        stand_ins = _OWNERS_TO_FILL_IN if name in ONLY_AS_DECLARED else (row.nobody, *_OWNERS_TO_FILL_IN)
        owners = [each for each in stand_ins if re.fullmatch(row.user.pattern, each)][:1]
    platform = _settings(old, row, block) | {"owners": owners}
    if home := _ids(home.get("chat_id") if isinstance(home, dict) else home):
        if name in ONLY_AS_DECLARED or re.fullmatch(row.channel.pattern, home[0]):
            platform["home_channel"] = home[0]
        else:
            old.to_fill.append(f"hermes_chat.{name}.home_channel: it {row.channel.advice.removesuffix('.')}")
    if name == "discord":
        platform["require_mention"] = str(block.take("require_mention")).lower() != "false"
        platform["channels"] = _ids(block.take("allowed_channels"))
    if name == "signal" and "*" not in (groups := old.variables.get(_SIGNALS_GROUPS, "*")):
        old.settings["hermes_env"] = {_SIGNALS_GROUPS: groups}
        old.variables_used.add(_SIGNALS_GROUPS)
    if name == "matrix" and (_is_on(block.take("encryption")) or block.take("e2ee_mode") in ("required", "optional")):
        old.dropped.append("Matrix's encryption: the bot will work only in rooms without it")
    block.remove_what_is_taken()
    return platform


def _settings(old: OldHome, row: Platform, block: _Block) -> Data:
    found = {}
    for setting, variable in row.settings.items():
        written = block.take(_IN_THE_CONFIG.get(variable, setting), variable) or ""
        found[setting] = f"+{written}" if isinstance(written, int) else str(written)  # YAML has read a number
        if not re.fullmatch(PHONE.pattern if setting == "account" else r"https?://[^@?#$\s]+", found[setting]):
            found[setting] = _TO_FILL_IN.get(setting, _AN_ADDRESS)
            old.to_fill.append(f"hermes_chat.{row.name}.{setting}")
        elif re.match(r"https?://(localhost|127\.)", found[setting]):
            old.to_fill.append(f"hermes_chat.{row.name}.{setting}: it names the old machine's own loopback")
    return found


def api(old: OldHome) -> Data | None:
    block = _Block(old, API)
    enabled, key, host, port = map(block.take, ("enabled", "key", "host", "port"))
    block.remove_what_is_taken()
    if not (_is_on(enabled) or key):  # a key turns it on, whatever `enabled` says
        return None
    variable = old.secrets.need(ways_in.API_KEY)
    if key and "${" not in str(key) and variable not in old.variables:
        old.secrets.keep(variable, str(key))
    # The old machine's own address will not be the new one's.
    is_local = str(host or "localhost") in ("localhost", "::1") or str(host).startswith("127.")
    toolsets = tree.get(old.config, ("platform_toolsets", API), None)
    old.config = tree.merged(old.config, {}, [("platform_toolsets", API)])
    if isinstance(toolsets, list) and not any(str(name).startswith("hermes-") for name in toolsets):
        old.settings["hermes_toolsets"] = {API: [str(name) for name in toolsets if name != "no_mcp"]}
    else:
        old.to_fill.append(f"hermes_toolsets.{API}: the API had every tool, and now has no terminal unless you list it")
    if not (is_a_port := bool(re.fullmatch(r"[1-9][0-9]{3,4}", str(port))) and 1024 <= int(port) <= 65535) and port:
        old.to_fill.append("hermes_api.listen: its port is now 8642, as the agent cannot use the old one")
    if not is_local:
        old.to_fill.append("hermes_api.listen: it is open to the whole network, as the old address will not be there")
    return {"listen": f"{'127.0.0.1' if is_local else '0.0.0.0'}:{port if is_a_port else 8642}"}


def name_the_dashboard(old: OldHome) -> None:
    """A new host gets a release whose dashboard cannot be built. A home shows only that one had a login."""
    login = [name for name in old.variables if name.startswith("HERMES_DASHBOARD_BASIC_AUTH_")]
    written = tree.get(old.config, ("dashboard", "basic_auth"), None) or {}
    if login or (isinstance(written, dict) and written.get("username")):
        old.variables_used |= set(login)
        old.config = tree.merged(old.config, {}, [("dashboard", "basic_auth")])
        old.to_fill.append(
            f"hermes_dashboard and the secret {ways_in.DASHBOARD_PASSWORD}, with a hermes_version that can run it: "
            "see docs/api-and-dashboard.md"
        )


def _ids(value: Any) -> list[str]:
    items = value if isinstance(value, list) else str("" if value is None else value).split(",")
    return [text for item in items if (text := str(item).strip())]
