"""MCP servers, and the presets that have to be installed for them."""

from fnmatch import fnmatchcase

from hermes_host.compile.draft import Draft
from hermes_host.declaration import pins
from hermes_host.declaration.problems import closest
from hermesctl.base.files import Data
from hermesctl.contract import layout
from hermesctl.contract.desired import Mcp, NpmPackage

STDIO_ONLY, HTTP_ONLY = {"command", "args", "env"}, {"url", "headers", "transport", "auth", "oauth"}


def add(draft: Draft) -> Mcp:
    draft.reserved_keys[("mcp_servers",)] = "comes from hermes_mcp_servers. Set it there."
    npm = {}
    for name, server in draft.declaration.mcp_servers.items():
        key, entry = ("hermes_mcp_servers", name), server.model_dump(exclude_defaults=True)
        if misplaced := sorted(entry.keys() & (STDIO_ONLY if server.url else HTTP_ONLY)):
            draft.refuse((*key, misplaced[0]), "a server has command, args and env, or url and headers. Keep one kind.")
        if not server.command and not server.url:
            if (preset := pins.PRESETS.get(name)) is None:
                match = closest(name, pins.PRESETS)
                presets = f"Did you mean {match}?" if match else f"The presets are {', '.join(pins.PRESETS)}."
                draft.refuse(key, f"is not a preset, so it needs a command or a url. {presets}")
                continue
            script = str(layout.NPM / name / preset.entry)
            entry |= {"command": "/usr/bin/node", "args": [script, *preset.args, *server.args]}
            entry |= _code_tools(draft, name, preset)
            # A server gets none of the agent's variables unless its entry names them.
            if secrets := [each for each in preset.optional_secrets if each in draft.declaration.secrets]:
                entry["env"] = {each: f"${{{each}}}" for each in secrets} | server.env
            npm[name] = NpmPackage(files=pins.npm_files(name), entry=preset.entry)
        draft.set({"mcp_servers": {name: entry}})
    return Mcp(npm=npm)


def _code_tools(draft: Draft, name: str, preset: pins.Preset) -> Data:
    """Return the filter that leaves out a preset's tools which run code, unless they are asked for by name.

    They would get round approvals, the sandbox and a toolset that is off.
    """
    declaration = draft.declaration
    chosen = declaration.mcp_servers[name].tools.model_dump(exclude_defaults=True)
    is_contained = not declaration.code_on_host or declaration.sandbox or declaration.swamp
    if chosen.get("include"):  # with it, Hermes does not read `exclude`
        for tool in preset.runs_code:
            if is_contained and any(fnmatchcase(tool, pattern) for pattern in chosen["include"]):
                draft.refuse(
                    ("hermes_mcp_servers", name, "tools", "include"),
                    f"takes in {tool}, which runs any code on the host, where this agent may run none. "
                    "List the other tools by name.",
                )
        return {}
    if not preset.runs_code or (declaration.posture == "autonomous" and not is_contained):
        return {}
    return {"tools": chosen | {"exclude": list(dict.fromkeys([*chosen.get("exclude", ()), *preset.runs_code]))}}
