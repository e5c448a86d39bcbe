"""The tools that each MCP server lists, started as the gateway does. `hermes mcp test` exits 0 for a broken one."""

from hermesctl.base.files import Data
from hermesctl.bridge.serve import internal

_HOMES = ("tools.mcp_tool", "tools.mcp_tool_discovery", "tools.mcp_tool_lifecycle")


def answer(request: Data) -> Data:
    internal("discover_mcp_tools", *_HOMES)()
    found = {server["name"]: server for server in internal("get_mcp_status", *_HOMES)()}
    internal("shutdown_mcp_servers", *_HOMES)()
    return {
        "servers": {name: found.get(name, {"error": "Hermes did not load its entry"}) for name in request["servers"]}
    }
