"""The audit inside a converge: what it proves on the way, and its last word."""

from hermesctl import audit
from hermesctl.audit import workload
from hermesctl.base import yamlfile
from hermesctl.base.errors import Failure
from hermesctl.base.run import Proof, Run
from hermesctl.contract import chain
from hermesctl.contract.findings import Finding
from hermesctl.hermes import agent


def prove(proof: Proof) -> None:
    hosted = agent.hosted()
    config = hosted.declared.config()
    if proof is Proof.HOST:
        _require_a_pass(audit.run(hosted))
    elif config and config.plugins and (leaks := audit.run(hosted, checks=[workload.exposure])):
        raise Failure("\n".join(map(str, leaks)))


def _require_a_pass(findings: list[Finding]) -> None:
    if failing := audit.failures(findings):
        raise Failure("\n".join(["The audit fails.", *map(str, failing)]))


def conclude(run: Run) -> None:
    hosted = agent.hosted()
    findings = audit.run(hosted, checks=audit.WITH_SERVERS)
    _require_a_pass(findings)
    with hosted.acting():
        routes = chain.of(yamlfile.read(hosted.config_file))
    run.notes += [
        f"The audit passes. Connected: {', '.join(hosted.declared.platforms()) or 'no chat platform is declared'}.",
        f"Models: {chain.describe(routes)}.",
        *(each.message for each in findings if each.id == "mcp.ready"),
        *(f"Warning: {each.message} {each.fix}" for each in findings if each.severity == "warn"),
        "Next: prove the chain on the host, with `switch-model probe`.",
    ]
