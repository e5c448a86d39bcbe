"""The tools that each MCP server lists, started as the gateway does. `hermes mcp test` exits 0 for a broken one."""

from hermesctl.base.files import Data
from hermesctl.bridge.serve import internal

MODULES = [f"tools.mcp_tool{part}" for part in ("", "_discovery", "_lifecycle", "_schema", "_config")]


def answer(request: Data) -> Data:
    internal("discover_mcp_tools", *MODULES)()
    found = {server["name"]: server for server in internal("get_mcp_status", *MODULES)()}
    registry, schema = internal("registry", "tools.registry"), internal("_convert_mcp_schema", *MODULES)
    for key, server in dict(internal("_servers", *MODULES)).items():
        name = key if isinstance(key, str) else server.name
        kept = [tool.name for tool in server._tools if registry.get_toolset_for_tool(schema(name, tool)["name"])]
        found[name] = found.get(name, {}) | {"offered": [tool.name for tool in server._tools], "kept": kept}
    internal("shutdown_mcp_servers", *MODULES)()
    return {
        "servers": {name: found.get(name, {"error": "Hermes did not load its entry"}) for name in request["servers"]}
    }
