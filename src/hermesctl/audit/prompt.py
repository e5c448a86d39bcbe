"""What the agent is told: its soul, memories and skills, as they reach the system prompt."""

from collections.abc import Iterator
from pathlib import Path

from hermesctl.audit.context import AuditContext
from hermesctl.base import tree
from hermesctl.contract import layout
from hermesctl.contract.findings import Finding, finding
from hermesctl.contract.prompt import HINT_KEY, HINT_VARIABLE, OVERLAY_KEYS, OVERLAY_VARIABLE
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
    if not context.syntax_errors:
        yield from _as_declared(context)


def _as_declared(context: AuditContext) -> Iterator[Finding]:
    """Judge the prompt that Hermes has built by the declared persona, and by the lines about the host."""
    if not context.rehearsed("turn")["has_identity"]:
        yield finding("soul.replaced", "The agent's prompt does not begin with hermes_soul.")
    if not context.rehearsed("turn")["has_about"]:
        is_set = context.variables.get(HINT_VARIABLE)
        cause = f"{HINT_VARIABLE} outranks" if is_set else "Hermes does not use the declared"
        message = f"The agent is not told about its host, as {cause} {tree.dotted(HINT_KEY)}."
        fix = f"Move the text of {HINT_VARIABLE} to hermes_env." if is_set else "Run: hermes-host up"
        yield finding("effect.setting", message, fix, about=tree.dotted(HINT_KEY))
    if context.declared and context.declared.soul and context.rehearsed("tuning")["has_an_overlay"]:
        own, declared = (
            {tree.dotted(key): tree.get(config, key, None) for key in OVERLAY_KEYS}
            | {OVERLAY_VARIABLE: variables.get(OVERLAY_VARIABLE)}
            for config, variables in ((context.merged, context.variables), (context.as_declared, context.declared.env))
        )
        for name in (name for name, value in own.items() if value and value != declared[name]):
            yield finding("soul.overlaid", f"{name} is not as declared, and can overrule hermes_soul.", about=name)
