"""What the last audit and the last daily probe have found, for the monitor and for `status`."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from hermesctl.base import files, log, typed
from hermesctl.base.errors import Failure
from hermesctl.contract import layout
from hermesctl.contract.findings import ALSO_OF_THE_MONITOR, CATALOGUE, Finding, finding
from hermesctl.services.monitor.context import MonitorContext
from hermesctl.services.monitor.state import Problem

WHOLE_PROBE = "model.probe"  # in the place of a route, where the probe could not run at all


@dataclass(frozen=True)
class LastAudit:
    findings: list[Finding] = field(default_factory=list)
    audited_at: int = 0
    probe: dict[str, str] = field(default_factory=dict)  # the failures, by route
    probed_at: int = 0


def keep(findings: Iterable[Finding]) -> None:
    """Store the findings that the monitor would not find itself. A drift can be about one that it would."""
    own = (each for each in findings if not {each.id, each.about} & set(ALSO_OF_THE_MONITOR))
    notable = [replace(each, about=None) for each in own if each.severity != "info"]
    _write(replace(read(), findings=notable, audited_at=int(time.time())))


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
    failing = [each for each in last.findings if each.severity == "fail"]
    failing += [finding("model.probe", text) for text in _failed_probes(context, last)]
    for name, first in {each.id: each for each in reversed(failing)}.items():
        message = " ".join(each.message for each in failing if each.id == name)
        # Hermes names a job after the first words of its prompt, which may be those of a chat.
        message = CATALOGUE[name][1].partition(". ")[0] if name.startswith("cron.") else message
        yield Problem(replace(first, message=message))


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
