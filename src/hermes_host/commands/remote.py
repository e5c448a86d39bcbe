"""Running one of hermesctl's commands on a host, over SSH or through its node, with its output as it comes.

A hermesctl of another version is still run, with a warning: logs and a restore are needed most when `up` cannot run.
"""

import hashlib
import subprocess
from collections.abc import Sequence
from functools import cache
from typing import IO

import click

from hermes_host.commands import bundle
from hermes_host.inventory import connection, fleet, host_keys
from hermes_host.inventory.host import Host
from hermes_host.inventory.sources import Sources
from hermes_host.proxmox import cluster
from hermesctl.base.errors import BadInput, Failure
from hermesctl.contract import layout

OTHER_VERSION = "its hermesctl is of another version than this hermes-host.\nRun: hermes-host up"
_MARK = "hermesctl-differs"  # a line on stderr


def run(inventory: Sources, name: str, words: Sequence[str]) -> None:
    on(fleet.one(inventory, name, "unread"), words)


def on(
    host: Host, words: Sequence[str], *, stdin: IO[bytes] | None = None, captures: bool = False, warns: bool = True
) -> str:
    """Run hermesctl. With `captures`, return its output and do not show it."""
    name, output = host.name, subprocess.PIPE if captures else None
    result = subprocess.run(
        command(host, words),
        stdin=stdin,
        stdout=output,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        check=False,
    )
    is_other_version, said = read_errors(result.stderr)
    if known := explain(result.returncode, said):
        raise Failure(f"{name}: {known}")
    if is_other_version and (warns or result.returncode):
        warn_of_the_version(name)
    if result.returncode:
        raise (BadInput if result.returncode == BadInput.exit_code else Failure)(said or f"{name}: failed.")
    return result.stdout or ""


def command(host: Host, words: Sequence[str], options: Sequence[str] = ()) -> list[str]:
    """Return the ssh command that compares the host's hermesctl with ours, and then runs it."""
    is_ours = f"sha256sum {layout.LIBRARY / 'archive'} 2>/dev/null | grep -q ^{_digest()}"
    line = ["/bin/sh", "-c", f'{is_ours} || echo {_MARK} >&2; exec hermesctl "$@"', "sh", *words]
    return connection.ssh_command(host, cluster.leased_address, line, (*connection.UNATTENDED, *options))


@cache
def _digest() -> str:
    return hashlib.sha256(bundle.program()).hexdigest()


def read_errors(stderr: str) -> tuple[bool, str]:
    """Return whether `command` has found another version of hermesctl, and the rest of its stderr."""
    before, mark, after = stderr.partition(f"{_MARK}\n")
    return bool(mark), (before + after).strip()


def warn_of_the_version(name: str) -> None:
    click.echo(f"warning: {name}: {OTHER_VERSION}", err=True)


def explain(status: int, said: str) -> str | None:
    """Return our words for a failure that is not the command's own."""
    if status == 127:
        return "not converged yet.\nRun: hermes-host up"
    return host_keys.changed_key(said) if status else None
