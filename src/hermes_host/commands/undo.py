"""`undo`: roll a guest back to a snapshot that its node took before the agent's commands. It needs only the nodes."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import click

from hermes_host.commands import nodes, prompt
from hermes_host.commands.nodes import Node
from hermes_host.declaration.problems import suggest
from hermes_host.inventory import sources
from hermes_host.inventory.sources import Sources
from hermes_host.proxmox import guest_snapshots
from hermesctl.base import redact, typed
from hermesctl.base.errors import BadInput, Failure
from hermesctl.base.files import Data

_SHOWN = 50  # commands for each snapshot


def listing(inventory: Sources, name: str, guest: int) -> tuple[Node, Data]:
    """Return the node that has the guest, and the guest with our snapshots and the commands that followed each."""
    if not (every := nodes.every(inventory, name)):
        raise BadInput(f"{sources.shown(inventory)}: has no host in the group pve_nodes.\nSee docs/lab-access.md.")
    node, state = _find(every, guest)
    ours = [each for each in state["snapshots"] if each["account"] and each["is_complete"]]
    commands = _commands(every, guest, min(each["time"] for each in ours)) if ours else []
    ends = [*(each["time"] for each in ours[1:]), float("inf")]
    snapshots = [
        {
            "name": each["name"],
            "time": datetime.fromtimestamp(each["time"], UTC).astimezone().isoformat(),
            "commands": [action for moment, action in commands if each["time"] <= moment < end],
            "undone": each["is_undone"],
            "changed_config": each["config"],
            "in_the_way": each["in_the_way"],
        }
        for each, end in zip(ours, ends, strict=False)
    ]
    return node, {"guest": guest, "node": node.name, "running": state["is_running"], "snapshots": snapshots}


def _find(every: list[Node], guest: int) -> tuple[Node, Data]:
    failures = []
    for node in every:
        try:
            for line in list(node.run(guest_snapshots, "show", str(guest))):
                if state := json.loads(line):
                    return node, state
        except Failure as failure:
            failures.append(str(failure))
    if failures:
        raise Failure("\n".join([f"{guest} is on none of the nodes that have answered.", *failures]))
    names = ", ".join(each.name for each in every)
    raise BadInput(f"{guest}: is no container on {names}.\nCheck the id, or add its node to pve_nodes.")


def _commands(every: list[Node], guest: int, since: float) -> list[tuple[float, Any]]:
    """Return what any agent has run in the guest, on whichever node the guest was then."""
    found = {}
    for node in every:
        try:
            for each in node.commands(since):
                if each["status"] != "refused" and each["words"][1:3] in (["exec", str(guest)], ["push", str(guest)]):
                    found[each["time"]] = typed.dump(node.action(each))  # two entries may lead to one node
        except Failure as failure:
            click.echo(f"warning: {failure}", err=True)
    return sorted(found.items())


def run(inventory: Sources, name: str, guest: int, wanted: str | None, *, is_confirmed: bool) -> None:
    node, found = listing(inventory, name, guest)
    snapshots = {each["name"]: each for each in found["snapshots"]}
    if not snapshots:
        why = "The agent has run nothing there, or pve_grant takes none of this guest."
        raise Failure(f"{guest} on {node.name} has no snapshot to go back to. {why}")
    click.echo("\n".join(_history(found)))
    if wanted is not None and wanted not in snapshots:
        raise BadInput(redact.printable(f"{wanted}: is not one of those snapshots. {suggest(wanted, snapshots)}"))
    chosen = snapshots[wanted] if wanted else _default(found, name, is_confirmed=is_confirmed)
    if foreign := [each for each in chosen["in_the_way"] if each not in snapshots]:
        why = f"Nothing was changed. ZFS rolls back only to its newest snapshot, and {', '.join(foreign)} is not ours."
        steps = [f"pct delsnapshot {guest} {each}" for each in foreign]
        raise Failure("\n".join([why, f"If you can do without, run this on {node.name}, and try again:", *steps]))
    click.echo("\n".join(["", *_losses(found, chosen), ""]))
    prompt.confirm(f"Roll {guest} back?", is_confirmed=is_confirmed)
    list(node.run(guest_snapshots, "undo", str(guest), chosen["name"], *chosen["in_the_way"]))
    click.echo(f"{guest} is back at {chosen['name']}.")
    click.echo(f"It is {'running' if _find([node], guest)[1]['is_running'] else 'stopped'}.")


def _default(found: Data, name: str, *, is_confirmed: bool) -> Data:
    """Return the newest snapshot that has led to the guest's present state, if it is plain that the owner means it."""
    candidates = [each for each in found["snapshots"] if not each["undone"]]
    users = [{command["user"] for command in each["commands"]} for each in candidates]
    if not candidates:
        why = "An earlier rollback has gone back beyond all of them."
    elif is_confirmed and (missed := set().union(*users) - users[-1]):
        why = f"No command of {', '.join(sorted(missed))} has followed the newest."
    else:
        return dict(candidates[-1])
    command = f"hermes-host undo {name} {found['guest']} SNAPSHOT"
    raise Failure(f"Nothing was changed. {why} Name the snapshot that you mean:\n{command}")


def _when(time: str) -> str:
    return time[:19].replace("T", " ")


def _history(found: Data) -> Iterator[str]:
    yield f"Snapshots of {found['guest']} on {found['node']}, each with the commands that followed it:"
    for snapshot in found["snapshots"]:
        remark = ", undone by an earlier rollback" if snapshot["undone"] else ""
        yield f"\n{snapshot['name']}, taken {_when(snapshot['time'])}{remark}"
        for each in snapshot["commands"][:_SHOWN]:
            outcome = f"exit {each['exit_code']}" if each["exit_code"] else each["status"]
            yield f"  {_when(each['time'])}  {each['user']}  {outcome:<7}  {each['arguments']['command']}"
        if (more := len(snapshot["commands"]) - _SHOWN) > 0:
            yield f"  and {more} more, which --json shows"
        elif not snapshot["commands"]:
            yield "  no command is on record"


def _losses(found: Data, chosen: Data) -> Iterator[str]:
    yield f"Going back to {chosen['name']} loses:"
    yield f"- every change to the disks of {found['guest']} since {_when(chosen['time'])}, whoever made it"
    yield f"- every change to its Proxmox config since then: {', '.join(chosen['changed_config']) or 'there is none'}"
    if chosen["in_the_way"]:
        yield f"- {', '.join(chosen['in_the_way'])}, as ZFS rolls back only to its newest snapshot"
    yield "The guest is stopped at once, and then started again." if found["running"] else "The guest stays stopped."
