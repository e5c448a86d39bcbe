"""Whether our monkey patches fit this release of Hermes, and whether the gateway has loaded them."""

from collections.abc import Iterator

from hermesctl.audit.context import AuditContext
from hermesctl.contract.findings import Finding, finding, some
from hermesctl.hermes import traffic


def in_effect(context: AuditContext) -> Iterator[Finding]:
    if not (declared := context.agent.declared.gateway()) or not declared.watch.models:
        return  # an earlier hermes-host has set this gateway up
    found = context.rehearsed("patches")
    if declared.watch.spend and not found["holds_the_cap"]:
        yield finding("spend.unenforced", f"This release of Hermes lacks {some(found['missing'])}.")
    elif unguarded := found["unguarded"]["models"] + found["unguarded"]["files"] * (context.posture == "guests"):
        yield finding("guard.unenforced", f"This release of Hermes lacks {some(unguarded)}.")
    elif found["missing"]:
        yield finding("watch.blind", f"This release of Hermes lacks {some(found['missing'])}.")
    state, pid = context.agent.gateway_state(), context.gateway and context.gateway.pid
    is_up = pid and (state.get("pid"), state.get("gateway_state")) == (pid, "running")
    if is_up and traffic.read(traffic.Live, context.home).pid != pid:
        # The hook is also what keeps guests to the files of their own chat.
        name = "guard.unenforced" if context.posture == "guests" else "watch.blind"
        yield finding(name, "The gateway has not loaded the hook hermes_host.", "Restart the gateway.")
