"""Events put together: each call with its outcome, and each turn with its calls and delegates."""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from time import localtime, strftime
from typing import Any

from hermesctl.contract import layout, story
from hermesctl.contract.actions import BROKER, Action
from hermesctl.contract.story import Part, quoted
from hermesctl.services.action_journal import MEGABYTES
from hermesctl.services.actions.journal import Entry, Loss

_HELD_BYTES = 5_000_000  # of the journal's lines. With more than that, the older half is told without further waiting
_MOST_REMEMBERED, _DEEPEST = 1000, 6
_LOSSES = {
    "suppressed": "journald has dropped {lines}, as too many came at once.",
    "gap": "{lines} that Hermes had numbered did not reach the log.",
    "unsent": "Hermes has failed to send a line to the log, most recently at about this time.",
    "unreadable": "{lines} could not be read. Something other than our hooks has written to the log.",
    "damaged": "A file of the log cannot be read, and its lines are left out.",
    "cut": f"Lines from before this time were deleted, to keep the log within its size limit of {MEGABYTES} MB.",
    "deleted": "Lines from before this time were deleted.",
}


@dataclass(slots=True)
class _Turn:
    place: tuple[int, ...]  # sorts it after its parent's earlier lines
    headings: list[str]
    model: str | None = None
    usd: float | None = None
    has_ended: bool = False


@dataclass(slots=True)
class _Row:
    entry: Entry
    turn: _Turn
    tool: str | None
    status: str | None
    exit_code: int | None = None
    approval: str | None = None
    is_joined: bool = False  # an approval that its call's row has too
    is_held: bool = False


class Turns:
    """Holds lines back, so that a turn is told in one piece although others have run meanwhile."""

    def __init__(self, tool: str | None, *, follow: bool, as_json: bool) -> None:
        self._tool, self._follow, self._as_json = tool, follow, as_json
        self._held: list[tuple[tuple[int, ...], _Row | Loss]] = []
        self._size, self._serial = 0, count()
        # Each key has the writer in it, so that no process can add to another's turn or give its call an outcome.
        self._turns: dict[object, _Turn] = {}
        self._calls: dict[object, _Row] = {}
        self._losses: dict[str, int] = {}  # by kind, where the latest is held

    def add(self, item: Entry | Loss) -> Iterator[Part]:
        if isinstance(item, Loss):
            self._add_a_loss(item)
        else:
            self._add_an_entry(item)
        if self._size > _HELD_BYTES:
            yield from self.release(len(self._held) // 2 + 1)

    def release(self, oldest: int | None = None) -> Iterator[Part]:
        """Tell all that is held, or the oldest lines with the rest of their turns."""
        chosen = {place[0] for place, _ in self._held[:oldest]}
        told = sorted((each for each in self._held if each[0][0] in chosen), key=lambda each: each[0])
        self._held, self._losses = [each for each in self._held if each[0][0] not in chosen], {}
        self._size = sum(row.entry.size for _, row in self._held if isinstance(row, _Row))
        began = (-1, 0.0)
        for place, row in told:
            if isinstance(row, Loss):
                yield _loss(row)
            elif self._as_json:
                row.is_held = False
                yield _action(row)
            else:
                row.is_held, began = False, began if began[0] == place[0] else (place[0], row.entry.at)
                if text := self._line(row, place):
                    yield Part(began[1], "  " * len(row.turn.headings) + text, row.turn.headings)

    def _add_a_loss(self, loss: Loss) -> None:
        """Count the losses of one kind within an hour as one, so that a flood of them buries nothing."""
        if loss.kind in self._losses:
            place, last = self._held[self._losses[loss.kind]]
            if isinstance(last, Loss) and loss.at - last.at < 3600:
                self._held[self._losses[loss.kind]] = place, last._replace(lines=last.lines + loss.lines)
                return
        self._losses[loss.kind] = len(self._held)
        self._held.append(((next(self._serial),), loss))

    def _add_an_entry(self, entry: Entry) -> None:
        event, turn = entry.event, self._turn_of(entry)
        key = (entry.writer, event.turn, event.call or event.tool)
        call = self._calls.pop(key, None) if event.event == "outcome" else self._calls.get(key)
        row = call if call and event.event == "outcome" else _Row(entry, turn, event.tool, event.status)
        turn.model = event.model or turn.model
        match event.event:
            case "call":
                row.status = story.STARTED
                _remember(self._calls, key, row)
            case "outcome":
                row.status, row.exit_code = event.status, event.exit_code
            case "approval":
                row.approval, row.status = event.status, None
                if call:
                    call.approval, row.tool, row.is_joined = event.status, call.tool, True
            case "end":
                turn.has_ended, turn.usd = True, event.usd
        is_an_action = event.event in ("call", "outcome", "approval") and not row.is_joined
        if (is_an_action or not self._as_json) and not row.is_held:
            if self._tool in (None, row.tool):
                self._hold(row, (next(self._serial),) if self._as_json else (*turn.place, next(self._serial)))
            if event.event == "turn" and not (self._tool or self._follow):
                self._hold(row, (*turn.place, sys.maxsize))  # for the case that it never ends

    def _hold(self, row: _Row, place: tuple[int, ...]) -> None:
        row.is_held = True
        self._held.append((place, row))
        self._size += row.entry.size

    def _turn_of(self, entry: Entry) -> _Turn:
        event = entry.event
        key: object = (entry.writer, event.turn or (event.source, event.user))
        if event.source == BROKER:  # its process lives for weeks, and its lines belong beside the turns of their time
            key = (entry.writer, entry.at // 60)
        if not (turn := self._turns.pop(key, None)):
            parent = self._turns.get((entry.writer, event.parent))
            if parent and len(parent.headings) < _DEEPEST:
                heading = f"{'  ' * len(parent.headings)}{_clock(entry.at)} delegate {_short(event.turn)}"
                turn = _Turn((*parent.place, next(self._serial)), [*parent.headings, heading])
            else:
                turn = _Turn((next(self._serial),), [_heading(entry)])
        _remember(self._turns, key, turn)
        return turn

    def _line(self, row: _Row, place: tuple[int, ...]) -> str:
        at, arguments = _clock(row.entry.at), json.loads(row.entry.arguments)
        model = f", model {quoted(row.turn.model)}" if row.turn.model else ""
        match row.entry.event.event:
            case "turn" if place[-1] == sys.maxsize:
                return "" if row.turn.has_ended else f"no end on record{model}"
            case "turn":
                return f"{at} start" if self._follow else ""
            case "end":
                cost = "cost unknown" if row.entry.event.usd is None else f"${row.entry.event.usd:.4f}"
                return f"{at} end: {quoted(row.status or 'unknown')}{model}, {cost}"
            case "approval":
                return f"{at} approval for {story.call(row.tool or 'command', arguments, row.approval)}"
        return f"{at} call {story.call(row.tool, arguments, row.status, row.exit_code)}"


def _remember(known: dict[object, Any], key: object, value: object) -> None:
    known[key] = value
    if len(known) > _MOST_REMEMBERED:
        del known[next(iter(known))]


def _heading(entry: Entry) -> str:
    event = entry.event
    if event.source == BROKER:
        return f"{_clock(entry.at, '%F %T')} At the broker"
    text = f"{_clock(entry.at, '%F %T')} " + (f"Turn {_short(event.turn)}" if event.turn else "Outside a turn,")
    text += f" from {quoted(event.source)}" + (f", user {quoted(event.user)}" if event.user else "")
    text += f", a delegate of {_short(event.parent)}" if event.parent else ""
    text += ", begun earlier" if event.turn and event.event != "turn" else ""
    return text + (
        "" if entry.unit == layout.UNIT else f" (logged outside the gateway: {quoted(entry.unit or 'unknown')})"
    )


def _action(row: _Row) -> Part:
    entry, event = row.entry, row.entry.event
    action = Action(
        time=story.time(entry.at),
        source=event.source,
        user=event.user,
        turn=event.turn,
        tool=row.tool,
        arguments=json.loads(row.entry.arguments),
        status=row.status,
        model=event.model or row.turn.model,
        exit_code=row.exit_code,
        approval=row.approval,
        parent=event.parent,
        turn_usd=row.turn.usd,
        unit=entry.unit,
        pid=int(entry.writer[1]) if entry.writer[1] else None,
    )
    return Part(entry.at, action=vars(action))


def _loss(loss: Loss) -> Part:
    message = _LOSSES[loss.kind].format(lines=f"{loss.lines} line{'' if loss.lines == 1 else 's'}")
    lost = {"time": story.time(loss.at), "kind": loss.kind, "lines": loss.lines or None, "message": message}
    return Part(loss.at, f"{_clock(loss.at, '%F %T')} Lost: {message}", lost=lost)


def _clock(at: float, form: str = "%T") -> str:
    return strftime(form, localtime(at))


def _short(turn: str | None) -> str:
    return quoted((turn or "unknown")[-8:])
