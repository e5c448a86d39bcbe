"""`hermes-host try`: the real playbook and the real gateway, in a container that is thrown away."""

import shlex
import shutil
import signal
import sys
from pathlib import Path

import click

from hermes_host.commands import playbook
from hermes_host.commands.progress import Progress
from hermes_host.commands.try_ import image, machine, services
from hermes_host.commands.try_.container import FOLDER, Container
from hermes_host.inventory import fleet
from hermes_host.inventory.host import TRIAL
from hermes_host.inventory.sources import Sources
from hermesctl.base import files
from hermesctl.base.errors import Failure

_SCRIPTED_INVENTORY = Path(__file__).with_name("try.yaml")
_MESSAGE = "Hello, are you there?"
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main(inventory: Sources, host: str | None, *, keep: bool, offline: bool) -> None:
    machine.require_root_on_linux()
    offline = offline or not inventory
    container, declared_in = Container("try"), inventory or [_SCRIPTED_INVENTORY]
    variables = container.connection() | {TRIAL: True}
    loaded = fleet.one(declared_in, host, "required", extra=variables)
    with files.locked(Path("/run/hermes-host-try.lock"), wait=0):
        if (container.folder / "kept").exists():
            raise Failure(f"A kept container is still there.\nUse it with `{_shell(container)}`, or run try --remove.")
        container.remove()  # what a killed run left
        for number in _ENDING_SIGNALS:
            signal.signal(number, signal.default_int_handler)
        kept = False
        try:
            with Progress() as progress:
                container.create(offline=offline, progress=progress.step)
                if offline:
                    services.start_scripted(container)
                kept = keep  # from here on a failure is worth looking into
                notes = playbook.converge(declared_in, loaded, progress, variables)
            click.echo("\n".join(["", *notes, ""]))
            if not inventory:
                _chat(container)
            else:
                _hand_over(container, keep=keep)
        except KeyboardInterrupt:
            kept = False
            raise
        finally:
            _finish(container, kept=kept, offline=offline)


def remove() -> None:
    machine.require_root_on_linux()
    with files.locked(Path("/run/hermes-host-try.lock"), wait=0):
        Container("try").remove()
        if not any(FOLDER.glob("*")):
            shutil.rmtree(image.CACHE, ignore_errors=True)
    click.echo("Removed.")


def _chat(container: Container) -> None:
    click.echo("The gateway is the real Hermes. The model and Telegram are scripted, and run inside the container.")
    click.echo(f"  You:    {_MESSAGE}")
    click.echo(f"  Hermes: {container.run('scripted', 'say', _MESSAGE).strip()}\n")


def _hand_over(container: Container, *, keep: bool) -> None:
    click.echo("Your agent is running.")
    if not keep and sys.stdin.isatty():
        click.pause(f"Talk to it in chat, or use `{_shell(container)}`. Press a key to remove it.")
    elif not keep:
        click.echo("To talk to it, run try again with --keep.")


def _finish(container: Container, *, kept: bool, offline: bool) -> None:
    if kept:
        (container.folder / "kept").touch()
        click.echo(f"The container is kept.\n  A shell:    {_shell(container)}")
        if offline:
            click.echo(f"  A message:  {_shell(container)} scripted say hello")
        click.echo("  Remove it:  run try again with --remove")
        return
    for number in _ENDING_SIGNALS:
        signal.signal(number, signal.SIG_IGN)  # a second Ctrl-C must not leave half a container
    container.remove()
    click.echo(f"The container is removed. Its image stays in {image.CACHE} for next time; --remove deletes that too.")


def _shell(container: Container) -> str:
    return shlex.join(["sudo", *container.ssh()])
