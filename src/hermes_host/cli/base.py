"""The group of commands, and the options that they share."""

import atexit
import gc
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from hermesctl.base import files
from hermesctl.base.errors import Failure

Sources = tuple[Path, ...]

inventory_option_with = partial(click.option, "-i", "--inventory", type=click.Path(path_type=Path), multiple=True)
inventory_option = inventory_option_with(
    help="A file or a folder, as for Ansible. The default is inventory/hosts.yaml, or else the one in ansible.cfg."
)
yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _host_names(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    from hermes_host.inventory import sources

    try:
        names = sources.survey(context.params.get("inventory") or (), with_problems=False).chosen
    except Failure:
        return []
    return [name for name in names if name.startswith(typed)]


def _from_the_inventory(name: str, **options: Any) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Return a decorator that adds an argument for hosts, and -i for the inventory that has them."""
    argument = click.argument(name, shell_complete=_host_names, **options)
    return lambda command: argument(inventory_option(command))


host_and_inventory = _from_the_inventory("host")
hosts_and_inventory = _from_the_inventory("patterns", metavar="[HOST]...", nargs=-1)


def report(**fields: object) -> str:
    """Return what a command prints with --json."""
    return json.dumps({"schema": files.SCHEMA, **fields})


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        gc.set_threshold(100_000)  # importing Ansible and pydantic makes many objects, and next to no garbage
        atexit.register(gc.freeze)  # or Python would search them all once more as it ends
        try:
            return super().invoke(context)
        except Failure as failure:
            click.echo(failure, err=True)
            sys.exit(failure.exit_code)
        except OSError as error:
            sys.exit(f"{error.filename or 'Error'}: {error.strerror}")


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="hermes-host")
def main() -> None:
    """Run a Hermes agent from one reviewed YAML file.

    HOST is a name in the inventory. Where several are allowed, Ansible's patterns work too, and none means all.

    \b
    Examples:
      sudo hermes-host try          see it work, in a throw-away container
      hermes-host init lab          start an inventory of your own
      hermes-host validate          check it
      hermes-host diff              see what would change
      hermes-host up                create the containers, and converge them
      hermes-host status hermes     see why the bot is silent
    """
