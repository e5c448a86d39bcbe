"""The command for the agent's SSH key."""

import sys

import click

from hermes_host.cli.base import Sources, host_and_inventory, json_option, main, report


@main.command("rotate-key")
@host_and_inventory
@click.option("--check", "only_checks", is_flag=True, help="Make no key, only ask again. Exit 1 while work is left.")
@click.option("-y", "--yes", is_flag=True, help="Make a key even if the last one is less than a day old.")
@json_option
def rotate_key(host: str, inventory: Sources, only_checks: bool, yes: bool, as_json: bool) -> None:
    """Give the agent a new SSH key, and say which places refuse it, and which still accept the old one.

    Example: hermes-host rotate-key hermes --check
    """
    from hermes_host.commands import rotate_key

    found = rotate_key.run(inventory, host, "show" if only_checks else "again" if yes else "make", is_quiet=as_json)
    click.echo(report(**found) if as_json else rotate_key.text(found))
    sys.exit(int(bool(found["backup_failure"]) or (only_checks and not found["done"])))
