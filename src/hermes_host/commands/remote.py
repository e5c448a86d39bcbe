"""Running one of hermesctl's commands on a host, over SSH or through its node, with its output as it comes.

A hermesctl of another version is still run, with a warning: logs and a restore are needed most when `up` cannot run.
"""

import hashlib
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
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


class TooOld(Failure):
    pass


def run(inventory: Sources, name: str, words: Sequence[str], *, stdin: IO[bytes] | None = None) -> None:
    on(fleet.one(inventory, name, "unread"), words, stdin=stdin)


def on(
    host: Host, words: Sequence[str], *, stdin: IO[bytes] | None = None, captures: bool = False, warns: bool = True
) -> str:
    """Run hermesctl. With `captures`, return its output and do not show it."""
    output = subprocess.PIPE if captures else None
    result = subprocess.run(
        command(host, words),
        stdin=stdin or subprocess.DEVNULL,  # ssh would swallow an answer that is typed ahead, or a script's lines
        stdout=output,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        check=False,
    )
    _conclude(host.name, result.returncode, result.stderr, warns=warns)
    return result.stdout or ""


def lines(host: Host, words: Sequence[str]) -> Iterator[bytes]:
    """Run hermesctl, and yield each line of its output as it comes."""
    with tempfile.TemporaryFile() as errors:
        child = subprocess.Popen(command(host, words), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors)
        with child:
            yield from (line for line in child.stdout or () if line.endswith(b"\n"))
        errors.seek(0)
        _conclude(host.name, child.returncode, errors.read().decode(errors="replace"))


def _conclude(name: str, status: int, stderr: str, *, warns: bool = True) -> None:
    is_other_version, said = read_errors(stderr)
    if known := explain(status, said):
        raise Failure(f"{name}: {known}")
    if is_other_version and "argument COMMAND: invalid choice" in said:  # argparse's words
        raise TooOld(f"{name}: nothing was done, as its hermesctl is too old for this command.\nRun: hermes-host up")
    if is_other_version and (warns or status):
        warn_of_the_version(name)
    if status:
        raise (BadInput if status == BadInput.exit_code else Failure)(said or f"{name}: failed.")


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
