"""What the last audit and the last daily probe have found, for the monitor and for `status`."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from hermesctl.base import files, log, typed
from hermesctl.base.errors import Failure
from hermesctl.contract import layout
from hermesctl.contract.findings import ALSO_OF_THE_MONITOR, CATALOGUE, Finding, finding
from hermesctl.hermes.agent import Agent
from hermesctl.services.monitor.context import MonitorContext
from hermesctl.services.monitor.state import Problem

WHOLE_PROBE = "model.probe"  # in the place of a route, where the probe could not run at all
_OF_STARTED_SERVERS = ("mcp.tools", "mcp.filter")


@dataclass(frozen=True)
class LastAudit:
    findings: list[Finding] = field(default_factory=list)
    audited_at: int = 0
    probe: dict[str, str] = field(default_factory=dict)  # the failures, by route
    probed_at: int = 0
    servers: dict[str, list[Finding]] = field(default_factory=dict)  # the failures, by a digest of their declaration


def keep(findings: Iterable[Finding]) -> None:
    _write(replace(read(), findings=_notable(findings), audited_at=int(time.time())))


def _notable(findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings that the monitor would not find itself. A drift can be about one that it would."""
    own = (each for each in findings if not {each.id, each.about} & set(ALSO_OF_THE_MONITOR))
    return [replace(each, about=None) for each in own if each.severity != "info"]


def keep_the_servers(hosted: Agent, findings: Iterable[Finding]) -> None:
    """Store what an audit has found by starting the MCP servers, which `status` and `diff` do not."""
    failing = [replace(each, about=None) for each in findings if each.id in _OF_STARTED_SERVERS]
    servers = {_declared_servers(hosted): failing} if failing else {}
    if (last := read()).servers != servers:
        _write(replace(last, servers=servers))


def of_the_servers(hosted: Agent) -> list[Finding]:
    """Return what `keep_the_servers` has stored, unless the servers are declared otherwise by now."""
    failing = servers.get(_declared_servers(hosted), []) if (servers := read().servers) else []
    return [replace(each, message=f"When `up` or `audit --deep` last tried: {each.message}") for each in failing]


def _declared_servers(hosted: Agent) -> str:
    return files.digest((config := hosted.declared.config()) and config.home.get("mcp_servers"))


def keep_the_probe(failures: dict[str, str] | None) -> None:
    """Store the daily probe's failures, by route or under `WHOLE_PROBE`. None says that no probe is declared."""
    _write(replace(read(), probe=failures or {}, probed_at=0 if failures is None else int(time.time())))


def is_a_probe_due() -> bool:
    last = read()
    return abs(time.time() - last.probed_at) > (3600 if last.probe else 86400)


def read() -> LastAudit:
    """Return the record, or an empty one if it has lost its shape. The check `audit` reports that."""
    with log.ignoring(typed.Mismatch):
        return _load()
    return LastAudit()


def audit(context: MonitorContext) -> Iterator[Problem]:
    """Yield one problem for each id that fails, as messages vary from audit to audit."""
    last = _load()
    found = last.findings if context.audited is None else _notable(context.audited)
    failing = [each for each in found if each.severity == "fail"]
    failing += [finding("model.probe", text) for text in _failed_probes(context, last)]
    for name, first in {each.id: each for each in reversed(failing)}.items():
        message = " ".join(each.message for each in failing if each.id == name)
        # Hermes names a job after the first words of its prompt, which may be those of a chat.
        message = CATALOGUE[name][1].partition(". ")[0] if name.startswith("cron.") else message
        yield Problem(replace(first, message=message))


def completed(context: MonitorContext, found: list[Finding]) -> list[Finding]:
    """Add to the monitor's findings whatever keeps `status` from saying that all is well where an audit does not."""
    if not any(each.severity == "fail" for each in found):  # the monitor is more patient with a passing state
        found = [*found, *(each for each in context.audited or () if each.severity == "fail")]
    # Only warnings, as a server may have come back since.
    return [*found, *(replace(each, severity="warn") for each in of_the_servers(context.hosted))]


def _failed_probes(context: MonitorContext, last: LastAudit) -> list[str]:
    """Return the daily probe's failures, less those of entries that have since left the chain or passed a probe."""
    if not (context.declared.watch.daily_probe and last.probe):
        return []
    from hermesctl.services.models import probe  # slow to import, and rarely needed

    def has_passed(slot: probe.Slot) -> bool:
        with context.hosted.acting():
            result = probe.last_result(context.hosted, slot)
        return bool(result and result.status == "ok" and result.at > last.probed_at)

    standing = set(last.probe)
    with log.ignoring(Failure, OSError):  # the audit's finding on a broken file must still be sent
        slots = probe.declared_slots(context.hosted, context.config)
        standing = {WHOLE_PROBE, *(str(slot.route) for slot in slots if not has_passed(slot))}
    return [text for route, text in last.probe.items() if route in standing]


def _load() -> LastAudit:
    stored = files.read_record(layout.LAST_AUDIT_IN_RAM) or files.read_record(layout.LAST_AUDIT)
    return typed.load(LastAudit, stored, str(layout.LAST_AUDIT))


def _write(last: LastAudit) -> None:
    for path in (layout.LAST_AUDIT_IN_RAM, layout.LAST_AUDIT):
        with log.ignoring(Failure):  # a full disk
            files.write_record(path, typed.dump(last))
