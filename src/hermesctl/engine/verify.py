"""The audit inside a converge: what it proves on the way, and its verdict."""

import os
from collections.abc import Collection
from concurrent.futures import Future
from typing import Any

from hermesctl import audit
from hermesctl.audit import brain, storage, workload
from hermesctl.base import yamlfile
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.base.run import Level, Proof, Run
from hermesctl.contract import chain, postures
from hermesctl.contract.exchange import Request
from hermesctl.contract.findings import Finding, finding
from hermesctl.hermes import agent, applied, lock, stopped, undo_log
from hermesctl.hermes.agent import Agent
from hermesctl.services.gateway.launch import Unrehearsed
from hermesctl.services.monitor import audits

_WORTH_A_LINE = ("mcp.ready", "model.side", "backup.none", "backup.unproved", "backup.unpruned", "backup.waiting")


def prove(proof: Proof) -> None:
    hosted = agent.hosted()
    config = hosted.declared.config()
    if proof is Proof.HOST:
        # It judges a new release, which an old failure of the backups, or the forge, says nothing about.
        _require_a_pass(
            audit.run(hosted, checks=[each for each in audit.CHECKS if each not in (storage.backups, brain.key)])
        )
    elif proof is Proof.GATE:
        require_a_closed_gate(hosted)
    elif config and config.plugins and (leaks := audit.run(hosted, checks=[workload.exposure], parts=["tools"])):
        raise Failure("\n".join(map(str, leaks)))


def require_a_closed_gate(hosted: Agent) -> None:
    """Require that no stranger would get in, and no guest get more. The launcher does so before each start."""
    is_shared = (config := hosted.declared.config()) and postures.is_shared(config.posture)
    checks = (*audit.WHO_GETS_IN, *(audit.WHAT_THEY_GET if is_shared else ()))
    failing = audit.failures(audit.run(hosted, None, checks, ["gate", "declared", *(["tools"] if is_shared else [])]))
    if failing:
        kind = Unrehearsed if all(each.id == "audit.incomplete" for each in failing) else Failure
        raise kind("\n".join(f"{each.message}\n{each.fix}" for each in failing))


def faults(findings: list[Finding]) -> list[str]:
    return [each.identity for each in audit.failures(findings)]


def faults_now(servers: Future[Data] | None, settled: Collection[str]) -> list[str]:
    return faults(audit.run(agent.hosted(), checks=audit.WITH_SERVERS, servers=servers, settled=settled))


class AuditFails(Failure):
    def __init__(self, findings: list[Finding]) -> None:
        super().__init__("\n".join(["The audit fails.", *map(str, audit.failures(findings))]))
        self.faults = faults(findings)


def _require_a_pass(findings: list[Finding]) -> None:
    if audit.failures(findings):
        raise AuditFails(findings)


def as_it_is(hosted: Agent) -> list[Finding] | None:
    """Return the audit's findings for `status`, or None if the caller or a converge would make them mislead."""
    if os.geteuid() != 0 or undo_log.is_changing():
        return None
    last_run = lock.last_taken()
    findings = _audit_or_why_not(hosted)
    return findings if lock.last_taken() == last_run else None


def foresee(request: Request, run: Run) -> list[Finding]:
    """Return, after a check, the audit's failures that none of the check's changes is known to mend."""
    hosted, roles = agent.hosted(), {each.role for each in request.resources if request.is_whole}
    # The check has compared these with the new declaration, or the converge would forget them.
    compared = [each.loaded.key for each in request.resources]
    compared += [key for key in applied.on_record() if key not in compared and applied.role_of(key) in roles]
    failing = audit.failures(_audit_or_why_not(hosted, settled=compared, may_keep=False))
    if run.changes:
        mended = {change.mends for change in run.changes}
        failing = [each for each in failing if each.id not in mended and not each.is_mended_by_a_converge]
    return failing + audits.of_the_servers(hosted)


def _audit_or_why_not(hosted: Agent, **options: Any) -> list[Finding]:
    try:
        return audit.run(hosted, **options)
    except (Failure, OSError) as failure:
        return [finding("audit.incomplete", str(failure))]


def conclude(run: Run, servers: Future[Data] | None = None, settled: Collection[str] = ()) -> None:
    """Audit the host, and note the verdict. `settled` has the keys of the resources that have just been checked."""
    hosted = agent.hosted()
    findings = audit.run(hosted, checks=audit.WITH_SERVERS, servers=servers, settled=settled)
    audits.keep_the_servers(hosted, findings)
    _require_a_pass(findings)
    audits.keep(findings)
    with hosted.acting():
        routes = chain.of(yamlfile.read(hosted.config_file))
    connected = f"Connected: {', '.join(hosted.declared.platforms()) or 'no chat platform is declared'}."
    run.note(
        f"The audit passes. {stopped.in_words() if stopped.since() else connected}",
        f"Models: {chain.describe(routes)}.",
    )
    run.note(*(each.message for each in findings if each.id in _WORTH_A_LINE), level=Level.DETAIL)
    run.note(
        *(f"{each.message}\n  Fix: {each.fix}" for each in findings if each.severity == "warn"), level=Level.WARNING
    )
