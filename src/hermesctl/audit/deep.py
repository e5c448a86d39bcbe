"""The checks that start servers, call models and read the whole history."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from hermesctl.audit.context import AuditContext
from hermesctl.base import log
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract.findings import Finding, finding, some
from hermesctl.hermes import stopped
from hermesctl.services import mcp_servers
from hermesctl.services.models import probe


def start_servers(context: AuditContext) -> list[Finding]:
    """Start the servers as the gateway does, unless a converge has. The other checks run meanwhile."""
    if context.agent.is_hosted and stopped.since():  # they are the agent's tools
        context.starting_servers = None
        return [finding("agent.stopped", "No MCP server is checked during a stop.")] if context.servers() else []
    if context.starting_servers is None and context.servers():
        context.starting_servers = mcp_servers.start(context.agent)
    return []


def servers(context: AuditContext) -> Iterator[Finding]:
    if context.starting_servers:
        for name in context.servers():
            server = context.starting_servers.result()["servers"].get(name, {"error": "Hermes did not load its entry"})
            yield from _filters(name, context.section("mcp_servers", name, "tools"), server)
            if server.get("tools"):
                yield finding("mcp.ready", f"MCP server {name}: {server['tools']} tools.")
            else:
                why = server.get("error", "its list is empty")
                yield finding("mcp.tools", f"mcp_servers.{name}: lists no tools ({why}).", about=name)


def _filters(name: str, written: Data, server: Data) -> Iterator[Finding]:
    """Compare the filter with the tools that Hermes has kept of those that the server offers."""
    for kind in ("include", "exclude") if server.get("offered") else ():
        entries = written.get(kind) or []
        for entry in map(str, entries if isinstance(entries, list) else [entries]):
            named = [tool for tool in server["offered"] if tool == entry or fnmatchcase(tool, entry)]
            where = f"mcp_servers.{name}.tools.{kind}: {entry}"
            if not named:
                yield finding("mcp.filter", f"{where} matches none of its tools: {some(server['offered'], 30)}.")
            elif kind == "exclude" and (kept := set(named) & set(server["kept"])):
                yield finding("mcp.filter", f"{where} does not keep out {some(kept)}.")


def leaked_secrets(context: AuditContext) -> Iterator[Finding]:
    from hermesctl.audit import leaks  # only here, as it is slow to import

    return leaks.leaks(context)


def models(context: AuditContext) -> Iterator[Finding]:
    if slots := probe.declared_slots(context.agent, context.config):
        probes = probe.run(context.agent, slots)
        if context.agent.is_hosted:  # `status` and `switch-model show` then say the same
            with log.ignoring(Failure, OSError), context.agent.editing():
                probe.remember(context.agent, probes)
        for found in probes:
            if found.status not in ("ok", "skipped"):
                yield finding("model.probe", f"{found}.")
            elif found.status == "skipped":
                yield finding("model.skipped", f"{found}.")
