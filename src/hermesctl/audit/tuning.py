"""Numbers and switches that Hermes reads, and then replaces with its own."""

import json
from collections.abc import Iterator

from hermesctl.audit.context import AuditContext
from hermesctl.base import tree
from hermesctl.contract.findings import Finding, finding


def replaced(context: AuditContext) -> Iterator[Finding]:
    answer, defaults = context.rehearsed("tuning"), context.rehearsed("release")["defaults"]
    for name, held in answer["held"].items():
        written, default = (tree.get(each, name.split("."), None) for each in (context.merged, defaults))
        # Hermes writes its defaults into a config. `config.type` has a value that is no number.
        if isinstance(written, int | float) and written not in (held, default):
            window = f", with a window of {answer['window']} tokens" if name == "compression.threshold" else ""
            message = f"{name}. In effect: {json.dumps(held)}{window}. Written: {json.dumps(written)}."
            yield finding("effect.setting", message, about=name)
