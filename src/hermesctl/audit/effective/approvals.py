"""The dangerous commands that need no approval."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from hermesctl.audit.effective.facet import Difference, Facet
from hermesctl.base import references, tree
from hermesctl.base.files import Data
from hermesctl.contract import command_allowlist
from hermesctl.contract.findings import Finding, finding
from hermesctl.hermes import approvals

if TYPE_CHECKING:
    from hermesctl.audit.context import AuditContext

_PLACES = {"chat": "a chat", "cron": "a cron job", "unattended": "a call to the API or a webhook"}
_BY_HAND = "Unless you mean that, remove the entry from config.yaml, and restart the gateway."
_ON_A_HOST = "The next converge removes it. To keep it, declare it in hermes_config, or run: hermesctl approve {}"


class _Approvals(Facet):
    name, finding_id = "approvals", "effect.approvals"

    def spelled_out(self, context: "AuditContext") -> Data:
        # Hermes reads the variable that outranks the mode only once, so the baseline has it too.
        mode = references.filled(str(tree.get(context.as_declared, ("approvals", "mode"), None)), context.variables)
        return {"chat": {"is_guarded": True}} if mode.strip().lower() not in ("off", "false") else {}

    def title(self, item: str) -> str:
        return f"A dangerous command in {_PLACES[item]}"

    def words(self, value: Any) -> str:
        return "it needs approval" if value and value["is_guarded"] else "it runs unasked"

    def judge(self, context: "AuditContext", difference: Difference) -> Iterator[Finding]:
        is_open = difference.item in _PLACES and not difference.effective["is_guarded"]
        if is_open and not (difference.item == "chat" and context.posture):  # `posture.setting` says that
            is_spelled_out = difference.item == "chat" and "mode" in tree.section(context.as_declared, "approvals")
            yield finding(self.finding_id, self.both_sides(difference), fails=is_spelled_out)

    def findings(self, context: "AuditContext") -> Iterator[Finding]:
        """Name each entry of the allowlist too, declared or not: its words do not show how much it lets pass."""
        yield from super().findings(context)
        listed = [each for each in context.rehearsed(self.part).values() if "entry" in each]
        # Hermes 0.19 takes a text for the list of its letters. `config.type` says so, and only a `*` matters.
        listed = [each for each in listed if each["lets_pass"] or len(each["entry"]) > 1]
        if not listed:
            return
        accepted = approvals.allowed_commands(context.config, context.declared.home) if context.declared else []
        for each in listed:
            entry, named = each["entry"], f"`{each['entry']}` in {command_allowlist.KEY}"
            if not each["lets_pass"]:
                message = f"{named} matches nothing that Hermes would ask about."
                yield finding(self.finding_id, message, "Remove it, or write a whole command, or a glob like `git *`.")
            elif entry in accepted:
                yield finding("approvals.waived", f"{named} lets {each['lets_pass']} run unasked.")
            else:
                fix = _ON_A_HOST.format(shlex.quote(entry)) if context.declared else _BY_HAND
                yield finding(self.finding_id, f"{named} lets {each['lets_pass']} run unasked.", fix)


FACET = _Approvals()
