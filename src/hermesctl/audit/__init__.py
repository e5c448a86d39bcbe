"""`hermesctl audit`: what is really in effect. Each check is a function of a Subject that yields findings."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace

from hermesctl.audit import config, declared, deep, exposure, gateway, ineffective, release, storage, upkeep, workload
from hermesctl.audit.subject import Subject
from hermesctl.base import redact
from hermesctl.base.errors import Failure
from hermesctl.contract.findings import Finding, finding
from hermesctl.hermes.agent import Agent

Check = Callable[[Subject], Iterable[Finding]]

# These keep the caller's rights. All others run as the agent.
_AS_CALLER = (declared.drift, gateway.processes, gateway.units, gateway.homes, deep.start_servers, deep.models)
# Those that wait for Hermes' interpreter come last.
CHECKS: tuple[Check, ...] = (
    *(config.syntax, config.shadowed, config.routes, config.variables, config.servers, declared.drift),
    *(gateway.units, gateway.homes, gateway.links, upkeep.logins, upkeep.cron, upkeep.brain, upkeep.staged_skills),
    *(storage.permissions, storage.secrets, storage.disk, storage.database),
    *(workload.loaded, workload.limits, workload.exposure),
    *(config.types, ineffective.restrictions, declared.extras, gateway.processes),
    *(exposure.toolsets, exposure.settings, exposure.access, exposure.identity, release.toolchain, release.sqlite),
)
WITH_SERVERS: tuple[Check, ...] = (deep.start_servers, *CHECKS, deep.servers)
DEEP: tuple[Check, ...] = (*WITH_SERVERS, deep.models)
_ORDER = ("fail", "warn", "info")


def run(agent: Agent, posture: str | None = None, checks: Iterable[Check] = CHECKS) -> list[Finding]:
    subject, findings = Subject(agent, posture), list[Finding]()
    for check in checks:
        try:
            with nullcontext() if check in _AS_CALLER else agent.acting():
                findings += check(subject)
        except Failure as failure:
            if not set(str(failure).splitlines()) <= set(subject.syntax_errors):
                findings.append(finding("audit.incomplete", str(failure)))
        except Exception as error:  # the agent's files can hold anything, and one odd value must not hide the rest
            findings.append(finding("audit.incomplete", f"The check of {check.__name__} met {error!r}."))
    secrets = agent.secrets()
    cleaned = (replace(each, message=redact.printable(redact.text(each.message, secrets))) for each in findings)
    return sorted(dict.fromkeys(cleaned), key=lambda each: _ORDER.index(each.severity))


def failures(findings: Iterable[Finding]) -> list[Finding]:
    return [each for each in findings if each.severity == "fail"]
