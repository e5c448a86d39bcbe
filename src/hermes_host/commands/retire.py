"""`retire`. Each step looks at what is there, so after a failure the same command carries on."""

import json
import sys
from dataclasses import replace

import click

from hermes_host.commands import remote, revocations
from hermes_host.compile.backup import PASSWORD
from hermes_host.inventory import connection, fleet, host_keys, literal
from hermes_host.inventory.host import Host
from hermes_host.inventory.sources import Sources
from hermes_host.proxmox import cluster, planning
from hermes_host.proxmox.removal import Removal
from hermesctl.base import process, redact, typed
from hermesctl.base.errors import Failure
from hermesctl.contract import layout
from hermesctl.contract.retirement import Report

# The launcher goes first, as it could not run on half of its modules.
_DELETE_HERMESCTL = (
    f"rm -rf {layout.PROGRAM} {layout.LIBRARY} {layout.LIBRARY}-* /run/hermesctl-* {layout.CONVERGE_LOCK}"
)


def retire(inventory: Sources, name: str, *, is_confirmed: bool, backs_up: bool) -> None:
    host, guest = fleet.one(inventory, name, "unread"), None
    if host.declaration and (lxc := host.lxc):
        api, workspace = planning.prepared(inventory, literal.file_of([host]) or host.inventory, [host])
        guest = Removal(api, host, lxc, workspace)
        moved = lxc.model_copy(update={"node": guest.node or lxc.node})
        host = replace(host, declaration=host.declaration.model_copy(update={"lxc": moved}))

    report, has_answered = _save(host, guest, backs_up)
    _show(*report.saved)
    if report.is_stopped:
        left = f"The agent stays stopped. To start it: hermes-host start {name}"
    else:
        left = "The agent was not stopped." if has_answered else f"For the agent's state: hermes-host status {name}"
    if report.unsaved and backs_up:
        advice = f"Mend that. Or, to go on and accept the loss: hermes-host retire {name} --without-backup"
        lines = [f"{name} is not retired, as data may be lost.", *report.unsaved, left, advice]
        raise Failure("\n".join(map(redact.printable, "\n".join(lines).splitlines())))
    _show(*(f"Warning: {each}" for each in report.unsaved))

    token = guest.cluster.principal if guest else None
    _show("", "Revoke these credentials, unless something else uses them:")
    _show(*(f"  {line}" for line in revocations.lines(inventory, host, report, token)))
    if host.desired.backup:
        _show(f"Keep {PASSWORD}. Without it, nobody can read the backups.")
    if guest:
        what = f"Destroy container {guest.vmid} on {guest.node}, with its snapshots"
        what = what if guest.node else f"Container {guest.vmid} is gone. Remove what is left of it"
    else:
        what = f"Remove Hermes and all that hermes-host has set up from {name}, and leave {layout.HOME}"
    home = f"all in {layout.HOME}: the chat history, the logins, the files, and work in clones that is not pushed"
    lost = f"Unless an earlier one has it, you lose the action log{f', and {home}' if guest else ''}."
    _show("", *([] if backs_up else [f"No last backup was taken. {lost}"]))
    if not is_confirmed and not sys.stdin.isatty():
        raise Failure(f"Nothing was removed. Without a terminal, confirm with --yes.\n{left}")
    if not is_confirmed and not _agrees(f"{what}?"):
        raise Failure(f"Nothing was removed.\n{left}")

    staying = json.loads(_on(host, "finish", backs_up)) if has_answered else []
    if guest:
        staying += _destroy(host, guest)
    else:
        _shell(host, _DELETE_HERMESCTL)
        packages = f": {', '.join(report.packages)}" if report.packages else ""
        staying[:0] = [f"the user {layout.USER} and {layout.HOME}", f"Debian's packages and their services{packages}"]
    staying += [f"the backups in {backup.repository}"] if (backup := host.desired.backup) else []
    _show(f"{name} is retired. This stays:", *(f"  {each}" for each in staying))
    _show(f"Now take {name} out of the inventory, or `hermes-host up` will set it up again.")


def _save(host: Host, guest: Removal | None, backs_up: bool) -> tuple[Report, bool]:
    """Have the host stop the agent and save its data. Also return whether hermesctl has answered."""
    if guest and not guest.node:
        return Report(saved=[f"Container {guest.vmid} is gone, so nothing was backed up."]), False
    if not guest and not _shell(host, f"ls -d {layout.PROGRAM} {layout.STATE} 2>/dev/null || true"):
        return Report(saved=["This machine has no hermesctl, so no agent was stopped or backed up."]), False
    _show(f"Retiring {host.name}. The last backup may take a while." if backs_up else f"Retiring {host.name}.")
    try:
        report, has_answered = typed.load(Report, json.loads(_on(host, "save", backs_up)), "report"), True
    except Failure as failure:
        if not guest:
            raise Failure(
                f"{failure}\nNothing was removed. To see how the agent is: hermes-host status {host.name}"
            ) from None
        why = f"The host has not saved its data or named its own credentials: {failure}"
        report, has_answered = Report(unsaved=[why]), False
    if guest and (volumes := guest.mounts(are_binds=False)):
        report.unsaved.append(
            f"Proxmox deletes these volumes with the container, and any repository on them: {', '.join(volumes)}. "
            "To keep one, reassign it to another guest."
        )
    return report, has_answered


def _destroy(host: Host, guest: Removal) -> list[str]:
    """Return what stays."""
    guest.destroy()
    host_keys.forget(host, connection.ssh_target(host, {}))
    guest.forget()
    template = [f"the template {each}" for each in filter(None, [guest.template()])]
    binds = [f"the node's folder {each}" for each in guest.mounts(are_binds=True)]
    return ["any vzdump archives of the container", *template, *binds]


def _on(host: Host, step: str, backs_up: bool) -> str:
    options = {"--without-backup": not backs_up, "--container": host.lxc, "--by-ssh": host.is_by_ssh}
    return remote.on(host, ["run-retire", step, host.name, *filter(options.get, options)], captures=True, warns=False)


def _shell(host: Host, line: str) -> str:
    command = connection.ssh_command(host, cluster.leased_address, [line], connection.UNATTENDED)
    if (result := process.attempt(command, cwd=".")).returncode:
        why = host_keys.changed_key(result.stderr) or process.last_lines(result.stderr, 1)
        raise Failure(f"{host.name} is not retired, as it cannot be reached: {why}\nMend that, and run this again.")
    return result.stdout


def _agrees(question: str) -> bool:
    try:
        return click.confirm(question)
    except click.Abort:
        return False


def _show(*texts: str) -> None:
    for line in (line for text in texts for line in text.split("\n")):
        click.echo(redact.printable(line))
