"""Commands that need only an inventory, and none of its hosts."""

import sys
from pathlib import Path

import click

from hermes_host.cli import base
from hermes_host.cli.base import Sources, host_and_inventory, inventory_option, json_option, main, report
from hermesctl.base.errors import BadInput


@main.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--from", "existing", metavar="PATH_OR_SSH_URL", help="Start from this Hermes home, or this config.yaml.")
@click.option("--with-secrets", is_flag=True, help="Also put that home's .env into the vault.")
def init(folder: Path, existing: str | None, with_secrets: bool) -> None:
    """Write an inventory, an ansible.cfg and a vault to fill in.

    Example: hermes-host init lab --from ssh://me@old/~/.hermes --with-secrets
    """
    from hermes_host.commands import init

    if with_secrets and not existing:
        raise BadInput("--with-secrets: needs --from, which names the home that has them.")
    for line in init.write(folder, existing, with_secrets=with_secrets):
        click.echo(line)
    click.echo(
        f"Wrote {folder}. Keep it in git, and keep a copy of {init.PASSWORD}, which git ignores.\n"
        f"Next, in {folder}:\n"
        f"  1. Edit {init.INVENTORY}\n"
        f"  2. ansible-vault edit {init.VAULT}\n"
        "  3. hermes-host validate\n"
        "  4. hermes-host up"
    )


@main.command()
@inventory_option
@json_option
def validate(inventory: Sources, as_json: bool) -> None:
    """Check every host's declaration. It contacts no host, and needs no vault password.

    Example: hermes-host validate -i inventory/hosts.yaml
    """
    from hermes_host.compile.cron import monthly_use
    from hermes_host.inventory import fleet, sources

    hosts, problems = fleet.check(inventory)
    failed = any(not problem.is_warning for problem in problems)
    use = {name: monthly_use(host.declaration) for name, host in hosts.items() if host.declaration}
    if as_json:
        listed = [problem.as_json() for problem in problems]
        click.echo(report(valid=not failed, hosts=list(hosts), problems=listed, monthly_use=use))
    else:
        for problem in problems:
            click.echo(f"{'warning' if problem.is_warning else 'error'}: {problem}", err=True)
        for name, jobs in use.items():
            for job, each in jobs.items():
                calls = "".join(f", {count} {tool}" for tool, count in each["calls"].items())
                click.echo(f"{name}: in a month, {job} makes up to {each['runs']} runs{calls}")
        if not failed:
            click.echo(f"{sources.shown(inventory)} is valid: {', '.join(hosts)}")
    sys.exit(BadInput.exit_code if failed else 0)


@main.command()
@click.option("--out", required=True, metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@host_and_inventory
def render(host: str, out: Path, inventory: Sources) -> None:
    """Write the config files that HOST would get, without secrets.

    Example: hermes-host render hermes --out /tmp/review
    """
    from hermes_host.commands import render
    from hermes_host.inventory import fleet

    for path in render.write(fleet.one(inventory, host).desired.config, out):
        click.echo(path)


@main.command("try")
@base.inventory_option_with(help="Run your own declaration, with real keys.")
@click.option("--host", help="Which of its hosts, if it has several.")
@click.option("--keep", is_flag=True, help="Leave the container running.")
@click.option("--offline", is_flag=True, help="With -i: give the agent the scripted services, and no network.")
@click.option("--remove", is_flag=True, help="Remove a kept container and the cached image, and do nothing else.")
def try_(inventory: Sources, host: str | None, keep: bool, offline: bool, remove: bool) -> None:
    """Set up an agent in a throw-away container on this machine, and talk to it.

    It needs root on Debian or Ubuntu, and no account or key: the model and Telegram are scripted.

    Example: sudo hermes-host try --keep
    """
    from hermes_host.commands.try_ import command

    if remove:
        command.remove()
    else:
        command.main(inventory, host, keep=keep, offline=offline)
