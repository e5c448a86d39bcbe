"""What the agent is told: its soul, memories and skills, as they reach the system prompt."""

from collections.abc import Iterator
from pathlib import Path

from hermesctl.audit.context import AuditContext
from hermesctl.contract import layout
from hermesctl.contract.findings import Finding, finding
from hermesctl.services.git import bundled


def prompt(context: AuditContext) -> Iterator[Finding]:
    troubles = context.rehearsed("prompt")["troubles"]
    its_own = bundled.names(context.home / "skills") if troubles else set()
    for trouble in troubles:
        path, kind = Path(trouble["file"]), trouble["id"]
        if kind == "skill.unloadable" and path.is_relative_to(layout.SKILLS):  # `effect.skill` says so
            continue
        if kind not in ("skill.frozen", "skill.hidden") or bundled.name_of(path) not in its_own:
            yield finding(kind, f"{path} {trouble['what']}.", about=str(path))


def turn(context: AuditContext) -> Iterator[Finding]:
    is_named = any(each["id"] == "prompt.broken" for each in context.rehearsed("prompt")["troubles"])
    if not (is_named or context.syntax_errors) and (problem := context.rehearsed("turn")["problem"]):
        yield finding("prompt.broken", f"Hermes cannot set up a turn: {problem}.", about="")
