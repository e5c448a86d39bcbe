"""Trouble that grows slowly, and what the last audit has found."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from hermesctl.base.errors import Failure
from hermesctl.contract.findings import CATALOGUE, finding
from hermesctl.hermes import damage
from hermesctl.hermes import database as databases
from hermesctl.services.backup import state as backup
from hermesctl.services.monitor import audits
from hermesctl.services.monitor.context import MonitorContext, clock
from hermesctl.services.monitor.state import Problem

_DAY = 86400
_DAYS_OF_GROWTH = 7  # over which it is measured
_DAYS_OF_NOTICE = 14


def last_sync(scene: MonitorContext) -> int | None:
    """0 for a brain that has never been synced, and None without one."""
    from hermesctl.services.git import working_copy

    if not ((brain := scene.hosted.declared.brain()) and brain.path):
        return None
    with scene.hosted.acting():
        at = working_copy.last_outcome(Path(brain.path)).get("synced_at")
    return at if isinstance(at, int) else 0


def brain(scene: MonitorContext) -> Iterator[Problem]:
    """Asking git costs more than the rest of the check, so it waits until a sync has failed or is a day old."""
    from hermesctl.services.git import working_copy

    if (at := last_sync(scene)) is None:
        return
    with scene.hosted.acting():
        path = working_copy.brain_of(scene.hosted)
        is_old, has_failed = scene.now - at > _DAY, bool(working_copy.last_outcome(path).get("trouble"))
        oldest = working_copy.oldest_unpushed(scene.hosted, path) if is_old != has_failed else None
    if (is_old and has_failed) or (oldest is not None and scene.now - oldest > _DAY):
        last = f"The last sync was at {clock(at)}." if at else "No sync has worked yet."
        yield Problem(finding("brain.stale", f"The brain has gone unpushed for more than a day. {last}"))


def database(scene: MonitorContext) -> Iterator[Problem]:
    with scene.hosted.acting():
        size = sum(path.stat().st_size for path in scene.hosted.home.glob("state.db*") if path.is_file())
        is_full, free = databases.is_the_disk_full(scene.hosted.home), shutil.disk_usage(scene.hosted.home).free
    today, sizes = date.today(), scene.memory.database_sizes
    oldest = (today - timedelta(days=_DAYS_OF_GROWTH)).isoformat()
    sizes = {day: each for day, each in sizes.items() if oldest <= day <= today.isoformat()}
    sizes = scene.memory.database_sizes = {today.isoformat(): size} | sizes
    # By each day's first size, so that the verdict does not come and go within a day.
    days = (today - date.fromisoformat(min(sizes))).days
    growth = (sizes[today.isoformat()] - sizes[min(sizes)]) / days if days >= 2 else 0
    state = f"state.db has {size / 1e6:.0f} MB, and the disk {free / 1e6:.0f} MB free."
    if is_full:
        yield Problem(finding("disk.space", f"The disk is nearly full. {state}"), group="disk")
    elif size > free:
        yield Problem(finding("database.growing", f"{state} An upgrade could not copy it."), group="disk")
    elif growth * _DAYS_OF_NOTICE > free:
        message = f"{state} At {growth / 1e6:.0f} MB a day, the disk is full in {free / growth:.0f} days."
        yield Problem(finding("database.growing", message), group="disk")


def records(scene: MonitorContext) -> Iterator[Problem]:
    yield from map(Problem, damage.findings(scene.hosted))


def backups(_: MonitorContext) -> Iterator[Problem]:
    yield from (Problem(each, group="backup") for each in backup.failures())


def audit(scene: MonitorContext) -> Iterator[Problem]:
    """Messages vary from audit to audit. It is news when a kind of failure comes or goes."""
    failing = [each for each in audits.findings() if each.severity == "fail"]
    failing += [finding("model.probe", text) for text in _failed_probes(scene)]
    for name, first in {each.id: each for each in reversed(failing)}.items():
        message = " ".join(each.message for each in failing if each.id == name)
        # Hermes names a job after the first words of its prompt, which may be those of a chat.
        yield Problem(
            replace(first, message=CATALOGUE[name][1].partition(". ")[0] if name.startswith("cron.") else message)
        )


def _failed_probes(scene: MonitorContext) -> list[str]:
    """Those of the daily probe, without an entry that has since left the chain or passed a probe."""
    if not (scene.declared.watch.daily_probe and (record := audits.read()).get("probe")):
        return []
    from hermesctl.services.models import probe

    def has_passed(slot: probe.Slot) -> bool:
        with scene.hosted.acting():
            last = probe.last(scene.hosted, slot)
        return bool(last and last["status"] == "ok" and last["at"] > record.get("probed_at", 0))

    standing = set(record["probe"])
    with suppress(Failure, OSError):  # the audit's word on a broken file must still be told
        standing = {
            audits.WHOLE_PROBE,
            *(str(slot.route) for slot in probe.declared_slots(scene.hosted, scene.config) if not has_passed(slot)),
        }
    return [text.removeprefix("model.probe: ") for route, text in record["probe"].items() if route in standing]
