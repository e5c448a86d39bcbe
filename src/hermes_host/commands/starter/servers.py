"""The MCP servers of an old config, as hermes_mcp_servers."""

import json
import re
from pathlib import PurePath
from typing import Any

from hermes_host.commands.starter import rights
from hermes_host.commands.starter.conversion import Conversion
from hermes_host.declaration import pins
from hermes_host.declaration.model import McpServer
from hermes_host.declaration.problems import errors
from hermesctl.base.errors import BadInput
from hermesctl.base.files import Data

# A server may do no more without these than with them.
HARMLESS_KEYS = (
    *("enabled", "disabled", "description", "name", "type", "transport", "timeout", "connect_timeout", "lazy"),
    *("keepalive_interval", "lifecycle", "skip_preflight", "supports_parallel_tool_calls", "include", "exclude"),
)
_RUNNERS = ("npx", "bunx", "pnpx")


def take(new: Conversion) -> None:
    """Take each server that was on. One that is refused is left out whole, as any part of it may be a limit."""
    listed = written if isinstance(written := new.config.pop("mcp_servers", None), dict) else {}
    on = rights.servers(new.old)
    for old_name, entry in listed.items():
        if old_name not in on or not (entry.get("command") or entry.get("url")):
            new.dropped.append(f"mcp_servers.{old_name}: it is off, or has neither command nor url")
            continue
        if entry.get("command") and entry.get("url"):
            raise BadInput(f"{new.path}: mcp_servers.{old_name} has both a command and a url.\nKeep one.")
        name, kept = old_name, _declarable(entry)
        if others := [key for key, value in entry.items() if value and key not in (*kept, "enabled")]:
            new.dropped.append(f"{', '.join(others)} of mcp_servers.{name}: hermes_mcp_servers has no such setting")
        preset = _as_preset(kept)
        if preset and (preset[0] == name or preset[0] not in (*new.server_names.values(), *listed)):
            name, kept = preset
            new.renamed.append(f"the MCP server {old_name} to the preset {name}, which hermes-host installs")
        if _add(new, name, kept):
            new.server_names[old_name] = name


def _declarable(entry: Data) -> Data:
    other_kind = ("command", "args", "env") if entry.get("url") else ("url", "headers", "transport", "auth", "oauth")
    kept = {key: value for key, value in entry.items() if key in McpServer.model_fields.keys() - other_kind and value}
    kept = {key: value for key, value in kept.items() if key not in ("sampling", "elicitation") or type(value) is dict}
    if isinstance(arguments := kept.get("args"), list):
        kept["args"] = list(map(_as_text, arguments))
    if isinstance(variables := kept.get("env"), dict):
        kept["env"] = {name: _as_text(value) for name, value in variables.items()}
    if isinstance(tools := kept.get("tools"), list | str):  # Hermes ignores this form. A filter is what was meant
        tools = {"include": tools}
    if isinstance(tools, dict):
        kept["tools"] = {
            key: [value] if key.endswith("clude") and type(value) is str else value for key, value in tools.items()
        }
    return kept


def _as_text(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, bool | float) else "" if value is None else value


def _add(new: Conversion, name: str, entry: Data) -> bool:
    secrets = dict(new.secrets.values)
    entry = new.secrets.replaced(entry, ("mcp_servers", name))
    for problem in errors(new.problems({"hermes_mcp_servers": {name: entry}})):
        if problem.key[0] != "hermes_mcp_servers":
            continue
        key, why = problem.key[1:], problem.message.partition(". ")[0]
        if key[1:2] and key[1] in HARMLESS_KEYS:
            new.dropped.append(f"{key[1]} of mcp_servers.{name}: {why}")
            entry.pop(key[1], None)
            continue
        new.changed.append(f"the MCP server {name} is left out, as its {key[1] if key[1:] else 'name'} {why}")
        new.secrets.values = secrets
        return False
    new.settings.setdefault("hermes_mcp_servers", {})[name] = entry
    if entry.get("auth") == "oauth":
        new.to_fill.append(f"the login of the MCP server {name}: `move-in` brings it, and `up` fails until then")
    return True


def _as_preset(entry: Data) -> tuple[str, Data] | None:
    """Return the preset's name, and what is left of the entry. The preset brings the program."""
    words = list(map(str, entry["args"])) if isinstance(entry.get("args"), list) else []
    for name, preset in pins.PRESETS.items() if PurePath(str(entry.get("command"))).name in _RUNNERS else ():
        [package] = json.loads(pins.npm_files(name)["package.json"])["dependencies"]
        at = next((at for at, word in enumerate(words) if re.fullmatch(rf"{re.escape(package)}(@\S+)?", word)), None)
        if at is not None:
            rest = {key: value for key, value in entry.items() if key not in ("command", "args")}
            own = _without(
                words[at + 1 :], {word for word in preset.args if word.startswith("-")} | {"--no-sandbox", "--browser"}
            )
            return name, rest | ({"args": own} if own else {})
    return None


def _without(words: list[str], flags: set[str]) -> list[str]:
    """Also without the value that follows such a flag."""
    kept, is_dropped = [], False
    for word in words:
        is_dropped = word.partition("=")[0] in flags if word.startswith("-") else is_dropped
        kept += [] if is_dropped else [word]
    return kept
