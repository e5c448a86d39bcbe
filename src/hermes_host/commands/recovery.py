"""`restore` and `move-in`. The host does the work, and the question is asked here."""

import json
import os
import sys
from fnmatch import fnmatchcase

import click

from hermes_host.commands import remote
from hermes_host.commands.old_machine import OldHome
from hermes_host.inventory import fleet
from hermes_host.inventory.sources import Sources
from hermesctl.base import redact
from hermesctl.base.errors import Failure
from hermesctl.contract import moving


def restore(inventory: Sources, name: str, wanted: str | None, *, is_confirmed: bool) -> None:
    host = fleet.one(inventory, name, "unread")
    plan = json.loads(remote.on(host, ["run-restore", "--", "show", *filter(None, [wanted])], captures=True))
    click.echo("\n".join(plan["lines"]))
    if not is_confirmed and not sys.stdin.isatty():
        raise Failure("Nothing was changed. Without a terminal, confirm with --yes.")
    if not is_confirmed:
        click.confirm(f"Restore {name}?", abort=True)
    # By its id, as a backup may have been taken while the question stood.
    remote.on(host, ["run-restore", "do", *filter(None, [plan["snapshot"]])])


def move_in(inventory: Sources, name: str, source: str, *, is_confirmed: bool) -> None:
    host, old = fleet.one(inventory, name, "unread"), OldHome.at(source)
    old.require_a_stopped_gateway()
    old.require_no_broken_link([*moving.CARRIED, "memories/*"])
    names = old.names()
    carried = [each for each in names if any(fnmatchcase(each, pattern) for pattern in moving.CARRIED)]
    if not carried:
        raise Failure(f"{source} has no history, memory, skills, jobs or logins to carry.")
    click.echo(redact.printable(f"It carries: {', '.join(carried)}."))
    click.echo(redact.printable(f"It leaves: {', '.join(each for each in names if each not in carried)}."))
    history = "its chat history and " * ("state.db" in carried)
    click.echo(f"On {name} that replaces {history}its files of the same names. A copy of its present home is kept.")
    if not is_confirmed and sys.stdin.isatty():
        click.confirm(f"Move in to {name}?", abort=True)
    with old.archive(moving.CARRIED) as archive:
        old.require_a_stopped_gateway()  # its unit may have started it again
        remote.on(host, ["run-move-in", str(os.fstat(archive.fileno()).st_size)], stdin=archive)
    click.echo("Never start the old gateway again: a login works in one place only.")
