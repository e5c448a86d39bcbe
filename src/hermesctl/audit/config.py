"""Config that Hermes reads otherwise than a person would."""

import io
import json
import re
from collections.abc import Iterator

from dotenv.parser import parse_stream

from hermesctl.audit.context import AuditContext
from hermesctl.base import envfile, files, references, tree
from hermesctl.base.files import Data
from hermesctl.contract import lint, postures
from hermesctl.contract.findings import Finding, finding
from hermesctl.services import mcp_commands


def syntax(context: AuditContext) -> Iterator[Finding]:
    yield from (finding("config.syntax", error) for error in context.syntax_errors)
    try:
        json.loads(files.read_text(path := context.home / "gateway.json") or "{}")
    except json.JSONDecodeError as error:
        yield finding(
            "config.syntax", f"{path}:{error.lineno}: is not JSON, so Hermes ignores it.", "Mend or remove it."
        )


def as_read(context: AuditContext) -> Iterator[Finding]:
    names = [name for name, value in context.agent.variables().items() if value]
    for_guests, is_declared = postures.is_shared(context.posture), bool(context.declared)
    for each in lint.remarks(context.merged, names, context.known_keys, for_guests=for_guests, is_declared=is_declared):
        is_own = tree.get(context.config, each.key) is not tree.MISSING
        place = f"{context.config_files[not is_own]}: " if each.id == "config.type" else ""
        yield finding(each.id, f"{place}{each}", warns=not each.fails)


def shadowed(context: AuditContext) -> Iterator[Finding]:
    managed = envfile.read(context.agent.managed_dir / ".env")
    for name in (name for name, value in context.own_variables.items() if managed.get(name, value) != value):
        yield finding("config.shadowed", f"{name} differs between the two .env files, and Hermes uses both.")


def variables(context: AuditContext) -> Iterator[Finding]:
    path = context.home / ".env"
    earlier: Data = {}
    for line in parse_stream(io.StringIO(files.read_text(path))):
        # An empty line from Hermes' example file is no rival, and a line may build on the one before.
        if line.key and earlier.get(line.key, "") not in ("", None, line.value) and line.key not in str(line.value):
            message = f"{path} gives {line.key} two values, and only the last one counts."
            yield finding("config.shadowed", message, about=line.key, warns=True)
        earlier[str(line.key)] = line.value
        written = line.original.string.strip().partition("=")[2]
        unset = set(references.variables(written)) - context.variables.keys()
        if line.error:
            yield finding("env.mangled", f"{path}:{line.original.line}: cannot be read.")
        elif unset or re.match(r"[^\s'\"]+\s+#\S|[^\s'\"]+?[A-Z]{3}_[A-Z_]*(KEY|TOKEN)=", written):
            message = f"{path}: {line.key} is cut at a #, runs into another line, or holds an unset ${{...}}."
            yield finding("env.mangled", message)


def servers(context: AuditContext) -> Iterator[Finding]:
    for name, entry in context.servers().items():
        for program in mcp_commands.missing(entry, context.variables.get("PATH"), context.agent.user.pw_dir):
            yield finding("mcp.command", f"mcp_servers.{name}: {program} is not on the gateway's PATH.")
