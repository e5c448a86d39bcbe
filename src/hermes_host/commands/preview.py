"""What a converge would change on each host, in a few lines: Ansible's check mode, shortened."""

import difflib
from collections.abc import Iterator

from hermes_host.commands import playbook
from hermes_host.inventory.host import Host
from hermes_host.inventory.sources import Sources
from hermes_host.proxmox import summary
from hermesctl.base import redact
from hermesctl.base.files import Data

_MOST_LINES = 12  # of one change
_WIDTH = 150
_RESTARTS = ("restart the gateway", "start the gateway:", "shut ")
_WORTH_SAYING = ("A real run would first", "Warning:", "The model chain was changed", "The declared chain replaces")
_FRESH = "This host is fresh"


def of(inventory: Sources, hosts: list[Host], on_the_cluster: list[Data], variables: Data) -> list[Data]:
    """Each has host, is_new, changes, restarts, notes and error."""
    unborn = summary.unborn(on_the_cluster)
    rebooting = {each["host"] for each in on_the_cluster if each["reboots"]}
    names = [host.name for host in hosts if host.name not in unborn]
    outcomes = playbook.run(inventory, names, None, variables, check=True) if names else {}
    found = []
    for host in hosts:
        outcome = outcomes.get(host.name, playbook.Outcome())
        changes = [_change(each) for each in outcome.changes]
        found.append(
            {
                "host": host.name,
                "is_new": host.name in unborn or any(note.startswith(_FRESH) for note in outcome.notes),
                "changes": changes,
                "restarts": host.name in rebooting or any(each["what"].startswith(_RESTARTS) for each in changes),
                "notes": [note for note in outcome.notes if note.startswith(_WORTH_SAYING)],
                "error": "\n".join(outcome.failures) or None,
            }
        )
    return found


def as_text(entries: list[Data]) -> str:
    return "\n".join(line for entry in entries for line in _lines(entry))


def _change(diff: Data) -> Data:
    before, after = (diff.get(side, "").splitlines() for side in ("before", "after"))
    lines = list(difflib.unified_diff(before, after, n=0, lineterm=""))[2:]
    what = diff.get("prepared") or diff["before_header"]
    return {"what": what.strip(), "lines": [f"{line[0]} {line[1:].strip()}" for line in lines if line[0] != "@"]}


def _lines(entry: Data) -> Iterator[str]:
    name, changes = entry["host"], entry["changes"]
    if entry["error"]:
        yield f"{name}: cannot say what would change. {entry['error']}"
        return
    if entry["is_new"]:
        yield f"{name}: is new. Everything that it declares would be installed, and the gateway started."
        return
    gateway = "The gateway would restart." if entry["restarts"] else "The gateway would keep running."
    count = f"{len(changes)} change{'s' * (len(changes) != 1)}" if changes else "nothing to change"
    yield f"{name}: {count}. {gateway}"
    for change in changes:
        yield f"  {redact.printable(change['what'])}"
        for line in change["lines"][:_MOST_LINES]:
            yield f"      {redact.printable(line[:_WIDTH])}{' ...' * (len(line) > _WIDTH)}"
        if hidden := change["lines"][_MOST_LINES:]:
            yield f"      and {len(hidden)} more lines, which --json shows"
    yield from (f"  {note}" for note in entry["notes"])
