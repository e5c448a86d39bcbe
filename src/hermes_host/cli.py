"""`hermes-host`. Commands import what they need when they run, so that help and completion are quick."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from hermesctl import files
from hermesctl.errors import BadInput, Failure

_inventory = click.option(
    "-i",
    "--inventory",
    type=click.Path(path_type=Path),
    default="inventory/hosts.yaml",
    show_default=True,
    help="The inventory file.",
)
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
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

    \b
    Examples:
      sudo hermes-host try          see it work, in a throw-away container
      hermes-host init lab          start an inventory of your own
      hermes-host validate          check it
    """


@main.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Write an inventory, an ansible.cfg and a vault to fill in.

    Example: hermes-host init lab
    """
    from hermes_host import starter

    starter.write(folder)
    click.echo(
        f"Wrote {folder}. Keep it in git, and keep a copy of {starter.PASSWORD}, which git ignores.\n"
        f"Next, in {folder}:\n"
        f"  1. Edit {starter.INVENTORY}\n"
        f"  2. ansible-vault edit {starter.VAULT}\n"
        "  3. hermes-host validate\n"
        "  4. ansible-playbook hermes_host.agent.site"
    )


@main.command()
@_inventory
@_json
def validate(inventory: Path, as_json: bool) -> None:
    """Check every host's declaration. It contacts no host, and needs no vault password.

    Example: hermes-host validate -i inventory/hosts.yaml
    """
    from hermes_host import fleet

    hosts, problems = fleet.check(inventory)
    failed = any(not problem.is_warning for problem in problems)
    if as_json:
        listed = [problem.as_json() for problem in problems]
        click.echo(json.dumps({"schema": files.SCHEMA, "valid": not failed, "hosts": list(hosts), "problems": listed}))
    else:
        for problem in problems:
            click.echo(f"{'warning' if problem.is_warning else 'error'}: {problem}", err=True)
        if not failed:
            click.echo(f"{inventory} is valid: {', '.join(hosts)}")
    sys.exit(BadInput.exit_code if failed else 0)


@main.command()
@click.argument("host")
@click.option("--out", required=True, metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@_inventory
def render(host: str, out: Path, inventory: Path) -> None:
    """Write the config files that HOST would get, without secrets.

    Example: hermes-host render hermes --out /tmp/review
    """
    from hermes_host import fleet, render

    for path in render.write(fleet.one(inventory, host).desired, out):
        click.echo(path)


@main.command("try")
@click.option("-i", "--inventory", type=click.Path(path_type=Path), help="Run your own declaration, with real keys.")
@click.option("--host", help="Which of its hosts, if it has several.")
@click.option("--keep", is_flag=True, help="Leave the container running.")
@click.option("--offline", is_flag=True, help="With -i: give the agent the scripted services, and no network.")
@click.option("--remove", is_flag=True, help="Remove a kept container and the cached image, and do nothing else.")
def try_(inventory: Path | None, host: str | None, keep: bool, offline: bool, remove: bool) -> None:
    """Set up an agent in a throw-away container on this machine, and talk to it.

    It needs root on Debian or Ubuntu, and no account or key: the model and Telegram are scripted.

    Example: sudo hermes-host try --keep
    """
    from hermes_host.local import trial

    if remove:
        trial.remove()
    else:
        trial.main(inventory, host, keep=keep, offline=offline)
