"""The checks that start servers and call models."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from hermesctl.audit.context import AuditContext
from hermesctl.base.files import Data
from hermesctl.contract.findings import Finding, finding, some
from hermesctl.services import servers as starting
from hermesctl.services.models import probe


def start_servers(subject: AuditContext) -> list[Finding]:
    """First of all, so that the other checks run while they start."""
    if names := list(subject.servers()):
        subject.starting_servers = starting.begin(subject.agent, names, is_ahead=False)
    return []


def take_started_servers(subject: AuditContext) -> list[Finding]:
    """In place of `start_servers`, in a converge that has touched nothing of theirs since it started them."""
    if names := list(subject.servers()):
        subject.starting_servers = starting.begin(subject.agent, names, is_ahead=True)
    return []


def servers(subject: AuditContext) -> Iterator[Finding]:
    if subject.starting_servers:
        for name, server in subject.starting_servers()["servers"].items():
            yield from _filters(name, subject.section("mcp_servers", name, "tools"), server)
            if server.get("tools"):
                yield finding("mcp.ready", f"MCP server {name}: {server['tools']} tools.")
            else:
                yield finding(
                    "mcp.tools", f"mcp_servers.{name}: lists no tools ({server.get('error', 'its list is empty')})."
                )


def _filters(name: str, written: Data, server: Data) -> Iterator[Finding]:
    """What the filter looks like, against the tools that Hermes has kept of those that the server offers."""
    for kind in ("include", "exclude") if server.get("offered") else ():
        entries = written.get(kind) or []
        for entry in map(str, entries if isinstance(entries, list) else [entries]):
            named = [tool for tool in server["offered"] if tool == entry or fnmatchcase(tool, entry)]
            where = f"mcp_servers.{name}.tools.{kind}: {entry}"
            if not named:
                yield finding("mcp.filter", f"{where} matches none of its tools: {some(server['offered'], 30)}.")
            elif kind == "exclude" and (kept := set(named) & set(server["kept"])):
                yield finding("mcp.filter", f"{where} does not keep out {some(kept)}.")


def models(subject: AuditContext) -> Iterator[Finding]:
    if slots := probe.declared_slots(subject.agent, subject.config):
        for found in probe.run(subject.agent, slots):
            if found.status not in ("ok", "skipped"):
                yield finding("model.probe", f"{found}.")
            elif found.status == "skipped":
                yield finding("model.skipped", f"{found}.")
