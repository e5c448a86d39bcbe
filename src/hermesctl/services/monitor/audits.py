"""What the last audit and the last daily probe have found, for the minute's check and for `status`."""

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from hermesctl.base import files
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract import layout
from hermesctl.contract.findings import CATALOGUE, Finding, finding
from hermesctl.services.monitor.context import MonitorContext
from hermesctl.services.monitor.state import Problem

WHOLE_PROBE = "model.probe"  # in the place of a route, as the first release kept all failures in one text

# The minute's check sees these itself, and sooner. An audit's word on them would outlast the fault.
_SEEN_EACH_MINUTE = re.compile(
    r"gateway\.down|gateway\.disconnected|disk\.space|backup\.(failed|late|unrestorable)|(restore|record)\."
    r"|dashboard\.down .*refused|drift A converge would start the dashboard"
    r"|drift A converge would (re)?start the gateway: (it is not running|[\w ]+ is not connected)"
)


def keep(findings: Iterable[Finding]) -> None:
    notable = (each for each in findings if each.severity != "info")
    kept = [asdict(each) for each in notable if not _SEEN_EACH_MINUTE.match(f"{each.id} {each.message}")]
    _change(findings=kept, audited_at=int(time.time()))


def keep_the_probe(failures: dict[str, str] | None) -> None:
    """Each by its route, or under `WHOLE_PROBE`. None if there is to be no daily probe."""
    _change(probe=failures or {}, probed_at=0 if failures is None else int(time.time()))


def is_a_probe_due() -> bool:
    record = read()
    return bool(abs(time.time() - record.get("probed_at", 0)) > (3600 if record.get("probe") else 86400))


def findings() -> list[Finding]:
    record = read()
    # Until this release's first audit, the failures that an earlier one has told stand.
    texts = {} if "findings" in record else record.get("told", {})
    older = [
        finding(name, text.removeprefix(f"{name}: "), fails=True)
        for name, text in texts.items()
        if name in CATALOGUE and name != WHOLE_PROBE
    ]
    return [*(Finding(**each) for each in record.get("findings", ())), *older]


def told_by_an_earlier_release() -> list[str]:
    return list(read().get("told", ()))


def read() -> Data:
    with suppress(PermissionError):  # an earlier release kept it from all but root
        return files.read_record(_files()[0]) or files.read_record(_files()[1])
    return {}


def _change(**entries: Any) -> None:
    record = read() | entries
    for path in _files():
        with suppress(Failure):  # a full disk
            files.write_record(path, record)


def _files() -> tuple[Path, Path]:
    return layout.RUN / "hermes-host-audit.json", layout.STATE / "watch.json"


def audit(context: MonitorContext) -> Iterator[Problem]:
    """Messages vary from audit to audit. It is news when a kind of failure comes or goes."""
    failing = [each for each in findings() if each.severity == "fail"]
    failing += [finding("model.probe", text) for text in _failed_probes(context)]
    for name, first in {each.id: each for each in reversed(failing)}.items():
        message = " ".join(each.message for each in failing if each.id == name)
        # Hermes names a job after the first words of its prompt, which may be those of a chat.
        yield Problem(
            replace(first, message=CATALOGUE[name][1].partition(". ")[0] if name.startswith("cron.") else message)
        )


def _failed_probes(context: MonitorContext) -> list[str]:
    """Those of the daily probe, without an entry that has since left the chain or passed a probe."""
    if not (context.declared.watch.daily_probe and (record := read()).get("probe")):
        return []
    from hermesctl.services.models import probe

    def has_passed(slot: probe.Slot) -> bool:
        with context.hosted.acting():
            last = probe.last(context.hosted, slot)
        return bool(last and last["status"] == "ok" and last["at"] > record.get("probed_at", 0))

    standing = set(record["probe"])
    with suppress(Failure, OSError):  # the audit's word on a broken file must still be told
        standing = {
            WHOLE_PROBE,
            *(str(slot.route) for slot in probe.declared_slots(context.hosted, context.config) if not has_passed(slot)),
        }
    return [text.removeprefix("model.probe: ") for route, text in record["probe"].items() if route in standing]
