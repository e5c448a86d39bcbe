"""Commands that look after a running host."""

import os
import sys
from pathlib import Path

import click

from hermes_host.cli.base import Sources, host_and_inventory, hosts_and_inventory, json_option, main, report
from hermesctl.contract.billing import KEPT_DAYS


@main.command()
@hosts_and_inventory
@json_option
def status(patterns: tuple[str, ...], inventory: Sources, as_json: bool) -> None:
    """Show every host in one table and, for those that are named, why the bot is silent. Exit 1 if anything fails.

    Example: hermes-host status hermes
    """
    from hermes_host.commands import overview
    from hermes_host.inventory import fleet

    hosts = overview.status(fleet.valid(inventory, "unread", patterns))
    text = overview.status_table(hosts, in_detail=bool(patterns))
    click.echo(report(hosts=hosts) if as_json else text)
    sys.exit(0 if all(host["healthy"] for host in hosts) else 1)


@main.command()
@hosts_and_inventory
@click.option("--days", type=click.IntRange(1, KEPT_DAYS), default=7, show_default=True, help="How many, with today.")
@json_option
def usage(patterns: tuple[str, ...], inventory: Sources, days: int, as_json: bool) -> None:
    """Show tokens and dollars by day, model and source. Exit 1 if a host cannot be asked.

    Example: hermes-host usage --days 30
    """
    from hermes_host.commands import overview
    from hermes_host.inventory import fleet

    hosts = overview.usage(fleet.valid(inventory, "unread", patterns), days)
    click.echo(report(hosts=hosts) if as_json else overview.usage_tables(hosts))
    sys.exit(int(any("error" in host for host in hosts)))


@main.command()
@host_and_inventory
@click.option("-f", "--follow", is_flag=True, help="Go on showing new lines.")
@click.option("--since", metavar="TIME", help="Such as 2h, 08:30 or yesterday. The default is the last 200 lines.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each line.")
def logs(host: str, inventory: Sources, follow: bool, since: str | None, as_json: bool) -> None:
    """Show the journal and Hermes' own logs as one stream, with secrets masked.

    Example: hermes-host logs hermes --since 2h
    """
    from hermes_host.commands import remote

    options = {"--follow": follow, f"--since={since}": since is not None, "--json": as_json}
    remote.run(inventory, host, ["run-logs", *filter(options.get, options)])


@main.command()
@host_and_inventory
@click.option("--since", metavar="TIME", help="Such as 2h, 08:30 or yesterday. The default is the last 24 hours.")
@click.option("--tool", metavar="NAME", help="Show only the calls of this tool. A node's commands are those of sudo.")
@click.option("-f", "--follow", is_flag=True, help="Go on showing new actions.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON. With -f, print one object for each line.")
def actions(host: str, inventory: Sources, since: str | None, tool: str | None, follow: bool, as_json: bool) -> None:
    """Show what the agent did, turn by turn, with its commands on the nodes. Exit 1 if a log is off or unreadable.

    Example: hermes-host actions hermes --since 12h
    """
    from hermes_host.commands import actions

    sys.exit(actions.run(inventory, host, since, tool, follow=follow, as_json=as_json))


@main.command()
@host_and_inventory
def restart(host: str, inventory: Sources) -> None:
    """Wait for a running turn, restart the gateway, and see it connect.

    Example: hermes-host restart hermes
    """
    from hermes_host.commands import remote

    remote.run(inventory, host, ["run-restart"])


@main.command()
@host_and_inventory
def stop(host: str, inventory: Sources) -> None:
    """End the agent, its jobs and its running tools at once. It stays stopped until `start`.

    Example: hermes-host stop hermes
    """
    from hermes_host.commands import remote

    try:
        remote.run(inventory, host, ["stop"])
    except remote.TooOld:
        raise remote.TooOld(
            f"{host}: the agent still runs, as its hermesctl is too old for `stop`.\n"
            f"To end its gateway now, run: hermes-host ssh {host} systemctl stop hermes-gateway\n"
            f"For a stop that holds, run `hermes-host up`, which starts the gateway, and then: hermes-host stop {host}"
        ) from None


@main.command()
@host_and_inventory
def start(host: str, inventory: Sources) -> None:
    """Start an agent that was stopped, and see it connect. What was cut off is not resumed.

    Example: hermes-host start hermes
    """
    from hermes_host.commands import remote

    remote.run(inventory, host, ["start"])


@main.command()
@host_and_inventory
@click.argument("provider")
@click.option("--model", help="The model to prove the login with. The default is each of the provider's in the chain.")
def login(host: str, provider: str, inventory: Sources, model: str | None) -> None:
    """Run a provider's OAuth login on HOST, then prove it with a real turn.

    Example: hermes-host login hermes openai-codex
    """
    from hermes_host.commands import remote

    words = ["run-login", *([f"--model={model}"] if model else []), "--", provider]
    remote.run(inventory, host, words, stdin=sys.stdin.buffer)  # some logins ask for a code


@main.command()
@host_and_inventory
@click.option("--port", type=click.IntRange(1, 65535), help="The port on this machine. The default is 9119, if free.")
def dashboard(host: str, inventory: Sources, port: int | None) -> None:
    """Open a tunnel to HOST's dashboard and print its address. Ctrl-C closes the tunnel.

    Example: hermes-host dashboard hermes
    """
    from hermes_host.commands import tunnel

    tunnel.to_the_dashboard(inventory, host, port)


@main.command()
@hosts_and_inventory
@click.option("--deep", is_flag=True, help="Also try each model and MCP server, and find leaked secrets.")
@json_option
def audit(patterns: tuple[str, ...], inventory: Sources, deep: bool, as_json: bool) -> None:
    """Audit every host, in one table. Exit 1 if anything fails.

    Example: hermes-host audit --deep
    """
    from hermes_host.commands import overview
    from hermes_host.inventory import fleet

    hosts = overview.audit(fleet.valid(inventory, "unread", patterns), deep=deep)
    click.echo(report(hosts=hosts) if as_json else overview.audit_table(hosts))
    sys.exit(int(any(each["severity"] == "fail" for host in hosts for each in host["findings"])))


@main.command()
@host_and_inventory
@json_option
def export(host: str, inventory: Sources, as_json: bool) -> None:
    """Print what was added on HOST, as YAML to paste into the inventory. Secrets appear as names.

    Example: hermes-host export hermes
    """
    from hermes_host.commands import export
    from hermes_host.inventory import fleet

    found = export.of(fleet.one(inventory, host, "unread"))
    click.echo(report(**found) if as_json else found["yaml"], nl=as_json)


@main.command(context_settings={"allow_interspersed_args": False})
@host_and_inventory
@click.argument("command", nargs=-1, type=click.UNPROCESSED)
def ssh(inventory: Sources, host: str, command: tuple[str, ...]) -> None:
    """Run COMMAND on HOST as root, or open a shell there, however it is connected.

    Several words reach the host as they are. A single one is a shell line.

    Example: hermes-host ssh hermes switch-model probe
    """
    from hermes_host.inventory import connection, fleet
    from hermes_host.proxmox import cluster

    while command[:1] in (("-i",), ("--inventory",)) and command[1:]:  # no command begins like that
        inventory, command = (*inventory, Path(command[1])), command[2:]
    words = command[1:] if command[:1] == ("--",) else command
    terminal = ["-t"] if sys.stdin.isatty() and sys.stdout.isatty() else []
    line = connection.ssh_command(fleet.one(inventory, host, "unread"), cluster.leased_address, words, terminal)
    os.execvp(line[0], line)
