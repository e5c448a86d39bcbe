"""`hermes-host actions`: the host's story, with the commands on the nodes merged in."""

import heapq
import json
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import takewhile
from queue import SimpleQueue
from zoneinfo import ZoneInfo

from hermes_host.commands import nodes, remote
from hermes_host.inventory import fleet
from hermes_host.inventory.sources import Sources
from hermesctl.base import output, process
from hermesctl.base.errors import BadInput, Failure
from hermesctl.contract import story
from hermesctl.contract.story import Part, quoted

_OVERLAP_SECONDS = 600  # of the two readings of a node under -f, as its clock may be behind ours
_SPANS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def run(inventory: Sources, name: str, since: str | None, tool: str | None, *, follow: bool, as_json: bool) -> int:
    host, logs = fleet.one(inventory, name, "unread"), nodes.logs(inventory, name)
    words = {f"--since={since}": since is not None, f"--tool={tool}": tool is not None, "-f": follow, "--json": as_json}
    lines = remote.lines(host, ["actions", "--for-the-workstation", *filter(words.get, words)])
    lines = (line for line in lines if line.startswith(b"["))  # a login script may print too
    own: Iterator[Part] = (Part(*json.loads(line)) for line in lines)
    try:
        moment, zone = json.loads(next(lines))  # the host has parsed the time, and all times are shown in its zone
    except Failure as failure:
        if isinstance(failure, BadInput) or follow or not logs:
            raise
        missing = f"Only the nodes' commands are shown, as {name} cannot be read. {failure}"
        start, own = _without_the_host(since or "24h", failure), iter([story.failure("host", missing)])
    else:
        start = datetime.fromisoformat(moment)
        with suppress(KeyError, ValueError):
            start = start.astimezone(ZoneInfo(zone))
    parts = _merged(own, [_Log(each, start, tool) for each in logs], follow)
    return story.show(parts, start, tool, follow=follow, as_json=as_json)


def _without_the_host(since: str, failure: Failure) -> datetime:
    """Parse the plainest forms of a time, as a workstation need not have systemd."""
    with suppress(ValueError, OverflowError):
        if span := re.fullmatch(r"(\d+)([mhdw])", since):
            return datetime.now().astimezone() - timedelta(**{_SPANS[span[2]]: int(span[1])})
        return datetime.fromisoformat(since).astimezone()
    raise Failure(f"{failure}\nTo see the nodes' commands alone, write --since like 12h or '2027-01-31 08:30'.")


class _Log:
    """A node's commands as parts of the story."""

    def __init__(self, node: nodes.Node, start: datetime, tool: str | None) -> None:
        self._node, self._start, self._tool = node, start, tool
        self._recent = max(start.timestamp(), time.time() - _OVERLAP_SECONDS)
        self._told: list[Part] = []

    def past(self) -> Iterator[Part]:
        for part in self._read(self._start.timestamp(), follow=False):
            self._told += [part] if part.at >= self._recent else []
            yield part

    def future(self) -> Iterator[Part]:
        for part in self._read(self._recent, follow=True):
            if part in self._told:
                self._told.remove(part)
            else:
                yield part

    def _read(self, since: float, *, follow: bool) -> Iterator[Part]:
        try:
            for action in (each for each in self._node.read(since, follow=follow) if self._tool in (None, each.tool)):
                at = datetime.fromisoformat(action.time).astimezone(self._start.tzinfo)
                text = f"{at:%Y-%m-%d %H:%M:%S} {quoted(action.source)}, user {quoted(action.user)}: "
                text += story.call(action.tool, action.arguments, action.status, action.exit_code)
                yield Part(at.timestamp(), text, action=vars(action) | {"time": at.isoformat(timespec="milliseconds")})
        except Failure as failure:
            yield story.failure("node", f"Commands on a node may be missing. {failure}")


def _merged(own: Iterator[Part], logs: list[_Log], follow: bool) -> Iterator[Part]:
    """Yield the past in the order of time and then, with `follow`, each part as it comes."""
    rounds, arrived = output.rounds(follow=follow), SimpleQueue[Part]()

    def collect(parts: Iterable[Part]) -> None:
        for part in parts:
            arrived.put(part)

    next(rounds)
    past = takewhile(lambda part: part.text or part.action, own) if follow else own
    yield from heapq.merge(past, *(each.past() for each in logs), key=lambda part: part.at)
    if follow:
        readers = [process.in_a_thread(partial(collect, each)) for each in (own, *(each.future() for each in logs))]
        for _ in rounds:
            ended = [each for each in readers if each.done()]
            yield from sorted((arrived.get() for _ in range(arrived.qsize())), key=lambda part: part.at)
            for each in ended:
                each.result()  # which raises if the host's connection has broken
            if readers[0] in ended:
                return
