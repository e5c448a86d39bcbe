"""What is in effect, by Hermes' own resolvers: settings, each platform's toolsets, who administers, and plugins."""

import os
import sqlite3
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.bridge import models
from hermesctl.bridge.resident import loaded_plugins
from hermesctl.bridge.serve import if_present, internal

_CHANGES = {"os.chmod", "os.chown", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.symlink", "os.utime"}


def before_hermes() -> None:
    """Merely reading its config makes Hermes create folders, tidy .env and back up a broken file."""
    home = os.environ["HERMES_HOME"]

    def refuse_changes(event: str, arguments: tuple[Any, ...]) -> None:
        is_change = event in _CHANGES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
        if is_change and str(arguments[0]).startswith(home):
            raise PermissionError("the audit changes nothing")

    sys.addaudithook(refuse_changes)
    import_module("hermes_cli.config").ensure_hermes_home = lambda: None  # type: ignore[attr-defined]


def answer(request: Data) -> Data:
    config = internal("load_config", "hermes_cli.config")()
    lists = config.get("platform_toolsets")
    lists = lists if isinstance(lists, dict) else {}
    # Loading the gateway's config turns each allow_all_users that this release reads into its variable.
    may_be_open = any(key[-1] == "allow_all_users" and value for key, value in tree.leaves(config))
    gateway = internal("load_gateway_config", "gateway.config")() if request["access"] or may_be_open else None
    access = _access(gateway) if request["access"] else {}
    platforms = dict.fromkeys(["cli", "cron", *request["platforms"], *lists, *access])
    toolsets = {name: _toolsets(config | {"platform_toolsets": lists}, name) for name in platforms}
    turns = if_present("resolve_turn_limit", "hermes_cli.config")
    return {
        "config": config,
        "defaults": internal("DEFAULT_CONFIG", "hermes_cli.config"),
        "toolsets": toolsets,
        "known_toolsets": sorted(
            {*internal("TOOLSETS", "toolsets"), *internal("_get_plugin_toolset_keys", "hermes_cli.tools_config")()}
        ),
        "access": access,
        "lists_in_text": _lists_in_text(config, lists),
        "ignores_max_turns": bool(turns) and not turns(tree.get(config, ("agent", "max_turns"), None), 0),
        "providers": {name: models.proper_name(name) for name in request["providers"]},
        "cron": models.cron_rules(config),
        "plugins": loaded_plugins() if request["plugins"] else {},
        "variables": {name: os.environ.get(name) for name in request["variables"]},
        "has_timezone": bool(config.get("timezone") and internal("get_timezone", "hermes_time")()),
        "code": str(Path(internal("__file__", "hermes_cli")).parent),
        "executable": sys.executable,
        "sqlite": sqlite3.sqlite_version_info,
    }


def _toolsets(config: Data, platform: str) -> list[str]:
    resolve = internal("_get_platform_tools", "hermes_cli.tools_config")
    found = set(resolve(config, platform))
    # 0.19.0 adds kanban to every list. There it has tools only if the top-level `toolsets` names it.
    is_idle = "kanban" in found and "kanban" not in (config.get("toolsets") or ())
    if is_idle and "kanban" in resolve({"platform_toolsets": {platform: ["web"]}}, platform):
        found.remove("kanban")
    return sorted(found)


def _lists_in_text(config: Data, by_platform: Data) -> list[tuple[tree.KeyPath, list[str]]]:
    """Lists of toolsets that are written as text, and that this release reads as lists all the same."""
    of_a_platform = if_present("parse_platform_toolsets_value", "hermes_cli.toolset_validation")
    readers = {("platform_toolsets", name): of_a_platform for name in by_platform}
    readers["agent", "disabled_toolsets"] = if_present("parse_config_string_list", "agent.skill_utils")
    texts = {key: text for key in readers if isinstance(text := tree.get(config, key), str)}
    return [(key, found) for key, text in texts.items() if readers[key] and (found := readers[key](text)) is not None]


def _access(gateway: Any) -> Data:
    """For each platform that is on: its admins, and the commands that others have, in direct chats and in groups."""
    policy = internal("policy_from_extra", "gateway.slash_access")
    found: Data = {}
    for platform, settings in gateway.platforms.items():
        if settings.enabled:
            policies = {scope: policy(settings.extra or {}, scope) for scope in ("dm", "group")}
            found[platform.value] = {
                scope: {"admins": sorted(each.admin_user_ids), "commands": sorted(each.user_allowed_commands)}
                for scope, each in policies.items()
            }
    return found
