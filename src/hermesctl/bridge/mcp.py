"""The tools that each MCP server lists, started as the gateway does. `hermes mcp test` exits 0 for a broken one."""

from hermesctl.base.files import Data
from hermesctl.bridge import api


def answer(request: Data) -> Data:
    api.discover_mcp_tools()
    found = {server["name"]: server for server in api.get_mcp_status()}
    registry, schema = api.registry, api._convert_mcp_schema
    for key, server in dict(api._servers).items():
        name = key if isinstance(key, str) else server.name
        kept = [tool.name for tool in server._tools if registry.get_toolset_for_tool(schema(name, tool)["name"])]
        found[name] = found.get(name, {}) | {"offered": [tool.name for tool in server._tools], "kept": kept}
    api.shutdown_mcp_servers()
    return {"servers": found}
