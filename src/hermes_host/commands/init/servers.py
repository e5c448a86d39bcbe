"""The MCP servers of an old config, as hermes_mcp_servers."""

import json
import re
from pathlib import PurePath
from typing import Any

from hermes_host.commands.init import rights
from hermes_host.commands.init.conversion import Conversion
from hermes_host.compile.mcp import HTTP_ONLY, STDIO_ONLY
from hermes_host.declaration import pins
from hermes_host.declaration.model import McpServer
from hermes_host.declaration.problems import errors
from hermesctl.base import tree
from hermesctl.base.errors import BadInput
from hermesctl.base.files import Data

# A server may do no more without these than with them.
HARMLESS_KEYS = (
    *("enabled", "disabled", "description", "name", "type", "transport", "timeout", "connect_timeout", "lazy"),
    *("keepalive_interval", "lifecycle", "skip_preflight", "supports_parallel_tool_calls", "include", "exclude"),
)
_RUNNERS = ("npx", "bunx", "pnpx")
# These fetch a server as they start it. Each has the list of hermes_tools and the package that bring it.
_FETCHERS = {"uv": ("pip", "uv"), "uvx": ("pip", "uv"), "pipx": ("pip", "pipx"), "pnpx": ("npm", "pnpm")}


def take(new: Conversion) -> None:
    """Take each server that was on. One that is refused is left out whole, as any part of it may be a limit."""
    listed = written if isinstance(written := new.config.pop("mcp_servers", None), dict) else {}
    on = rights.servers(new.old)
    entries: Data = {}
    names: dict[str, str] = {}
    for old_name, entry in listed.items():
        if old_name not in on or not (entry.get("command") or entry.get("url")):
            new.dropped.append(f"mcp_servers.{old_name}: it is off, or has neither command nor url")
            continue
        if entry.get("command") and entry.get("url"):
            raise BadInput(f"{new.path}: mcp_servers.{old_name} has both a command and a url.\nKeep one.")
        name, kept = old_name, declarable(entry)
        if others := [key for key, value in entry.items() if value and key not in (*kept, "enabled")]:
            new.dropped.append(f"{', '.join(others)} of mcp_servers.{name}: hermes_mcp_servers has no such setting")
        preset = _as_preset(kept)
        if preset and (preset[0] == name or preset[0] not in (*entries, *listed)):
            name, kept = preset
            new.renamed.append(f"the MCP server {old_name} to the preset {name}, which hermes-host installs")
        entries[name], names[old_name] = kept, name
    _provide_the_commands(new, entries)
    if entries and (servers := _accepted(new, entries)):
        new.settings["hermes_mcp_servers"] = servers
        new.server_names = {old_name: name for old_name, name in names.items() if name in servers}
    for name, entry in new.settings.get("hermes_mcp_servers", {}).items():
        if entry.get("auth") == "oauth":
            new.to_fill.append(f"the login of the MCP server {name}: `move-in` brings it, and `up` fails until then")
        if new.old.is_earlier and tree.get(entry, ("tools", "include")) == []:
            new.changed.append(f"the MCP server {name} has no tools, as an empty tools.include no longer means all")


def _provide_the_commands(new: Conversion, entries: Data) -> None:
    for name, entry in entries.items():
        command = entry.get("command")
        if command == "python":
            entry["command"] = "python3"
            new.renamed.append(f"the command of the MCP server {name} to python3")
        elif isinstance(command, str) and command in _FETCHERS:
            kind, package = _FETCHERS[command]
            listed = new.settings.setdefault("hermes_tools", {}).setdefault(kind, [])
            listed += [] if package in listed else [package]


def declarable(entry: Data) -> Data:
    """Return what hermes_mcp_servers can say of a server."""
    other_kind = STDIO_ONLY if entry.get("url") else HTTP_ONLY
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


def _accepted(new: Conversion, entries: Data) -> Data:
    """Return the entries that `validate` takes, with their secrets replaced. One fault can hide another."""
    while True:
        secrets = dict(new.secrets.values)
        servers = {name: new.secrets.replaced(entry, ("mcp_servers", name)) for name, entry in entries.items()}
        problems = errors(new.problems({"hermes_mcp_servers": servers}))
        first = {str(each.key[1]): each for each in reversed(problems) if each.key[0] == "hermes_mcp_servers"}
        if not first:
            return servers
        new.secrets.values = secrets
        for name, problem in reversed(first.items()):
            part, why = (*problem.key[2:], "name")[0], problem.first_sentence
            if part in HARMLESS_KEYS and entries[name].pop(part, None):
                new.dropped.append(f"{part} of mcp_servers.{name}: {why}")
            else:
                new.changed.append(f"the MCP server {name} is left out, as its {part} {why}")
                del entries[name]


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
    """Return the words without these flags, and without the value that follows each."""
    kept, is_dropped = [], False
    for word in words:
        is_dropped = word.partition("=")[0] in flags if word.startswith("-") else is_dropped
        kept += [] if is_dropped else [word]
    return kept
