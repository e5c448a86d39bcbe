"""Settings that Hermes reads, and then replaces with its own."""

import json
from collections.abc import Iterator

from hermesctl.audit.context import AuditContext
from hermesctl.base import tree
from hermesctl.contract.findings import Finding, finding
from hermesctl.contract.prompt import OVERLAY_VARIABLE


def replaced(context: AuditContext) -> Iterator[Finding]:
    answer, defaults = context.rehearsed("tuning"), context.rehearsed("release")["defaults"]
    for name, held in answer["held"].items():
        written, default = (tree.get(each, name.split("."), None) for each in (context.merged, defaults))
        # Hermes writes its defaults into a config. `config.type` has a value that is no number.
        if isinstance(written, int | float) and written not in (held, default):
            window = f", with a window of {answer['window']} tokens" if name == "compression.threshold" else ""
            message = f"{name}. In effect: {json.dumps(held)}{window}. Written: {json.dumps(written)}."
            yield finding("effect.setting", message, about=name)
    for name, (of_the_config, later) in answer["reloaded"].items():
        if of_the_config.lower() == later.lower() or name == "HERMES_TIMEZONE":  # `effect.timezone` has that
            continue
        if name == "TERMINAL_ENV":  # it fails, as it decides where commands run
            message = f"TERMINAL_ENV in .env overrides terminal.backend. In effect: {later}. Written: {of_the_config}."
            yield finding("config.shadowed", message, about=name)
        else:
            message = (
                f"The config sets {name} to {of_the_config}, and .env resets it to {later or 'nothing'} at a turn."
            )
            yield finding("effect.setting", message, f"Remove {name} from .env or hermes_env.", about=name)
    if answer["has_another_prompt"]:
        is_set = context.variables.get(OVERLAY_VARIABLE)
        rival = OVERLAY_VARIABLE if is_set else "display.personality"
        fix = f"Remove one of the two.{'' if is_set else ' In chat, /personality none removes the second.'}"
        message = f"agent.system_prompt is not in effect, as {rival} outranks it."
        yield finding("effect.setting", message, fix, about="agent.system_prompt")
    for name in answer["built_in_commands"]:
        message = f"quick_commands.{name} never runs in chat, as Hermes' own /{name} outranks it."
        yield finding("effect.setting", message, "Give it another name.", about=f"quick_commands.{name}")
