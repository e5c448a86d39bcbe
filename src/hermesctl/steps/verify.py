"""Read back what is in effect: the audit, and each MCP server started inside the unit's sandbox."""

from hermesctl import agent, audit, yamlfile
from hermesctl.errors import Failure
from hermesctl.files import Data
from hermesctl.models import chain
from hermesctl.steps import Run


def reconcile(desired: Data, run: Run) -> None:
    if run.check:
        return
    hosted = agent.hosted()
    findings = audit.run(hosted, checks=audit.WITH_SERVERS)
    if failing := audit.failures(findings):
        raise Failure("\n".join(["The audit fails.", *map(str, failing)]))
    with hosted.acting():
        routes = chain.of(yamlfile.read(hosted.config_file))
    run.notes += [
        f"The audit passes. Connected: {', '.join(desired['platforms']) or 'no chat platform is declared'}.",
        f"Models: {chain.describe(routes)}.",
        *(each.message for each in findings if each.id == "mcp.ready"),
        *(f"Warning: {each.message} {each.fix}" for each in findings if each.severity == "warn"),
        "Next: prove the chain on the host, with `switch-model probe`.",
    ]
