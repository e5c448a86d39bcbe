"""MCP commands, as READMEs give them, that start a program which the host does not have."""

import re
from collections.abc import Sequence

from hermes_host.compile.draft import Draft
from hermesctl.contract import own_packages
from hermesctl.contract.desired import Mcp, Toolchain

# What brings each program, if hermes_tools lists it under pip, npm or packages.
_BROUGHT_BY = {
    **dict.fromkeys(("uvx", "uv"), ("uv",)),
    **dict.fromkeys(("npx", "npm", "node"), ("npm", "nodejs")),
    **dict.fromkeys(("bunx", "bun"), ("bun",)),
    **dict.fromkeys(("pnpx", "pnpm"), ("pnpm",)),
    **{name: (name,) for name in ("yarn", "pipx", "deno")},
    "poetry": ("poetry", "python3-poetry"),
    "python": ("python-is-python3",),
    "docker": ("docker-cli", "docker.io", "docker-ce-cli", "docker-ce", "podman-docker"),
}
_INSTALLS_FROM = {"uvx": "pip", "pipx": "pip", "bunx": "npm", "pnpx": "npm"}


def check(draft: Draft, tools: Toolchain, presets: Mcp) -> None:
    """Refuse the well-known ones. The host looks for any other command, as its owner may have put it there."""
    listed = {*tools.packages}
    listed |= {own_packages.name_of(kind, each) for kind in own_packages.KINDS for each in getattr(tools.own, kind)}
    listed |= {"npm"} if "node" in tools.tools or tools.npm or presets.npm else set()
    listed |= {"docker-cli"} if tools.sandbox else set()
    for name, server in draft.declaration.mcp_servers.items():
        command = server.command or ""
        if command in _BROUGHT_BY and listed.isdisjoint(_BROUGHT_BY[command]) and "PATH" not in server.env:
            by_hand = f"If you have installed {command} by hand, give its full path."
            message = f"is {command}, which this host will not have. {_instead(command, server.args)} {by_hand}"
            draft.refuse(("hermes_mcp_servers", name, "command"), message)


def _instead(command: str, args: Sequence[str]) -> str:
    if command == "python":
        return "Write `command: python3`."
    if command == "docker":
        return "Run the container elsewhere and give its `url`, or install the server with hermes_tools.pip or npm."
    if "npm" in _BROUGHT_BY[command]:
        return "Write `hermes_tools: {node: true}`."
    words = [word for word in args if word not in ("run", "-y", "--yes", "-q", "--quiet")]
    package = re.fullmatch(r"(@?\w[\w./-]{0,100})([@=].*)?", words[0]) if words else None
    if not (package and (kind := _INSTALLS_FROM.get(command))):
        return "Add the server's package or git URL to hermes_tools.pip or npm, and name the command that it brings."
    return (
        f"Write `hermes_tools: {{{kind}: ['{package[1]}']}}` and `command: {package[1].rpartition('/')[2]}`, "
        "and keep only the server's own args."
    )
