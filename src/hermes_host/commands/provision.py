"""`plan`, `diff` and `up`. Each step looks at what is there, so after a failure the same command carries on."""

import shlex
import time
from collections.abc import Sequence

import click

from hermes_host.commands import playbook, preview, prompt
from hermes_host.commands.progress import Progress
from hermes_host.inventory import connection, fleet, host_keys, sources
from hermes_host.inventory.host import Host
from hermes_host.inventory.sources import Sources
from hermes_host.proxmox import cluster, planning, summary, tofu
from hermesctl.base import process
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract.exchange import REFUSED

_BOOT_SECONDS = 180


def plan(inventory: Sources, patterns: Sequence[str] = ()) -> list[Data]:
    return planning.make(inventory, fleet.valid(inventory, "optional", patterns), is_part=bool(patterns)).changes


def diff(inventory: Sources, patterns: Sequence[str] = ()) -> tuple[list[Data], list[Data]]:
    """The changes on the cluster, and on each host."""
    hosts = _ready(inventory, patterns)
    _, changes, variables = planning.make(inventory, hosts, is_part=bool(patterns))
    return changes, preview.of(inventory, hosts, changes, variables)


def up(inventory: Sources, *, confirmed: bool, patterns: Sequence[str] = (), may_probe: bool = True) -> None:
    hosts = _ready(inventory, patterns)
    workspace, changes, variables = planning.make(inventory, hosts, is_part=bool(patterns), may_repair=True)
    variables |= {} if may_probe else {"hermes_probe": False}
    if any(host.lxc for host in hosts):
        click.echo(summary.as_text(changes))
    click.echo(preview.as_text(previews := preview.of(inventory, hosts, changes, variables)))
    # The converge would refuse too, but only after the plan has changed the container, and perhaps rebooted it.
    if any(REFUSED in (each["error"] or "") for each in previews):
        raise Failure("Nothing was changed.")
    verb = "Apply this, and converge" if changes else "Converge"
    prompt.confirm(f"{verb} {', '.join(host.name for host in hosts)}?", is_confirmed=confirmed)
    outcomes: dict[str, playbook.Outcome] = {}
    with Progress() as progress:
        first_login = _forget_host_keys(hosts, changes)
        if workspace:
            progress.step("Apply the plan")
            workspace.run("apply", "-input=false", tofu.PLAN)
        failures = _wait_for_all(hosts, first_login, progress)
        if names := [host.name for host in hosts if host.name not in failures]:
            options = [*["--limit", ",".join(names)] * bool(patterns), *["-e", "hermes_probe=false"] * (not may_probe)]
            named = [word for path in sources.in_use(inventory) for word in ("-i", str(path))]
            click.echo(f"$ {shlex.join(['ansible-playbook', *named, playbook.SITE, *options])}", err=True)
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


def _ready(inventory: Sources, patterns: Sequence[str]) -> list[Host]:
    hosts = fleet.valid(inventory, "required", patterns)
    for warning in dict.fromkeys(problem for host in hosts for problem in host.problems):
        click.echo(f"warning: {warning}", err=True)
    return hosts


def _forget_host_keys(hosts: list[Host], changes: list[Data]) -> dict[str, list[str]]:
    """Of the guests that are about to be created. Gives the options for the first login to each."""
    unborn = summary.unborn(changes)
    return {host.name: host_keys.forget(host, connection.way_to(host, {})) for host in hosts if host.name in unborn}


def _wait_for_all(hosts: list[Host], first_login: dict[str, list[str]], progress: Progress) -> dict[str, str]:
    """By name, why a host cannot be converged. The others still can."""
    failures = {}
    for host in hosts:
        try:
            if host.lxc:
                progress.step(f"Wait for {host.name}")
                wait_for(host, options=first_login.get(host.name, ()))
                host_keys.refile(host, connection.way_to(host, connection.implied_now(host, cluster.leased_address)))
            else:
                _why_not_up(host)  # for its host key. If it is down, Ansible says so
        except Failure as failure:
            failures[host.name] = str(failure)
    return failures


def wait_for(host: Host, seconds: float = _BOOT_SECONDS, options: Sequence[str] = ()) -> None:
    deadline = time.monotonic() + seconds
    while reason := _why_not_up(host, options):
        if time.monotonic() >= deadline or reason.startswith(("sudo:", "Host key verification")):
            raise Failure(f"{host.name} cannot be reached: {reason}\nMend that, and run `hermes-host up` again.")
        time.sleep(2)


def _why_not_up(host: Host, options: Sequence[str] = ()) -> str | None:
    """None once it has booted and has a route. A host key that is new is accepted; one that has changed is not."""
    is_up = "systemctl is-system-running --wait; ip route | grep -q default || { echo 'It has no route.' >&2; exit 1; }"
    try:
        command = connection.ssh_command(
            host, cluster.leased_address, [is_up], [*options, *connection.UNATTENDED, connection.NEW_KEYS_ONLY]
        )
        result = process.attempt(command, cwd=".", timeout=_BOOT_SECONDS)
    except Failure as failure:
        return str(failure)
    if changed := host_keys.changed_key(result.stderr):
        raise Failure(f"{host.name}: {changed}")
    return None if result.returncode == 0 else process.last_lines(result.stderr, 1) or "ssh gave no reason."
