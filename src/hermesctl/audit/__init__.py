"""`hermesctl audit`: what is really in effect. Each check is a function of an AuditContext that yields findings."""

import signal
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace
from typing import NoReturn

from hermesctl.audit import (
    access,
    brain,
    broker,
    config,
    curator,
    declared,
    deep,
    dependencies,
    effective,
    exposure,
    gateway,
    jobs,
    monitoring,
    patches,
    prompt,
    routes,
    storage,
    tuning,
    undeclared,
    unread_files,
    warnings,
    workload,
)
from hermesctl.audit.context import AuditContext
from hermesctl.base import process, redact
from hermesctl.base.errors import Failure, Incompatible
from hermesctl.base.files import Data
from hermesctl.bridge import api
from hermesctl.contract.findings import Finding, finding
from hermesctl.hermes import applied, host_name
from hermesctl.hermes.agent import Agent

Check = Callable[[AuditContext], Iterable[Finding]]

# These keep the caller's rights. All others run as the agent.
_AS_CALLER = (
    *(declared.drift, gateway.processes, gateway.units, gateway.homes, access.running_platforms, access.listening),
    *(monitoring.logged, declared.damaged_records, dependencies.writable_paths, gateway.replaced_libraries),
    *(broker.keys, broker.keys_in_the_whole_home),
    *(deep.start_servers, deep.servers, deep.models, deep.leaked_secrets, warnings.of_the_doctors),
)
# Another core runs `drift`, which takes as long as all the others, or else these. None of them needs a rehearsal.
_SLOWEST_BUT_FOR_DRIFT: tuple[Check, ...] = (declared.release_files, brain.brain)
# These have limits of their own.
_SLOW = (dependencies.toolchain, deep.servers, deep.models, deep.leaked_secrets, broker.keys_in_the_whole_home)
_SECONDS_FOR_A_CHECK = 60
WHO_GETS_IN: tuple[Check, ...] = (access.gate, access.admins)
WHAT_THEY_GET: tuple[Check, ...] = (exposure.toolsets, exposure.guests, exposure.own_jobs)
# Those that wait for the rehearsal come last.
CHECKS: tuple[Check, ...] = (
    *(config.syntax, config.shadowed, config.variables, config.servers),
    *(declared.damaged_records, declared.drift, declared.secrets, declared.release_files),
    *(gateway.units, gateway.homes, gateway.links, jobs.history, brain.brain, brain.key, brain.staged_skills),
    *(storage.permissions, storage.secrets, storage.disk, storage.database, dependencies.folders, storage.backups),
    *(workload.loaded, workload.limits, monitoring.served, monitoring.logged, workload.exposure),
    *(dependencies.writable_paths, gateway.replaced_libraries, access.dashboard, broker.keys),
    *(*WHO_GETS_IN, access.declared_people, access.running_platforms, access.listening),
    *(*WHAT_THEY_GET, exposure.unseen_tools, exposure.settings, exposure.identity),
    *(prompt.prompt, prompt.turn, tuning.replaced, jobs.next_runs, jobs.endings),
    *(routes.resolving, routes.leftovers, routes.exhausted),
    *(dependencies.packages, dependencies.references, dependencies.terminal, dependencies.secrets_for_the_terminal),
    *(config.as_read, undeclared.extras, gateway.processes, dependencies.toolchain, storage.sqlite),
    *(patches.in_effect, monitoring.sendable),
    *effective.FACETS,
    *(curator.needed_skills, unread_files.unread_files),
    warnings.at_the_start,
)
WITH_SERVERS: tuple[Check, ...] = (deep.start_servers, *CHECKS, deep.servers)
DEEP: tuple[Check, ...] = (
    *(brain.key_at_the_forge if each is brain.key else each for each in WITH_SERVERS),
    warnings.of_the_doctors,
    deep.models,
    deep.leaked_secrets,
    broker.keys_in_the_whole_home,
)
_ORDER = ("fail", "warn", "info")


def run(
    agent: Agent,
    posture: str | None = None,
    checks: Collection[Check] = CHECKS,
    parts: Collection[str] | None = None,
    *,
    may_reuse: bool = True,
    may_keep: bool = True,
    servers: Future[Data] | None = None,
    settled: Collection[str] = (),
    state: Data | None = None,
) -> list[Finding]:
    """Run the checks, and return their findings, the failures first.

    `state` is filled with the effective state. `AuditContext` explains the other arguments.
    """
    slowest = _SLOWEST_BUT_FOR_DRIFT if settled and set(applied.on_record()) <= set(settled) else (declared.drift,)
    aside = [each for each in checks if each in slowest and agent.is_hosted]
    found_aside = aside and process.in_a_fork(
        lambda: list(map(asdict, _ask(AuditContext(agent, posture, (), settled=settled), aside)))
    )
    context = AuditContext(agent, posture, parts, may_reuse=may_reuse, starting_servers=servers, settled=settled)
    findings = _ask(context, [each for each in checks if each not in aside])
    if may_keep:
        context.keep_the_rehearsal()
    try:
        findings = [*(Finding(**each) for each in (found_aside.result() if found_aside else ())), *findings]
    except Failure as failure:
        findings.append(finding("audit.incomplete", str(failure)))
    if within := redact.within(getattr(context, "merged", {})):  # a fix may quote a command
        findings = [replace(each, fix=redact.text(each.fix, within)) for each in findings]
    secrets = agent.secrets() | within
    if state is not None:
        state.update(redact.data(context.effective_state(), secrets))
    findings = warnings.without_repeats(findings)
    cleaned = dict.fromkeys(host_name.in_a_finding(each.redacted(secrets)) for each in findings)
    return sorted(cleaned, key=lambda each: _ORDER.index(each.severity))


def _ask(context: AuditContext, checks: Iterable[Check]) -> list[Finding]:
    findings: list[Finding] = []
    for check in checks:
        where = check.__name__
        try:
            with nullcontext() if check in _AS_CALLER else context.agent.acting(), _in_time(check):
                findings += check(context)
        except Failure as failure:
            name = "audit.incompatible" if isinstance(failure, Incompatible) else "audit.incomplete"
            findings.append(finding(name, str(failure), about=where, warns=isinstance(failure, api.Missing)))
        except Exception as error:  # the agent's files can hold anything, and one odd value must not hide the rest
            findings.append(finding("audit.incomplete", f"The check of {where} met {error!r}.", about=where))
    return findings


@contextmanager
def _in_time(check: Check) -> Iterator[None]:
    def give_up(*_: object) -> NoReturn:
        raise Failure(f"The check of {check.__name__} hung for {_SECONDS_FOR_A_CHECK} s.")

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(0 if check in _SLOW else _SECONDS_FOR_A_CHECK)
    try:
        yield
    finally:
        signal.alarm(0)


def failures(findings: Iterable[Finding]) -> list[Finding]:
    return [each for each in findings if each.severity == "fail"]
