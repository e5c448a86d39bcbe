"""The audit inside a converge: what it proves on the way, and its last word."""

import re

from hermesctl import audit
from hermesctl.audit import undeclared, upkeep, workload
from hermesctl.audit.context import AuditContext
from hermesctl.base import yamlfile
from hermesctl.base.errors import Failure
from hermesctl.base.run import Level, Proof, Run
from hermesctl.contract import chain
from hermesctl.contract.findings import Finding
from hermesctl.hermes import agent, approvals
from hermesctl.hermes.agent import Agent
from hermesctl.services.gateway.launch import Unrehearsed
from hermesctl.services.monitor import audits

_WORTH_A_LINE = ("mcp.ready", "model.side", "backup.none", "backup.unproved", "backup.unpruned", "backup.waiting")


def prove(proof: Proof) -> None:
    hosted = agent.hosted()
    config = hosted.declared.config()
    if proof is Proof.HOST:
        # It judges a new release, which an old failure of the backups says nothing about.
        _require_a_pass(audit.run(hosted, checks=[each for each in audit.CHECKS if each is not upkeep.backups]))
    elif proof is Proof.GATE:
        require_a_closed_gate(hosted)
    elif config and config.plugins and (leaks := audit.run(hosted, checks=[workload.exposure], parts=["tools"])):
        raise Failure("\n".join(map(str, leaks)))


def require_a_closed_gate(hosted: Agent) -> None:
    """What the launcher asks before each start: that no stranger would get in, and no guest get more."""
    is_shared = (config := hosted.declared.config()) and config.posture == "guests"
    checks = (*audit.WHO_GETS_IN, *(audit.WHAT_THEY_GET if is_shared else ()))
    failing = audit.failures(audit.run(hosted, None, checks, ["gate", "declared", *["tools"] * bool(is_shared)]))
    if failing:
        kind = Unrehearsed if all(each.id == "audit.incomplete" for each in failing) else Failure
        raise kind("\n".join(f"{each.message}\n{each.fix}" for each in failing))


def faults(findings: list[Finding]) -> list[str]:
    """The failures, without the figures and the quoted errors that vary from one audit to the next."""
    named = (f"{each.id} {each.message.partition(' (')[0]}" for each in audit.failures(findings))
    return [re.sub(r"(?<= )[\d.]+(?= )", "", each) for each in named]


def faults_now(*, has_servers_ahead: bool) -> list[str]:
    return faults(_whole_audit(agent.hosted(), has_servers_ahead=has_servers_ahead))


def _whole_audit(hosted: Agent, *, has_servers_ahead: bool) -> list[Finding]:
    return audit.run(hosted, checks=audit.WITH_SERVERS_AHEAD if has_servers_ahead else audit.WITH_SERVERS)


class AuditFails(Failure):
    def __init__(self, findings: list[Finding]) -> None:
        super().__init__("\n".join(["The audit fails.", *map(str, audit.failures(findings))]))
        self.faults = faults(findings)


def _require_a_pass(findings: list[Finding]) -> None:
    if audit.failures(findings):
        raise AuditFails(findings)


def conclude(run: Run, *, has_servers_ahead: bool = False) -> None:
    hosted = agent.hosted()
    if not run.check and approvals.has_some_by_name():
        undeclared.bind_to_content(AuditContext(hosted, None, ["release"]))
    findings = _whole_audit(hosted, has_servers_ahead=has_servers_ahead)
    _require_a_pass(findings)
    if not run.check:
        audits.keep(findings)
    with hosted.acting():
        routes = chain.of(yamlfile.read(hosted.config_file))
    run.note(
        f"The audit passes. Connected: {', '.join(hosted.declared.platforms()) or 'no chat platform is declared'}.",
        f"Models: {chain.describe(routes)}.",
    )
    run.note(*(each.message for each in findings if each.id in _WORTH_A_LINE), level=Level.DETAIL)
    run.note(
        *(f"{each.message}\n  Fix: {each.fix}" for each in findings if each.severity == "warn"), level=Level.WARNING
    )
