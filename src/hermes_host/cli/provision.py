"""Commands that plan and converge."""

import os
import sys
from pathlib import Path

import click

from hermes_host.cli.base import Sources, hosts_and_inventory, json_option, main, report, yes_option


@main.command()
@hosts_and_inventory
@json_option
def plan(patterns: tuple[str, ...], inventory: Sources, as_json: bool) -> None:
    """Check the cluster, and show what OpenTofu would change.

    It reads PROXMOX_VE_ENDPOINT and PROXMOX_VE_API_TOKEN, as the provider does.

    Example: hermes-host plan
    """
    from hermes_host.commands import provision
    from hermes_host.proxmox import summary

    changes = provision.plan(inventory, patterns)
    click.echo(report(changes=changes) if as_json else summary.as_text(changes))


@main.command()
@hosts_and_inventory
@json_option
@click.option("--prune", is_flag=True, help="Show what `up --prune` would remove too.")
@click.option("--exit-code", is_flag=True, help="Exit 1 if anything differs from the inventory, or the audit fails.")
def diff(patterns: tuple[str, ...], inventory: Sources, as_json: bool, prune: bool, exit_code: bool) -> None:
    """Show all that `up` would change, and change nothing. Exit 1 if a host cannot be asked.

    Example: hermes-host diff hermes
    """
    from hermes_host.commands import preview, provision
    from hermes_host.proxmox import summary

    changes, hosts = provision.diff(inventory, patterns, prunes=prune)
    if as_json:
        click.echo(report(changes=changes, hosts=hosts))
    else:
        click.echo((f"{summary.as_text(changes)}\n" if changes else "") + preview.as_text(hosts))
    differs = bool(changes) or any(host["differs"] for host in hosts)
    sys.exit(int(differs if exit_code else any(host["error"] for host in hosts)))


@main.command()
@hosts_and_inventory
@yes_option
@click.option("--no-probe", is_flag=True, help="Do not prove new models, keys and bot tokens first.")
@click.option("--prune", is_flag=True, help="Remove what is neither declared nor approved, and keep a copy.")
def up(patterns: tuple[str, ...], inventory: Sources, yes: bool, no_probe: bool, prune: bool) -> None:
    """Create the guests and converge them. Without --yes, first show what would change. After a failure, run it again.

    Example: hermes-host up 'lab-*' --yes
    """
    from hermes_host.commands import provision

    provision.up(inventory, confirmed=yes, patterns=patterns, may_probe=not no_probe, prunes=prune)


@main.command("run-grow-disk", hidden=True)
@click.argument("node")
@click.argument("vmid", type=int)
@click.argument("gib", type=int)
def grow_disk(node: str, vmid: int, gib: int) -> None:
    """Grow a container's disk. OpenTofu runs this, with the provider's variables."""
    from hermes_host.proxmox import cluster, disk

    trusted = os.environ.get("SSL_CERT_FILE")
    disk.grow(cluster.connect_with(Path(trusted) if trusted else None), node, vmid, gib)
