"""The release's own parts."""

from collections.abc import Iterator

from hermesctl.audit.context import AuditContext
from hermesctl.base import process
from hermesctl.contract.findings import Finding, finding
from hermesctl.hermes import database, records

_SQLITE_FIXES = {(3, 44): 6, (3, 50): 7}  # and all from 3.51.3


def toolchain(context: AuditContext) -> Iterator[Finding]:
    agent = context.agent
    if records.installed_release().installer if agent.is_hosted else (agent.home / "tools/facts.json").exists():
        result = process.attempt([agent.launcher, "pm", "doctor"], env=agent.environment(), timeout=300)
        if result.returncode:
            failing = [line for line in result.stdout.splitlines() if line.lstrip().startswith("✗")]
            yield finding("release.toolchain", "; ".join(failing) or process.last_lines(result.stderr, 1), about="")


def sqlite(context: AuditContext) -> Iterator[Finding]:
    major, minor, patch = context.rehearsed("release")["sqlite"]
    is_affected = (major, minor, patch) < (3, 51, 3) and patch < _SQLITE_FIXES.get((major, minor), 99)
    if is_affected and database.is_in_wal_mode(context.home / "state.db"):
        message = f"Hermes uses SQLite {major}.{minor}.{patch}, with a rare corruption bug in WAL mode."
        yield finding("database.sqlite", message)
