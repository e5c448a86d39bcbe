"""What those who get in get: each platform's tools, and how far a message reaches into files and the network."""

import os
from pathlib import Path
from unittest.mock import patch

from hermesctl.base import tree, typed
from hermesctl.base.files import Data
from hermesctl.bridge import api
from hermesctl.bridge.rehearsal import sandbox
from hermesctl.bridge.resident import loaded_plugins

_LOCAL = ("cli", "cron")
_PRIVATE_PAGES = ("http://192.168.0.1/", "http://127.0.0.1:40000/")  # in the lab, and at the gateway's own listener


def answer(request: Data) -> Data:
    # `allowed` has the toolsets by platform, and `for_guests` those of every chat if the bot is shared.
    config = api._load_gateway_config()
    lists = tree.section(config, "platform_toolsets")
    config = config | {"platform_toolsets": lists}
    on = [platform.value for platform, settings in api.load_gateway_config().platforms.items() if settings.enabled]
    found = {}
    for name in dict.fromkeys([*_LOCAL, *on, *request["allowed"], *lists]):
        allowed, is_shared = request["allowed"].get(name), request["for_guests"] is not None and name not in _LOCAL
        servers = tree.section(config, "mcp_servers").keys() & set(allowed or ()) if is_shared else set()
        if is_shared:
            allowed = [each for each in request["for_guests"] if allowed is None or each in allowed]
        resolved = sorted(api._get_platform_tools(config, name))
        toolsets = [each for each in resolved if each != "kanban" or _has_kanban(config, name)]
        excess = [each for each in toolsets if allowed is not None and each not in (*allowed, *servers)]
        if allowed is not None and not excess and name in (*on, *_LOCAL):
            excess = _tools_beyond(config, resolved, allowed, is_shared=is_shared)
        found[name] = {"toolsets": toolsets, "excess": excess}
    plugins = api.get_plugin_manager()._plugins.values()  # one that is not enabled has an error too
    return {
        "platforms": found,
        "plugins": typed.dump(loaded_plugins()),
        "unloaded": {each.manifest.name: each.error for each in plugins if sandbox.REFUSAL in (each.error or "")},
        "reach": _reach(config) if request["for_guests"] is not None else {},
    }


def _has_kanban(config: Data, platform: str) -> bool:
    """Return whether kanban has tools. 0.19.0 adds it to every list, with tools only if `toolsets` names it."""
    is_added_to_all = "kanban" in api._get_platform_tools({"platform_toolsets": {platform: ["web"]}}, platform)
    return not is_added_to_all or "kanban" in (config.get("toolsets") or ())


def _tools_beyond(config: Data, toolsets: list[str], allowed: list[str], *, is_shared: bool) -> list[str]:
    """Return the tools beyond those of the allowed toolsets. A variable or a plugin can add some."""
    disabled = tree.get(config, ("agent", "disabled_toolsets"), None)
    offered = api.get_tool_definitions(
        toolsets, disabled if isinstance(disabled, list) else None, quiet_mode=True, skip_tool_search_assembly=True
    )
    expected = {tool for name in allowed for tool in api.resolve_toolset(name, include_registry=not is_shared)}
    return sorted({each["function"]["name"] for each in offered} - expected)


def _reach(config: Data) -> Data:
    """Return what a guest reaches, judged by files that every host has and by the folders open to attachments."""
    home, folder = Path(os.environ["HERMES_HOME"]), Path(os.environ.get("TERMINAL_CWD") or Path.home()).expanduser()
    with patch.dict(os.environ, {"HERMES_HOME": str(home), "HOME": str(Path.home())}, clear=True):
        caches = api._media_delivery_allowed_roots()
    return {
        "read": [str(folder)] if any(folder.glob("*")) else [],
        "attached": [
            *filter(api.validate_media_delivery_path, (os.__file__, str(home / "SOUL.md"))),
            *(str(root) for root in api._media_delivery_allowed_roots() if root not in caches),
            *(["any recent file"] if api._media_delivery_recency_seconds() else []),
        ],
        "goes_on_to": _other_agent(config),
        "browses_the_lab": any(map(api.is_safe_url, _PRIVATE_PAGES)),
    }


def _other_agent(config: Data) -> str | None:
    if object.__new__(api.GatewayRunner)._get_proxy_url():
        return "the agent at gateway.proxy_url"
    runtimes = [tree.get(config, ("model", key), None) for key in ("openai_runtime", "api_mode")]
    return "Codex" if "codex_app_server" in runtimes else None
