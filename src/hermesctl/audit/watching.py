"""Whether the minute's check can see and do what is declared."""

from collections.abc import Iterator

from hermesctl.audit.context import AuditContext
from hermesctl.contract.desired import HEARTBEAT
from hermesctl.contract.findings import Finding, finding, some
from hermesctl.contract.platforms import PLATFORMS
from hermesctl.hermes import traffic


def seams(subject: AuditContext) -> Iterator[Finding]:
    if not (declared := subject.agent.declared.gateway()) or not declared.watch.models:
        return  # an earlier hermes-host has set this gateway up
    found = subject.rehearsed("patches")
    if declared.watch.spend and not found["holds_the_cap"]:
        yield finding("spend.unenforced", f"This release of Hermes lacks {some(found['missing'])}.")
    elif unguarded := found["unguarded"]["models"] + found["unguarded"]["files"] * (subject.posture == "guests"):
        yield finding("guard.unenforced", f"This release of Hermes lacks {some(unguarded)}.")
    elif found["missing"]:
        yield finding("watch.blind", f"This release of Hermes lacks {some(found['missing'])}.")
    state, pid = subject.agent.gateway_state(), subject.gateway and subject.gateway.pid
    is_up = pid and (state.get("pid"), state.get("gateway_state")) == (pid, "running")
    if is_up and traffic.read(traffic.Live, subject.home).pid != pid:
        # The hook is also what keeps guests to the files of their own chat.
        name = "guard.unenforced" if subject.posture == "guests" else "watch.blind"
        yield finding(name, "The gateway has not loaded the hook hermes_host.", "Restart the gateway.")


def alerts(subject: AuditContext) -> Iterator[Finding]:
    if not (declared := subject.agent.declared.gateway()):
        return
    obstacles = subject.rehearsed("alerts")["obstacles"]
    has_another_way = any(name != HEARTBEAT for name in declared.watch.urls) or not all(obstacles.values())
    for name in (name for name in obstacles if obstacles[name]):
        message = f"No alert can be sent to the home channel on {name}: {obstacles[name].rstrip('.')}."
        # The sender of a platform that we do not test may need what a rehearsal forbids.
        yield finding("alert.unsendable", message, warns=has_another_way or not PLATFORMS[name].calls)


def metrics(subject: AuditContext) -> Iterator[Finding]:
    if (declared := subject.agent.declared.gateway()) and declared.watch.metrics:
        from hermesctl.services.monitor.metrics import why_unserved

        if why := why_unserved():
            yield finding("metrics.unserved", why)
