"""The shell hooks of the config, and the gateway's hooks in the home."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from hermesctl.audit.effective.facet import Difference, Facet
from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.contract import shell_hooks
from hermesctl.contract.findings import CONVERGE, Finding, finding

if TYPE_CHECKING:
    from hermesctl.audit.context import AuditContext

_CONSENT = "Start `hermes` at a terminal and allow the hook, then restart the gateway."
_DECLARE = "Declare it in hermes_config, which is your consent, or remove it from the agent's config.yaml."


def _commands(config: Data) -> dict[str, str]:
    return {tree.dotted(place): shell_hooks.command(entry) for place, entry in shell_hooks.entries(config)}


class _Hooks(Facet):
    name, finding_id = "hooks", "effect.hook"

    def request(self, context: "AuditContext", *, is_baseline: bool) -> Data:
        is_under_systemd = bool(context.gateway and "INVOCATION_ID" in context.gateway.variables)
        asked = {
            "folder": "." if context.declared else str(context.home),  # in which the gateway runs
            "has_bare_workers": is_under_systemd and not context.declared,  # on our hosts, a job's process is patched
        }
        return {} if is_baseline else asked

    def spelled_out(self, context: "AuditContext") -> Data:
        return {item: {"runs": True} for item in _commands(context.as_declared)}

    def judge(self, context: "AuditContext", difference: Difference) -> Iterator[Finding]:
        item, state = difference.item, difference.effective or {"runs": False, "problem": "is not in Hermes' config."}
        if state["runs"]:  # `undeclared.config` or `undeclared.plugin` names it
            return
        cause, _, fix = state["problem"].partition("\n")
        if not fix and context.declared:
            fix = CONVERGE if item in _commands(context.declared.home) else _DECLARE
        command = _commands(context.merged).get(item)
        message = f"{item}{f' ({command})' if command else ''} is not in effect as written: it {cause}"
        is_the_agents = bool(context.declared) and item.startswith("hooks/")
        yield finding(self.finding_id, message, fix or _CONSENT, about=item, warns=is_the_agents)


FACET = _Hooks()
