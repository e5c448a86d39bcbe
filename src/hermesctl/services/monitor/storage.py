"""The disk, the growth of the database, our own records, the action log and the backups."""

import os
from collections.abc import Iterator
from datetime import date, timedelta

from hermesctl.contract.findings import finding
from hermesctl.hermes import damage
from hermesctl.services import action_journal
from hermesctl.services.actions import store
from hermesctl.services.backup import state as backup
from hermesctl.services.monitor import shared_checks
from hermesctl.services.monitor.context import MonitorContext, clock
from hermesctl.services.monitor.state import Problem

_DAYS_OF_GROWTH = 7  # over which it is measured
_DAYS_OF_NOTICE = 14
_FLOOD = action_journal.BURST // 2  # lines since the last check, as a burst may lie on both sides of one


def database(context: MonitorContext) -> Iterator[Problem]:
    with context.hosted.acting():
        size, free, figures = shared_checks.sizes(context.hosted.home)
        full = next(shared_checks.full_disk(context.hosted.home), None)
    today, sizes = date.today(), context.state.database_sizes
    oldest = (today - timedelta(days=_DAYS_OF_GROWTH)).isoformat()
    sizes = {day: each for day, each in sizes.items() if oldest <= day <= today.isoformat()}
    sizes = context.state.database_sizes = {today.isoformat(): size} | sizes
    # By each day's first size, so that the verdict does not come and go within a day.
    days = (today - date.fromisoformat(min(sizes))).days
    growth = (sizes[today.isoformat()] - sizes[min(sizes)]) / days if days >= 2 else 0
    if full:
        yield Problem(full, group="disk")
    elif size > free:
        yield Problem(finding("database.growing", f"{figures} An upgrade could not copy it."), group="disk")
    elif growth * _DAYS_OF_NOTICE > free:
        message = f"{figures} At {growth / 1e6:.0f} MB a day, the disk is full in {free / growth:.0f} days."
        yield Problem(finding("database.growing", message), group="disk")


def records(context: MonitorContext) -> Iterator[Problem]:
    yield from map(Problem, damage.findings(context.hosted))


def action_log(context: MonitorContext) -> Iterator[Problem]:
    for each in action_journal.findings(context.hosted):
        yield Problem(each, is_sure=each.id != "actions.unlogged")  # systemd may be restarting the journal
    if context.declared.action_days and os.geteuid() == 0:
        store.protect(context.declared.action_days)
        # journald tells of dropped lines only inside the log, and only with the next line that it accepts.
        state, lines = context.state, store.lines_taken()
        if state.action_lines and lines - state.action_lines >= _FLOOD and context.now - state.checked_at < 300:
            state.flooded_at = context.now
        state.action_lines = lines
        if 0 <= context.now - state.flooded_at < action_journal.SECONDS_OF_A_LOSS:
            message = f"At {clock(state.flooded_at)}, the action log was flooded, so journald may have dropped lines."
            yield Problem(finding("actions.lost", message, about=""), "flood")


def backups(_: MonitorContext) -> Iterator[Problem]:
    yield from (Problem(each, group="backup") for each in backup.failures())
