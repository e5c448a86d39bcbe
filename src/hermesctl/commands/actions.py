"""`hermesctl actions`."""

import heapq
import json
import os
import time
from collections.abc import Iterator
from datetime import datetime

from hermesctl.base import output
from hermesctl.base.errors import Failure
from hermesctl.commands import logs
from hermesctl.contract import layout, story
from hermesctl.contract.story import Part
from hermesctl.hermes import agent
from hermesctl.services import action_journal
from hermesctl.services.actions import store
from hermesctl.services.actions.journal import Journal, Loss
from hermesctl.services.actions.turns import Turns

_DAY = 86400
_OFF = (
    "The action log is off, so nothing new is recorded.\n"
    "To turn it on, remove any `hermes_actions: false` from the inventory, and run: hermes-host up"
)


def main(since: str | None, tool: str | None, *, follow: bool, as_json: bool, is_piped: bool) -> int:
    """With `is_piped`, print the parts for the workstation, which adds those of the nodes."""
    if os.geteuid() != 0:
        raise Failure("Only root can read the action log.\nOn your workstation, run: hermes-host actions HOST")
    start = time.time() - _DAY if since is None else logs.seconds(since)
    parts = _parts(start, tool, follow=follow, as_json=as_json)
    moment = datetime.fromtimestamp(start).astimezone()
    if not is_piped:
        return story.show(parts, moment, tool, follow=follow, as_json=as_json)
    print(json.dumps([moment.isoformat(), os.path.relpath(layout.LOCAL_TIME.resolve(), layout.ZONES)]), flush=True)
    for part in parts:
        print(json.dumps(part), flush=follow)
    return 0


def _parts(start: float, tool: str | None, *, follow: bool, as_json: bool) -> Iterator[Part]:
    hosted, told = agent.hosted(), None
    days = gateway.action_days if (gateway := hosted.declared.gateway()) else None
    cuts = [at for at in store.cuts() if at > start]
    journal, turns = Journal(start, is_cut=bool(cuts)), Turns(tool, follow=follow, as_json=as_json)
    cuts = [at for at in cuts if not days or at > time.time() - days * _DAY]
    unsent_at = max(int(start) - 1, 0)
    for _ in output.rounds(follow=follow):
        kind = "cut" if cuts and action_journal.is_nearly_full() else "deleted"
        for item in heapq.merge([Loss(at, kind) for at in cuts], journal.more(hosted.secrets), key=lambda x: x.at):
            yield from turns.add(item)
        if unsent_at < (noted := action_journal.last_loss(hosted)) <= time.time():  # a last line leaves no gap
            yield from turns.add(Loss(unsent_at := noted, "unsent"))
        yield from turns.release()
        if (trouble := _trouble(days)) and trouble != told:
            yield trouble
        told, cuts = trouble, []
        yield Part(time.time())


def _trouble(days: int | None) -> Part | None:
    if not days:
        return story.failure("off", _OFF)
    why = action_journal.why_not_recording()
    message = f"The action log records nothing now, as {why}.\nRun: hermes-host up"
    return story.failure("stopped", message) if why else None
