"""From the inventory to a saved plan: check the cluster, mend the state, and ask OpenTofu."""

from pathlib import Path
from typing import NamedTuple

import click

from hermes_host.declaration.problems import Problem, errors
from hermes_host.inventory import literal, sources
from hermes_host.inventory.host import Host
from hermes_host.inventory.sources import Sources
from hermes_host.inventory.variables import short
from hermes_host.proxmox import cluster, grant, preflight, summary, tofu
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data


class Plan(NamedTuple):
    workspace: tofu.Workspace | None  # if it has a saved plan that does anything
    changes: list[Data]
    variables: Data  # for the converge that follows


def make(inventory: Sources, hosts: list[Host], *, is_part: bool, may_repair: bool = False) -> Plan:
    """Return the plan for these hosts. With `is_part`, the inventory has further hosts, which are left alone."""
    # With the last lxc block gone, its container must not be forgotten without a word.
    planned_before = (each for each in hosts[0].variables.read_from if tofu.Workspace(each, None).folder.exists())
    if not (file := literal.file_of(hosts) or (None if is_part else next(planned_before, None))):
        return Plan(None, [], {})
    connection, workspace = prepared(inventory, file, hosts)
    state, names = workspace.state(), [host.name for host in hosts]
    problems, repairs = preflight.check(connection, hosts, workspace, state)
    workspace.set_variables(repairs.without_template, repairs.added)
    _report(problems)

    steps = repairs.steps
    for address in (tofu.Addresses(name).container for name in names):
        if state.get(address, {}).get("tainted"):  # a call after its creation failed. OpenTofu would now replace it
            steps[f"The creation of {address} was cut short."] = ("untaint", address)
    if steps and not may_repair:
        lines = [f"    {workspace.shown(*step)}" for step in steps.values()]
        raise Failure("\n".join([*steps, "`hermes-host up` carries on from there. Or run:", *lines]))
    for step in steps.values():
        workspace.run(*step)
    planned = workspace.plan(names if is_part else (), repairs.to_replace)
    does_anything = any(each["change"]["actions"] not in (["no-op"], ["read"]) for each in planned)
    changes = summary.of(planned)
    rewired = [host for host in hosts if host.name in summary.rewired(changes)]
    _report(preflight.judged(connection, [(host, repairs.if_rewired.get(host.name, ())) for host in rewired]))
    _report(grant.warnings_of_new_addresses(hosts, changes))
    return Plan(workspace if does_anything else None, changes, _former_keys(hosts, state))


def prepared(inventory: Sources, file: Path, hosts: list[Host]) -> tuple[cluster.Cluster, tofu.Workspace]:
    """Return the cluster, and OpenTofu's workspace for the file that has the lxc blocks."""
    is_in_a_source_folder = str(file) not in sources.for_ansible(inventory) or file.parent in sources.configured()
    as_named = next((each for each in sources.in_use(inventory) if each.resolve() == file), Path(short(str(file))))
    workspace = tofu.Workspace(as_named, cluster.ca_file(hosts), is_in_a_source_folder=is_in_a_source_folder)
    connection = cluster.connect(hosts)
    connection.get("version")  # a wrong token shows before the provider is downloaded
    workspace.prepare()
    return connection, workspace


def _report(problems: list[Problem]) -> None:
    if errors(problems):
        raise Failure("\n".join(f"{'warning: ' if each.is_warning else ''}{each}" for each in problems))
    for warning in problems:
        click.echo(f"warning: {warning}", err=True)


def _former_keys(hosts: list[Host], state: dict[str, Data]) -> Data:
    """Return the keys that containers were created with and that are no longer declared, as the role access takes them.

    Proxmox has put them there, so the host may have no record of them. An imported container's state has none.
    """
    containers, former = tofu.containers(state), {}
    for host in hosts:
        if host.lxc and host.name in containers:
            accounts = [each for block in containers[host.name]["initialization"] for each in block["user_account"]]
            keys = [key for each in accounts for key in each["keys"] or () if key not in host.lxc.ssh_keys]
            former[host.name] = [" ".join(key.split()[:2]) for key in keys]
    return {"former_root_keys_by_host": former}
