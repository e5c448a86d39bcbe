"""`plan`, `diff` and `up`. Each step looks at what is there, so after a failure the same command carries on."""

import shlex
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import click

from hermes_host.commands import playbook, preview
from hermes_host.commands.progress import Progress
from hermes_host.declaration.problems import errors
from hermes_host.inventory import fleet, reach
from hermes_host.inventory.host import Host
from hermes_host.proxmox import cluster, preflight, summary, tofu
from hermesctl.base import process
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data

_BOOT_SECONDS = 180


def plan(inventory: Path, patterns: Sequence[str] = ()) -> list[Data]:
    return _plan(inventory, fleet.valid(inventory, "optional", patterns), is_part=bool(patterns), may_resume=False)[1]


def diff(inventory: Path, patterns: Sequence[str] = ()) -> tuple[list[Data], list[Data]]:
    """The changes on the cluster, and on each host."""
    hosts = _ready(inventory, patterns)
    changes = _plan(inventory, hosts, is_part=bool(patterns), may_resume=False)[1]
    return changes, preview.of(inventory, hosts, changes, {})


def up(inventory: Path, *, confirmed: bool, patterns: Sequence[str] = (), may_probe: bool = True) -> None:
    hosts, variables = _ready(inventory, patterns), {} if may_probe else {"hermes_probe": False}
    workspace, changes = _plan(inventory, hosts, is_part=bool(patterns), may_resume=True)
    if any(host.lxc for host in hosts):
        click.echo(summary.as_text(changes))
    click.echo(preview.as_text(preview.of(inventory, hosts, changes, variables)))
    if not confirmed and not sys.stdin.isatty():
        raise Failure("Nothing was changed. Without a terminal, confirm with --yes.")
    if not confirmed:
        click.confirm(
            f"{'Apply this, and converge' if changes else 'Converge'} {', '.join(host.name for host in hosts)}?",
            abort=True,
        )
    outcomes: dict[str, playbook.Outcome] = {}
    with Progress() as progress:
        if changes:
            progress.step("Apply the plan")
            workspace.run("apply", "-input=false", tofu.PLAN)
        failures = _wait_for_all(hosts, progress)
        if names := [host.name for host in hosts if host.name not in failures]:
            options = [*["--limit", ",".join(names)] * bool(patterns), *["-e", "hermes_probe=false"] * (not may_probe)]
            click.echo(f"$ {shlex.join(['ansible-playbook', '-i', str(inventory), playbook.SITE, *options])}", err=True)
            outcomes = playbook.run(inventory, names, progress, variables)
    click.echo()
    for name, outcome in outcomes.items():
        whose = f"{name}: " if len(hosts) > 1 else ""
        for note in outcome.notes:
            click.echo(whose + note)
        if outcome.failures:
            failures[name] = "\n".join(whose + each for each in outcome.failures)
    if failures:
        raise Failure("\n".join(failures.values()))


def _ready(inventory: Path, patterns: Sequence[str]) -> list[Host]:
    hosts = fleet.valid(inventory, "required", patterns)
    for warning in dict.fromkeys(problem for host in hosts for problem in host.problems):
        click.echo(f"warning: {warning}", err=True)
    return hosts


def _wait_for_all(hosts: list[Host], progress: Progress) -> dict[str, str]:
    """By name, why a host cannot be converged. The others still can."""
    failures = {}
    for host in hosts:
        try:
            if host.lxc:
                progress.step(f"Wait for {host.name}")
                wait_for(host)
            else:
                _why_not_up(host)  # for its host key. If it is down, Ansible says so
        except Failure as failure:
            failures[host.name] = str(failure)
    return failures


def wait_for(host: Host, seconds: float = _BOOT_SECONDS) -> None:
    deadline = time.monotonic() + seconds
    while reason := _why_not_up(host):
        if time.monotonic() >= deadline or reason.startswith(("sudo:", "Host key verification")):
            raise Failure(f"{host.name} cannot be reached: {reason}\nMend that, and run `hermes-host up` again.")
        time.sleep(2)


def _why_not_up(host: Host) -> str | None:
    """None once it has booted and has a route. A host key that is new is accepted; one that has changed is not."""
    is_up = "systemctl is-system-running --wait; ip route | grep -q default || { echo 'It has no route.' >&2; exit 1; }"
    try:
        command = reach.ssh_command(host, cluster.leased_address, [is_up], [*reach.UNATTENDED, reach.NEW_KEYS_ONLY])
        result = process.attempt(command, cwd=".", timeout=_BOOT_SECONDS)
    except Failure as failure:
        return str(failure)
    if changed := reach.changed_key(result.stderr):
        raise Failure(f"{host.name}: {changed}")
    return None if result.returncode == 0 else process.last_lines(result.stderr, 1) or "ssh gave no reason."


def _plan(inventory: Path, hosts: list[Host], *, is_part: bool, may_resume: bool) -> tuple[tofu.Workspace, list[Data]]:
    """With `is_part`, the inventory has further hosts, which are left alone."""
    workspace = tofu.Workspace(inventory, cluster.ca_file(hosts))
    only = [host.name for host in hosts] if is_part else []
    if not any(host.lxc for host in hosts) and (is_part or not workspace.folder.exists()):
        return workspace, []
    connection = cluster.connect(hosts)
    connection.get("version")  # a wrong token shows before the provider is downloaded
    workspace.prepare()
    managed = workspace.containers()
    if is_part:
        managed = {address: each for address, each in managed.items() if address in map(tofu.container_address, only)}
    problems = preflight.check(connection, hosts, workspace, managed)
    if errors(problems):
        raise Failure("\n".join(map(str, problems)))
    for warning in problems:
        click.echo(f"warning: {warning}", err=True)
    for address in (address for address, container in managed.items() if container.get("tainted")):
        # It was created, and then a later call failed. OpenTofu would now replace it.
        if not may_resume:
            raise Failure(f"The creation of {address} was cut short. `hermes-host up` carries on with it.")
        workspace.run("untaint", address)
    return workspace, summary.of(workspace.plan(only))
