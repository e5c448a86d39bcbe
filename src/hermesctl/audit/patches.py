"""Whether our monkey patches fit this release of Hermes, and whether the gateway has loaded them."""

from collections.abc import Iterator

from hermesctl.audit.context import AuditContext
from hermesctl.bridge import api
from hermesctl.contract import postures
from hermesctl.contract.findings import Finding, finding
from hermesctl.hermes import traffic


def in_effect(context: AuditContext) -> Iterator[Finding]:
    if not context.agent.declared.gateway():
        return
    for part, names in context.rehearsed("patches")["missing"].items():
        name = "spend.unenforced" if part == "spend" else "guard.unenforced"
        if part in context.essential_parts:
            yield finding(name, api.in_words(part, names))
        elif part not in ("spend", "job_caps"):  # no such cap is declared
            yield finding("watch.blind", api.in_words(part, names))
    state, pid = context.agent.gateway_state(), context.gateway and context.gateway.pid
    is_up = pid and (state.get("pid"), state.get("gateway_state")) == (pid, "running")
    if is_up and traffic.read(traffic.Live, context.home).pid != pid:
        # The hook is also what keeps guests to the files of their own chat.
        name = "guard.unenforced" if postures.is_shared(context.posture) else "watch.blind"
        yield finding(name, "The gateway has not loaded the hook hermes_host.", "Restart the gateway.")
