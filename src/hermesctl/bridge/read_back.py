"""Settings as Hermes resolves them, and the tools that each MCP server really lists."""

from hermesctl import tree
from hermesctl.bridge.serve import internal
from hermesctl.files import Data


def answer(request: Data) -> Data:
    config = internal("load_config", "hermes_cli.config")()
    return {
        "values": [tree.get(config, path, None) for path in request["keys"]],
        "servers": _start_servers(request["servers"]) if request["servers"] else {},
    }


def _start_servers(names: list[str]) -> Data:
    """The way the gateway starts them. `hermes mcp test` exits 0 for a broken server."""
    homes = ("tools.mcp_tool", "tools.mcp_tool_discovery", "tools.mcp_tool_lifecycle")
    internal("discover_mcp_tools", *homes)()
    found = {server["name"]: server for server in internal("get_mcp_status", *homes)()}
    internal("shutdown_mcp_servers", *homes)()
    return {name: found.get(name, {"error": "Hermes did not load its entry"}) for name in names}
