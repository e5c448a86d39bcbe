"""`restore`, `rollback` and `move-in`. The host does the work, and the question is asked here."""

import json
import os
import sys
import tempfile
from contextlib import suppress
from fnmatch import fnmatchcase

import click

from hermes_host.commands import playbook, prompt, remote
from hermes_host.commands.old_machine import OldHome
from hermes_host.commands.progress import Progress
from hermes_host.inventory import fleet
from hermes_host.inventory.sources import Sources
from hermesctl.base import redact, typed
from hermesctl.base.errors import Failure
from hermesctl.contract import moving


def _backup_option(backs_up: bool) -> list[str]:
    return [] if backs_up else ["--without-backup"]


def restore(inventory: Sources, name: str, wanted: str | None, *, is_confirmed: bool, backs_up: bool = True) -> None:
    host = fleet.one(inventory, name, "unread")
    plan = json.loads(remote.on(host, ["run-restore", "--", "show", *filter(None, [wanted])], captures=True))
    click.echo("\n".join(plan["lines"]))
    prompt.confirm(f"Restore {name}?", is_confirmed=is_confirmed)
    # By its id, as a backup may have been taken while the question stood.
    remote.on(host, ["run-restore", "do", *filter(None, [plan["snapshot"]]), *_backup_option(backs_up)], warns=False)


def rollback(inventory: Sources, name: str, *, is_confirmed: bool) -> None:
    """Converge to the older release that is declared, and let that converge bring the release's databases back."""
    host = fleet.one(inventory, name, "required")

    def on_the_host(step: str) -> None:
        with tempfile.TemporaryFile() as release:
            release.write(json.dumps(typed.dump(host.desired.hermes)).encode())
            release.seek(0)
            remote.on(host, ["run-rollback", step], stdin=release, warns=False)  # the converge updates hermesctl

    on_the_host("show")
    prompt.confirm(f"Roll {name} back, and converge it?", is_confirmed=is_confirmed)
    on_the_host("prepare")
    try:
        with Progress() as progress:
            notes = playbook.converge(inventory, host, progress)
    except BaseException:
        with suppress(Failure):  # the converge's reason matters more
            on_the_host("end")
        raise
    click.echo("\n".join(["", *notes]))
    on_the_host("end")


def move_in(inventory: Sources, name: str, source: str, *, is_confirmed: bool, backs_up: bool = True) -> None:
    host, old = fleet.one(inventory, name, "unread"), OldHome.at(source)
    old.require_a_stopped_gateway()
    old.require_no_broken_link([*moving.CARRIED, "memories/*"])
    names = old.names()
    carried = [each for each in names if any(fnmatchcase(each, pattern) for pattern in moving.CARRIED)]
    if not carried:
        raise Failure(f"{source} has no history, memory, skills, jobs or logins to carry.")
    click.echo(redact.printable(f"It carries: {', '.join(carried)}."))
    click.echo(redact.printable(f"It leaves: {', '.join(each for each in names if each not in carried)}."))
    history = "its chat history and " if "state.db" in carried else ""
    click.echo(f"On {name} that replaces {history}its files of the same names. A copy of its present home is kept.")
    if not is_confirmed and sys.stdin.isatty():
        click.confirm(f"Move in to {name}?", abort=True)
    with old.archive(moving.CARRIED) as archive:
        old.require_a_stopped_gateway()  # its unit may have started it again
        size = str(os.fstat(archive.fileno()).st_size)
        remote.on(host, ["run-move-in", size, *_backup_option(backs_up)], stdin=archive)
    click.echo("Never start the old gateway again: a login works in one place only.")
