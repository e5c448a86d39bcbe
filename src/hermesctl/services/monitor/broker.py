"""Whether the broker runs. systemd starts one again that has crashed or frozen, and the monitor any other."""

import os
from collections.abc import Iterator

from hermesctl.base import process
from hermesctl.broker.settings import LIVE
from hermesctl.contract import layout
from hermesctl.contract.findings import finding
from hermesctl.services.broker import instance, redirects
from hermesctl.services.monitor.context import MonitorContext
from hermesctl.services.monitor.state import Problem

_CRASH_SECONDS = 600  # for which a crash stays a problem, so that a series of them is one alert


def broker(context: MonitorContext) -> Iterator[Problem]:
    if not layout.BROKER_SETTINGS.exists():
        return
    state, status, table = context.state, instance.status(LIVE), redirects.table_of(LIVE)
    if (restarts := int(status["NRestarts"])) > state.broker_restarts:
        state.broker_crashed_at = context.now
    state.broker_restarts = restarts
    if status["ActiveState"] != "active":
        yield Problem(finding("broker.down", "The broker was found not running."), group=LIVE)
    elif os.geteuid() == 0 and not table.is_loaded(table.last_loaded()):
        yield Problem(finding("broker.down", "The rules that lead the agent to the broker are gone."), group=LIVE)
    elif 0 <= context.now - state.broker_crashed_at < _CRASH_SECONDS:
        yield Problem(finding("broker.crashed", "The broker has crashed, and has been started again."), group=LIVE)


def heal(problems: list[Problem]) -> None:
    if any(each.finding.id == "broker.down" for each in problems):
        process.attempt(["systemctl", "restart", layout.BROKER_UNIT])
