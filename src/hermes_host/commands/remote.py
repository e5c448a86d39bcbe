"""Running one of hermesctl's commands on a host, over SSH or through its node, with its output as it comes."""

import subprocess
from collections.abc import Sequence
from typing import IO

from hermes_host.inventory import connection, fleet, host_keys
from hermes_host.inventory.host import Host
from hermes_host.inventory.sources import Sources
from hermes_host.proxmox import cluster
from hermesctl.base.errors import BadInput, Failure


def run(inventory: Sources, name: str, words: Sequence[str]) -> None:
    on(fleet.one(inventory, name, "unread"), words)


def on(host: Host, words: Sequence[str], *, stdin: IO[bytes] | None = None, captures: bool = False) -> str:
    """With `captures`, it gives the output and does not show it."""
    name, output = host.name, subprocess.PIPE if captures else None
    command = connection.ssh_command(host, cluster.leased_address, ["hermesctl", *words], connection.UNATTENDED)
    result = subprocess.run(
        command, stdin=stdin, stdout=output, stderr=subprocess.PIPE, text=True, errors="replace", check=False
    )
    if result.returncode == 0:
        return result.stdout or ""
    if known := explain(result.returncode, result.stderr):
        raise Failure(f"{name}: {known}")
    raise (BadInput if result.returncode == BadInput.exit_code else Failure)(
        result.stderr.strip() or f"{name}: failed."
    )


def explain(status: int, said: str) -> str | None:
    """Our words for a failure that is not the command's own."""
    if status == 127:
        return "not converged yet.\nRun: hermes-host up"
    if "hermesctl: error: argument COMMAND: invalid choice" in said:
        return "its hermesctl is too old for this command.\nRun: hermes-host up"
    return host_keys.changed_key(said)
