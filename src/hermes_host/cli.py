"""`hermes-host`. Commands import what they need when they run, so that help and completion are quick."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import click

from hermesctl.base import files
from hermesctl.base.errors import BadInput, Failure
from hermesctl.contract.billing import KEPT_DAYS

Sources = tuple[Path, ...]

_inventory = click.option(
    "-i",
    "--inventory",
    type=click.Path(path_type=Path),
    multiple=True,
    help="A file or a folder, as for Ansible. The default is inventory/hosts.yaml, or else the one in ansible.cfg.",
)
_without_backup = click.option("--without-backup", is_flag=True, help="Do not back up the present home first.")
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _host_names(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    from hermes_host.inventory import sources

    try:
        names = sources.read(context.params.get("inventory") or ())
    except Failure:
        return []
    return [name for name in names if name.startswith(typed)]


_host = click.argument("host", shell_complete=_host_names)
_hosts = click.argument("patterns", metavar="[HOST]...", nargs=-1, shell_complete=_host_names)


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
@_inventory
@_json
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
        report = {"valid": not failed, "hosts": list(hosts), "problems": [problem.as_json() for problem in problems]}
        click.echo(json.dumps({"schema": files.SCHEMA, **report, "monthly_use": use}))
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
@_host
@click.option("--out", required=True, metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@_inventory
def render(host: str, out: Path, inventory: Sources) -> None:
    """Write the config files that HOST would get, without secrets.

    Example: hermes-host render hermes --out /tmp/review
    """
    from hermes_host.commands import render
    from hermes_host.inventory import fleet

    for path in render.write(fleet.one(inventory, host).desired.config, out):
        click.echo(path)


@main.command()
@_hosts
@_inventory
@_json
def plan(patterns: tuple[str, ...], inventory: Sources, as_json: bool) -> None:
    """Check the cluster, and show what OpenTofu would change.

    It reads PROXMOX_VE_ENDPOINT and PROXMOX_VE_API_TOKEN, as the provider does.

    Example: hermes-host plan
    """
    from hermes_host.commands import provision
    from hermes_host.proxmox import summary

    changes = provision.plan(inventory, patterns)
    click.echo(json.dumps({"schema": files.SCHEMA, "changes": changes}) if as_json else summary.as_text(changes))


@main.command()
@_hosts
@_inventory
@_json
def diff(patterns: tuple[str, ...], inventory: Sources, as_json: bool) -> None:
    """Show all that `up` would change, and change nothing. Exit 1 if a host cannot be asked.

    Example: hermes-host diff hermes
    """
    from hermes_host.commands import preview, provision
    from hermes_host.proxmox import summary

    changes, hosts = provision.diff(inventory, patterns)
    if as_json:
        click.echo(json.dumps({"schema": files.SCHEMA, "changes": changes, "hosts": hosts}))
    else:
        click.echo("\n".join([*[summary.as_text(changes)] * bool(changes), preview.as_text(hosts)]))
    sys.exit(int(any(host["error"] for host in hosts)))


@main.command()
@_hosts
@_inventory
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@click.option("--no-probe", is_flag=True, help="Do not prove new models, keys and bot tokens first.")
def up(patterns: tuple[str, ...], inventory: Sources, yes: bool, no_probe: bool) -> None:
    """Show what would change, then create the guests and converge them. After a failure, run it again.

    Example: hermes-host up 'lab-*' --yes
    """
    from hermes_host.commands import provision

    provision.up(inventory, confirmed=yes, patterns=patterns, may_probe=not no_probe)


@main.command()
@_hosts
@_inventory
@_json
def status(patterns: tuple[str, ...], inventory: Sources, as_json: bool) -> None:
    """Show every host in one table and, for those that are named, why the bot is silent. Exit 1 if anything fails.

    Example: hermes-host status hermes
    """
    from hermes_host.commands import overview
    from hermes_host.inventory import fleet

    hosts = overview.status(fleet.valid(inventory, "unread", patterns))
    text = overview.status_table(hosts, in_detail=bool(patterns))
    click.echo(json.dumps({"schema": files.SCHEMA, "hosts": hosts}) if as_json else text)
    sys.exit(0 if all(host["healthy"] for host in hosts) else 1)


@main.command()
@_hosts
@_inventory
@click.option("--days", type=click.IntRange(1, KEPT_DAYS), default=7, show_default=True, help="How many, with today.")
@_json
def usage(patterns: tuple[str, ...], inventory: Sources, days: int, as_json: bool) -> None:
    """Show tokens and dollars by day, model and source. Exit 1 if a host cannot be asked.

    Example: hermes-host usage --days 30
    """
    from hermes_host.commands import overview
    from hermes_host.inventory import fleet

    hosts = overview.usage(fleet.valid(inventory, "unread", patterns), days)
    click.echo(json.dumps({"schema": files.SCHEMA, "hosts": hosts}) if as_json else overview.usage_tables(hosts))
    sys.exit(int(any("error" in host for host in hosts)))


@main.command()
@_host
@_inventory
@click.option("-f", "--follow", is_flag=True, help="Go on showing new lines.")
@click.option("--since", metavar="TIME", help="Such as 2h, 08:30 or yesterday. The default is the last 200 lines.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each line.")
def logs(host: str, inventory: Sources, follow: bool, since: str | None, as_json: bool) -> None:
    """Show the journal and Hermes' own logs as one stream, with secrets masked.

    Example: hermes-host logs hermes --since 2h
    """
    from hermes_host.commands import remote

    options = [*["--follow"] * follow, *[f"--since={since}"] * (since is not None), *["--json"] * as_json]
    remote.run(inventory, host, ["run-logs", *options])


@main.command()
@_host
@_inventory
def restart(host: str, inventory: Sources) -> None:
    """Wait for a running turn, restart the gateway, and see it connect.

    Example: hermes-host restart hermes
    """
    from hermes_host.commands import remote

    remote.run(inventory, host, ["run-restart"])


@main.command()
@_host
@click.argument("provider")
@_inventory
@click.option("--model", help="The model to prove the login with. The default is each of the provider's in the chain.")
def login(host: str, provider: str, inventory: Sources, model: str | None) -> None:
    """Run a provider's OAuth login on HOST, then prove it with a real turn.

    Example: hermes-host login hermes openai-codex
    """
    from hermes_host.commands import remote

    remote.run(inventory, host, ["run-login", *[f"--model={model}"] * bool(model), "--", provider])


@main.command()
@_host
@_inventory
@click.option("--port", type=click.IntRange(1, 65535), help="The port on this machine. The default is 9119, if free.")
def dashboard(host: str, inventory: Sources, port: int | None) -> None:
    """Open a tunnel to HOST's dashboard and print its address. Ctrl-C closes the tunnel.

    Example: hermes-host dashboard hermes
    """
    from hermes_host.commands import tunnel

    tunnel.to_the_dashboard(inventory, host, port)


@main.command()
@_hosts
@_inventory
@click.option("--deep", is_flag=True, help="Also call each model and start each MCP server.")
@_json
def audit(patterns: tuple[str, ...], inventory: Sources, deep: bool, as_json: bool) -> None:
    """Audit every host, in one table. Exit 1 if anything fails.

    Example: hermes-host audit --deep
    """
    from hermes_host.commands import overview
    from hermes_host.inventory import fleet

    hosts = overview.audit(fleet.valid(inventory, "unread", patterns), deep=deep)
    click.echo(json.dumps({"schema": files.SCHEMA, "hosts": hosts}) if as_json else overview.audit_table(hosts))
    sys.exit(int(any(each["severity"] == "fail" for host in hosts for each in host["findings"])))


@main.command()
@_host
@_inventory
@click.option("--list", "only_lists", is_flag=True, help="Only list the snapshots.")
@click.option("--check", "only_checks", is_flag=True, help="Only restore the newest to a scratch folder, and test it.")
@_json
def backup(host: str, inventory: Sources, only_lists: bool, only_checks: bool, as_json: bool) -> None:
    """Back HOST up now. The first backup of a week is also checked.

    Example: hermes-host backup hermes --check
    """
    from hermes_host.commands import remote

    options = {"--list": only_lists, "--check": only_checks, "--json": as_json}
    remote.run(inventory, host, ["backup", *filter(options.get, options)])


@main.command()
@_host
@click.argument("snapshot", required=False)
@_inventory
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@_without_backup
def restore(host: str, snapshot: str | None, inventory: Sources, yes: bool, without_backup: bool) -> None:
    """Replace the agent's home with a snapshot, and keep the old one. On a new host, run `up` first.

    Without SNAPSHOT, it takes the one that `backup --list` marks.

    Example: hermes-host restore hermes
    """
    from hermes_host.commands import recovery

    recovery.restore(inventory, host, snapshot, is_confirmed=yes, backs_up=not without_backup)


@main.command()
@_host
@_inventory
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
def rollback(host: str, inventory: Sources, yes: bool) -> None:
    """Go back to the older Hermes that the inventory declares, with the databases from before the upgrade.

    Example: hermes-host rollback hermes
    """
    from hermes_host.commands import recovery

    recovery.rollback(inventory, host, is_confirmed=yes)


@main.command("move-in")
@_host
@click.option("--from", "source", required=True, metavar="PATH_OR_SSH_URL", help="The old Hermes home.")
@_inventory
@click.option("-y", "--yes", is_flag=True, help="Do not ask, even on a terminal.")
@_without_backup
def move_in(host: str, source: str, inventory: Sources, yes: bool, without_backup: bool) -> None:
    """Carry an old home's history, memory, skills, own jobs and logins to HOST. Stop the old gateway first.

    Example: hermes-host move-in hermes --from ssh://me@old/~/.hermes
    """
    from hermes_host.commands import recovery

    recovery.move_in(inventory, host, source, is_confirmed=yes, backs_up=not without_backup)


@main.command(context_settings={"allow_interspersed_args": False})
@_inventory
@_host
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


@main.command("run-grow-disk", hidden=True)
@click.argument("node")
@click.argument("vmid", type=int)
@click.argument("gib", type=int)
def grow_disk(node: str, vmid: int, gib: int) -> None:
    """OpenTofu runs this, with the provider's variables."""
    from hermes_host.proxmox import cluster, disk

    trusted = os.environ.get("SSL_CERT_FILE")
    disk.grow(cluster.connect_with(Path(trusted) if trusted else None), node, vmid, gib)


@main.command("try")
@click.option(
    "-i",
    "--inventory",
    type=click.Path(path_type=Path),
    multiple=True,
    help="Run your own declaration, with real keys.",
)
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
