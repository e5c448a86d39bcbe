"""Commands that save or replace the agent's data."""

import click

from hermes_host.cli.base import Sources, host_and_inventory, json_option, main, report, yes_option

_without_backup = click.option("--without-backup", is_flag=True, help="Do not back up the present home first.")


@main.command()
@host_and_inventory
@click.option("--list", "only_lists", is_flag=True, help="Only list the snapshots.")
@click.option("--check", "only_checks", is_flag=True, help="Only restore the newest to a scratch folder, and test it.")
@json_option
def backup(host: str, inventory: Sources, only_lists: bool, only_checks: bool, as_json: bool) -> None:
    """Back HOST up now. The first backup of a week is also checked.

    Example: hermes-host backup hermes --check
    """
    from hermes_host.commands import remote

    options = {"--list": only_lists, "--check": only_checks, "--json": as_json}
    remote.run(inventory, host, ["backup", *filter(options.get, options)])


@main.command()
@host_and_inventory
@click.argument("snapshot", required=False)
@yes_option
@_without_backup
def restore(host: str, snapshot: str | None, inventory: Sources, yes: bool, without_backup: bool) -> None:
    """Replace the agent's home with a snapshot, and keep the old one. On a new host, run `up` first.

    Without SNAPSHOT, it takes the one that `backup --list` marks.

    Example: hermes-host restore hermes
    """
    from hermes_host.commands import recovery

    recovery.restore(inventory, host, snapshot, is_confirmed=yes, backs_up=not without_backup)


@main.command()
@host_and_inventory
@yes_option
def rollback(host: str, inventory: Sources, yes: bool) -> None:
    """Go back to the older Hermes that the inventory declares, with the databases from before the upgrade.

    Example: hermes-host rollback hermes
    """
    from hermes_host.commands import recovery

    recovery.rollback(inventory, host, is_confirmed=yes)


@main.command("move-in")
@click.option("--from", "source", required=True, metavar="PATH_OR_SSH_URL", help="The old Hermes home.")
@host_and_inventory
@click.option("-y", "--yes", is_flag=True, help="Do not ask, even on a terminal.")
@_without_backup
def move_in(host: str, source: str, inventory: Sources, yes: bool, without_backup: bool) -> None:
    """Carry an old home's history, memory, skills, own jobs and logins to HOST. Stop the old gateway first.

    Example: hermes-host move-in hermes --from ssh://me@old/~/.hermes
    """
    from hermes_host.commands import recovery

    recovery.move_in(inventory, host, source, is_confirmed=yes, backs_up=not without_backup)


@main.command()
@host_and_inventory
@click.argument("guest", type=click.IntRange(100, 999_999_999))
@click.argument("snapshot", required=False)
@yes_option
@click.option("--json", "as_json", is_flag=True, help="Only list the snapshots, as JSON.")
def undo(host: str, guest: int, snapshot: str | None, inventory: Sources, yes: bool, as_json: bool) -> None:
    """Roll the container GUEST back to a snapshot from before the agent's commands in it.

    It first lists the snapshots with their commands, and says what would be lost. The default is the newest.

    Example: hermes-host undo hermes 208
    """
    from hermes_host.commands import undo

    if as_json and (yes or snapshot):
        raise click.UsageError("--json only lists. Leave it out to roll back.")
    if as_json:
        click.echo(report(**undo.listing(inventory, host, guest)[1]))
    else:
        undo.run(inventory, host, guest, snapshot, is_confirmed=yes)


@main.command()
@host_and_inventory
@yes_option
@click.option("--without-backup", is_flag=True, help="Take no last backup, and go on even if data would be lost.")
def retire(host: str, inventory: Sources, yes: bool, without_backup: bool) -> None:
    """Stop HOST, back it up, list the credentials to revoke, and destroy its container.

    On a machine without lxc, it removes what hermes-host has set up, and leaves the agent's home.

    Example: hermes-host retire hermes
    """
    from hermes_host.commands import retire

    retire.retire(inventory, host, is_confirmed=yes, backs_up=not without_backup)
