"""The tools that each MCP server lists, started as the gateway does. `hermes mcp test` exits 0 for a broken one."""

from hermesctl.base.files import Data
from hermesctl.bridge.serve import internal

_HOMES = ("tools.mcp_tool", "tools.mcp_tool_discovery", "tools.mcp_tool_lifecycle", "tools.mcp_tool_schema")


def answer(request: Data) -> Data:
    internal("discover_mcp_tools", *_HOMES)()
    found = {server["name"]: server for server in internal("get_mcp_status", *_HOMES)()}
    registry, schema = internal("registry", "tools.registry"), internal("_convert_mcp_schema", *_HOMES)
    for key, server in dict(internal("_servers", *_HOMES)).items():
        name = key if isinstance(key, str) else server.name
        kept = [tool.name for tool in server._tools if registry.get_toolset_for_tool(schema(name, tool)["name"])]
        found[name] = found.get(name, {}) | {"offered": [tool.name for tool in server._tools], "kept": kept}
    internal("shutdown_mcp_servers", *_HOMES)()
    return {
        "servers": {name: found.get(name, {"error": "Hermes did not load its entry"}) for name in request["servers"]}
    }
