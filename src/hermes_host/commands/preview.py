"""What a converge would change on each host, in a few lines."""

import difflib
import re
import textwrap
from collections.abc import Iterator

from hermes_host.inventory.host import Host
from hermesctl.base import redact
from hermesctl.base.files import Data
from hermesctl.base.run import Change, Level
from hermesctl.contract.exchange import Reply
from hermesctl.contract.findings import Finding

_MOST_LINES = 12  # of one change
_WIDTH = 150


def of(hosts: list[Host], replies: dict[str, Reply], on_the_cluster: list[Data]) -> list[Data]:
    """Return the `hosts` of `diff --json`. A host whose container is still to be created has no reply."""
    rebooting = {each["host"] for each in on_the_cluster if each["reboots"]}
    return [
        {
            "host": host.name,
            "is_new": (reply := replies.get(host.name, Reply(is_fresh=True))).is_fresh and not reply.failure,
            "changes": [_change(each) for each in reply.changes],
            "restarts": host.name in rebooting or any(each.restarts for each in reply.changes),
            "is_stopped": reply.is_stopped,
            "notes": [str(note) for note in reply.notes if note.level in (Level.NOTICE, Level.WARNING)],
            "audit_failures": [each.as_json() for each in reply.audit_failures],
            "error": reply.failure,
            "differs": _differs(reply) or any(each["host"] == host.name for each in on_the_cluster),
        }
        for host in hosts
    ]


def as_text(entries: list[Data]) -> str:
    return "\n".join(line for entry in entries for line in _lines(entry))


def _differs(reply: Reply) -> bool:
    """Return whether the host is not known to be as declared."""
    is_noted = any(note.is_a_difference for note in reply.notes)
    return bool(reply.failure or reply.is_fresh or reply.changes or reply.audit_failures or is_noted)


def _change(change: Change) -> Data:
    lines = list(difflib.unified_diff(_split(change.before), _split(change.after), n=0, lineterm=""))[2:]
    return {"what": change.what, "lines": [f"{line[0]} {line[1:].strip()}" for line in lines if line[0] != "@"]}


def _split(text: str) -> list[str]:
    """Return the lines. YAML has a text of several lines on one, which is split where it would be cut."""
    parts = (re.split(r"(?<=\\n)", line) if len(line) > _WIDTH else [line] for line in text.splitlines())
    return [part for line in parts for part in line]


def _lines(entry: Data) -> Iterator[str]:
    name, changes = entry["host"], entry["changes"]
    if entry["error"]:
        yield f"{name}: cannot say what would change. {entry['error']}"
        return
    if entry["is_new"]:
        yield f"{name}: is new. Everything that it declares would be installed, and the gateway started."
        return
    gateway = "The gateway would restart." if entry["restarts"] else "The gateway would keep running."
    gateway = "The agent would stay stopped." if entry["is_stopped"] else gateway
    count = f"{len(changes)} change{'' if len(changes) == 1 else 's'}" if changes else "nothing to change"
    yield f"{name}: {count}. {gateway}"
    for change in changes:
        yield f"  {redact.printable(change['what'])}"
        for line in change["lines"][:_MOST_LINES]:
            yield f"      {redact.printable(line[:_WIDTH])}{' ...' if len(line) > _WIDTH else ''}"
        if hidden := change["lines"][_MOST_LINES:]:
            yield f"      and {len(hidden)} more lines, which --json shows"
    yield from (f"  {note}" for note in entry["notes"])
    if entry["audit_failures"]:
        unless = ", unless these changes mend it" if changes else ""
        yield f"{name}: the audit fails, and so would `hermes-host up`{unless}:"
        yield from (textwrap.indent(str(Finding(**each)), "  ") for each in entry["audit_failures"])
