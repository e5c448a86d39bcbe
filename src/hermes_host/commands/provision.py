"""`plan`, `diff` and `up`. Each step looks at what is there, so after a failure the same command carries on."""

import time
from collections.abc import Sequence
from dataclasses import replace

import click

from hermes_host.commands import playbook, preview, prompt
from hermes_host.commands.progress import Progress
from hermes_host.inventory import connection, fleet, host_keys
from hermes_host.inventory.host import Host
from hermes_host.inventory.sources import Sources
from hermes_host.proxmox import cluster, planning, summary, tofu
from hermesctl.base import process
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.base.run import Level
from hermesctl.contract.exchange import Reply

_BOOT_SECONDS = 180
_MOST_NOTES = 5  # of a host with nothing to change


def plan(inventory: Sources, patterns: Sequence[str] = ()) -> list[Data]:
    return planning.make(inventory, fleet.valid(inventory, "optional", patterns), is_part=bool(patterns)).changes


def diff(inventory: Sources, patterns: Sequence[str] = (), *, prunes: bool = False) -> tuple[list[Data], list[Data]]:
    """Return the changes on the cluster, and on each host."""
    hosts = _ready(inventory, patterns)
    _, changes, variables = planning.make(inventory, hosts, is_part=bool(patterns))
    options = playbook.Options(variables, check=True, prunes=prunes)
    replies = playbook.run(inventory, _existing(hosts, changes), options)
    return changes, preview.of(hosts, replies, changes)


def up(
    inventory: Sources, *, confirmed: bool, patterns: Sequence[str] = (), may_probe: bool = True, prunes: bool = False
) -> None:
    hosts = _ready(inventory, patterns)
    workspace, changes, variables = planning.make(inventory, hosts, is_part=bool(patterns), may_repair=True)
    options = playbook.Options(variables, may_probe=may_probe, prunes=prunes)
    planned = {each["host"] for each in changes}
    if any(host.lxc for host in hosts):
        click.echo(summary.as_text(changes))

    # A converge would refuse too, but only after the plan has changed the container, and perhaps rebooted it.
    asked = [host for host in _existing(hosts, changes) if host.name in planned or not confirmed]
    unplanned = [host.name for host in hosts if host.name not in planned]
    checked = playbook.run(inventory, asked, replace(options, check=True, applies_if_unchanged=unplanned))
    remaining = [host for host in hosts if not (host.name in checked and checked[host.name].is_final)]
    failures = _sum_up({name: reply for name, reply in checked.items() if reply.is_final}, len(hosts) > 1)
    if any(reply.is_refused for reply in checked.values()):
        click.echo(preview.as_text(preview.of([host for host in asked if host in remaining], checked, changes)))
        raise Failure("Nothing was changed.")
    if (remaining or changes) and not confirmed:
        for failure in failures:  # the question may end the command
            click.echo(failure, err=True)
        click.echo(preview.as_text(preview.of(remaining, checked, changes)))
        verb = "Apply this, and converge" if changes else "Converge"
        prompt.confirm(f"{verb} {', '.join(host.name for host in remaining or hosts)}?", is_confirmed=False)

    replies: dict[str, Reply] = {}
    with Progress() as progress:
        first_login = _forget_host_keys(hosts, changes)
        if workspace:
            if changes:
                progress.step("Apply the plan")
            workspace.run("apply", "-input=false", tofu.PLAN)
        for host in remaining:
            shown = progress if host.name in planned else None
            if host.lxc and (reason := _why_unreachable(host, first_login, shown)):
                replies[host.name] = Reply(failure=reason)
        replies |= playbook.run(inventory, [host for host in remaining if host.name not in replies], options, progress)
    if failures := failures + _sum_up(replies, len(hosts) > 1):
        raise Failure("\n".join(failures))


def _sum_up(replies: dict[str, Reply], is_one_of_several: bool) -> list[str]:
    """Print each host's notes, and return the failures."""
    failures = []
    for name, reply in replies.items():
        whose, notes = f"{name}: " if is_one_of_several else "", list(map(str, reply.notes))
        if not (reply.changes or reply.failure):
            click.echo(f"{name}: nothing to change.")
            notes = [str(note).partition("\n")[0] for note in reply.notes if note.level is not Level.DETAIL]
            if len(notes) > _MOST_NOTES:
                notes[_MOST_NOTES - 1 :] = [f"And {len(notes) - _MOST_NOTES + 1} more. See: hermes-host audit {name}"]
        for note in notes:
            click.echo(whose + note)
        if reply.failure:
            failures.append(whose + reply.failure)
    return failures


def _existing(hosts: list[Host], changes: list[Data]) -> list[Host]:
    return [host for host in hosts if host.name not in summary.to_be_created(changes)]


def _ready(inventory: Sources, patterns: Sequence[str]) -> list[Host]:
    hosts = fleet.valid(inventory, "required", patterns)
    for warning in dict.fromkeys(problem for host in hosts for problem in host.problems):
        click.echo(f"warning: {warning}", err=True)
    return hosts


def _forget_host_keys(hosts: list[Host], changes: list[Data]) -> dict[str, list[str]]:
    """Forget the keys of the guests that are to be created, and return the options for the first login to each."""
    new = summary.to_be_created(changes)
    return {host.name: host_keys.forget(host, connection.ssh_target(host, {})) for host in hosts if host.name in new}


def _why_unreachable(host: Host, first_login: dict[str, list[str]], progress: Progress | None) -> str | None:
    """Wait for a container, and return why it cannot be converged. The other hosts still can."""
    if progress:
        progress.step(f"Wait for {host.name}")
    try:
        wait_for(host, options=first_login.get(host.name, ()))
        host_keys.refile(host, connection.ssh_target(host, connection.implied_now(host, cluster.leased_address)))
    except Failure as failure:
        return str(failure)
    return None


def wait_for(host: Host, seconds: float = _BOOT_SECONDS, options: Sequence[str] = ()) -> None:
    deadline = time.monotonic() + seconds
    while reason := _why_not_up(host, options):
        if time.monotonic() >= deadline or reason.startswith(("sudo:", "Host key verification")):
            raise Failure(f"{host.name} cannot be reached: {reason}\nMend that, and run `hermes-host up` again.")
        time.sleep(2)


def _why_not_up(host: Host, options: Sequence[str] = ()) -> str | None:
    """Return None once the host has booted and has a route. A new host key is accepted, and a changed one is not."""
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
