"""What is in effect, by Hermes' own resolvers: settings, each platform's toolsets, who administers, and plugins."""

import os
import sqlite3
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from hermesctl.bridge.resident import loaded_plugins
from hermesctl.bridge.serve import internal
from hermesctl.files import Data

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
    access = _access() if request["access"] else {}
    resolve = internal("_get_platform_tools", "hermes_cli.tools_config")
    usable = config | {"platform_toolsets": lists}
    platforms = dict.fromkeys(["cli", "cron", *request["platforms"], *lists, *access])
    toolsets = {name: sorted(resolve(usable, name)) for name in platforms}
    return {
        "config": config,
        "defaults": internal("DEFAULT_CONFIG", "hermes_cli.config"),
        "toolsets": toolsets,
        "known_toolsets": sorted(
            {*internal("TOOLSETS", "toolsets"), *internal("_get_plugin_toolset_keys", "hermes_cli.tools_config")()}
        ),
        "access": access,
        "plugins": loaded_plugins() if request["plugins"] else {},
        "variables": {name: os.environ.get(name) for name in request["variables"]},
        "has_timezone": bool(config.get("timezone") and internal("get_timezone", "hermes_time")()),
        "code": str(Path(internal("__file__", "hermes_cli")).parent),
        "executable": sys.executable,
        "sqlite": sqlite3.sqlite_version_info,
    }


def _access() -> Data:
    """For each platform that is on: its admins, and the commands that others have, in direct chats and in groups."""
    policy = internal("policy_from_extra", "gateway.slash_access")
    found: Data = {}
    for platform, settings in internal("load_gateway_config", "gateway.config")().platforms.items():
        if settings.enabled:
            policies = {scope: policy(settings.extra or {}, scope) for scope in ("dm", "group")}
            found[platform.value] = {
                scope: {"admins": sorted(each.admin_user_ids), "commands": sorted(each.user_allowed_commands)}
                for scope, each in policies.items()
            }
    return found
