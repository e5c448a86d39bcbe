"""The checks that start servers and call models."""

import os
from collections.abc import Iterator

from hermesctl import bridge
from hermesctl.audit.subject import Subject
from hermesctl.contract.findings import Finding, finding
from hermesctl.services.gateway import unit
from hermesctl.services.models import probe


def start_servers(subject: Subject) -> list[Finding]:
    """First of all, so that the other checks run while they start."""
    if names := list(subject.servers()):
        sandbox = unit.same_environment() if subject.agent.is_hosted and os.geteuid() == 0 else []
        subject.starting_servers = bridge.begin(subject.agent, "mcp", {"servers": names}, prefix=sandbox)
    return []


def servers(subject: Subject) -> Iterator[Finding]:
    if subject.starting_servers:
        for name, server in subject.starting_servers()["servers"].items():
            if server.get("tools"):
                yield finding("mcp.ready", f"MCP server {name}: {server['tools']} tools.")
            else:
                yield finding(
                    "mcp.tools", f"mcp_servers.{name}: lists no tools ({server.get('error', 'its list is empty')})."
                )


def models(subject: Subject) -> Iterator[Finding]:
    if slots := probe.slots(subject.config):
        for found in probe.run(subject.agent, slots):
            if found.status not in ("ok", "skipped"):
                yield finding("model.probe", f"{found}.")
            elif found.status == "skipped":
                yield finding("model.skipped", f"{found}.")
