"""What `actions` prints, on the host and on the workstation."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from hermesctl.base import files
from hermesctl.base.files import Data

STARTED = "started"  # the status of a call that has no outcome on record
_PLAIN = re.compile(r"[\w.:@/+-]+", re.ASCII)
_encode = json.JSONEncoder(ensure_ascii=False).encode


class Part(NamedTuple):
    """A line of the story, or an object of the JSON. One that has neither marks a pause of `-f`."""

    at: float  # its place among the nodes' commands
    text: str = ""
    headings: Sequence[str] = ()  # the turn that it stands under, and then any delegates
    action: Data | None = None
    lost: Data | None = None
    is_failure: bool = False


def quoted(value: Any) -> str:
    """Return text that others chose in a form that can neither steer a terminal nor pass for words of ours."""
    if isinstance(value, str) and _PLAIN.fullmatch(value):
        return value
    text = _encode(value)
    return text if text.isprintable() else "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)


def call(tool: str | None, arguments: Any, status: str | None, exit_code: int | None = None) -> str:
    outcome = "no outcome on record" if status == STARTED else quoted(status or "unknown")
    words = [quoted(tool or "unknown"), *([] if arguments is None else [quoted(arguments)]), "->", outcome]
    return " ".join(words) + (f", exit {exit_code}" if exit_code else "")


def time(at: float) -> str:
    return datetime.fromtimestamp(at).astimezone().isoformat(timespec="milliseconds")


def failure(kind: str, message: str) -> Part:
    """Return the news that a whole source is missing. It comes last, where it is seen."""
    lost = {"time": None, "kind": kind, "lines": None, "message": message}
    return Part(sys.float_info.max, message, lost=lost, is_failure=True)


def show(parts: Iterable[Part], since: datetime, tool: str | None, *, follow: bool, as_json: bool) -> int:
    """Print each part as it comes, and return the exit status."""
    out, is_one_object = sys.stdout, as_json and not follow
    above: Sequence[str] = ()
    lost, shown, status = list[Data](), 0, 0
    for part in parts:
        if part.is_failure:
            out.flush()
            print(part.text, file=sys.stderr, flush=True)
            status = 1
        if is_one_object:
            lost += [part.lost] if part.lost else []
            if part.action:  # not by one `dumps`, as they need not all fit into memory
                out.write((", " if shown else f'{{"schema": {files.SCHEMA}, "actions": [') + json.dumps(part.action))
                shown += 1
        elif as_json:
            if part.action or part.lost:
                print(json.dumps({"schema": files.SCHEMA, **(part.action or {"lost": [part.lost]})}))
        elif part.text and not part.is_failure:
            known = (at for at in range(len(above), -1, -1) if [*above[:at]] == [*part.headings[:at]])
            out.write("\n".join([*part.headings[next(known) :], part.text, ""]))
            above, shown = part.headings, shown + 1
        if follow:
            out.flush()
    if is_one_object:
        rest = json.dumps({"since": since.isoformat(), "lost": lost})[1:]
        print(("" if shown else f'{{"schema": {files.SCHEMA}, "actions": [') + f"], {rest}")
    elif not (shown or status or follow):
        what = "action" if tool is None else f"call of {quoted(tool)}"
        ahead = ", which is in the future" if since > datetime.now(since.tzinfo) else ""  # as 22:00 is in the morning
        print(f"No {what} is on record since {since:%Y-%m-%d %H:%M:%S}{ahead}.")
    out.flush()
    return status
