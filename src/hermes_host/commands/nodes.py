"""The hosts of pve_nodes, over the owner's own connection: running our scripts there, and reading sudo's log."""

import inspect
import json
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from types import ModuleType

import click

from hermes_host.declaration.problems import suggest
from hermes_host.inventory import connection, host, host_keys, sources
from hermes_host.inventory.host import Host
from hermes_host.inventory.sources import Sources
from hermes_host.inventory.variables import Unresolved
from hermes_host.proxmox import cluster, grant, sudo_log
from hermesctl.base import process, redact
from hermesctl.base.errors import BadInput, Failure
from hermesctl.base.files import Data
from hermesctl.contract import layout
from hermesctl.contract.actions import Action, cut

_LONGEST = 2000
_OPTIONS = (*connection.UNATTENDED, "-T", "-oConnectTimeout=10", "-oServerAliveInterval=15")


@dataclass(frozen=True)
class Node:
    name: str
    ssh: list[str]  # the last word is a line for the node's shell, which ends in Python's -c
    secrets: set[str] = field(repr=False)
    account: str = ""  # whose log to read. The default is every agent's
    is_revoked: bool = False
    problem: str = ""  # why the node cannot be asked

    def run(self, script: ModuleType, *words: str) -> Iterator[str]:
        """Run a script of ours as root, and yield its lines. Its input stays open for as long as we live."""
        if self.problem:
            raise Failure(f"node:{self.name}: {self.problem}")
        command = [*self.ssh[:-1], f"{self.ssh[-1]} {shlex.join([inspect.getsource(script), *words])}"]
        pipe, last = subprocess.PIPE, list[str]()
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, text=True, errors="replace") as child,
        ):
            assert child.stdout
            try:
                for line in child.stdout:
                    if line.startswith(("{", "null")):
                        yield line
                    else:
                        last = [*last[-4:], line.rstrip()]
            except BaseException:
                child.kill()
                raise
            status = child.wait()
            errors.seek(0)
            said = errors.read().decode(errors="replace")
        if status and not (self.is_revoked and status == sudo_log.NO_GRANT):
            known = _STATUSES.get(status) if script is sudo_log else None
            why = known or host_keys.changed_key(said) or "\n".join(last) or process.last_lines(said.strip(), 3)
            raise Failure(f"node:{self.name}: " + "\n".join(map(redact.printable, why.splitlines())))

    def commands(self, since: float, *, follow: bool = False) -> Iterator[Data]:
        """Yield what sudo has logged, with secrets unmasked."""
        return map(json.loads, self.run(sudo_log, "follow" if follow else "once", str(since), self.account))

    def read(self, since: float, *, follow: bool = False) -> Iterator[Action]:
        """Yield the account's commands, oldest first."""
        return map(self.action, self.commands(since, follow=follow))

    def action(self, command: Data) -> Action:
        # Each word is masked before quoting changes it, and then the line, where a flag gives its value away.
        line = shlex.join(redact.for_logs(word, self.secrets) for word in command["words"])
        line = redact.text(line, redact.within({"hooks": line}))
        line = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
        return Action(
            time=datetime.fromtimestamp(command["time"], UTC).astimezone().isoformat(timespec="milliseconds"),
            source=f"node:{self.name}",
            user=command["account"],
            tool="sudo",
            arguments={"command": cut(line, _LONGEST)},
            status=command["status"],
            exit_code=command["code"],
        )


_RUN_THE_GRANT = "Run: ansible-playbook hermes_host.agent.pve_grant"
_STATUSES = {
    sudo_log.NO_LOG: f"sudo keeps no log of the agent there, as the grant is older than the log.\n{_RUN_THE_GRANT}",
    sudo_log.NO_GRANT: f"has neither a sudo rule for the agent nor a log.\n{_RUN_THE_GRANT}",
    sudo_log.DAMAGED: f"some records in {sudo_log.LOGS} are damaged, so commands may be missing.",
}


def every(inventory: Sources, name: str) -> list[Node]:
    """Return each host of pve_nodes. `name` must be an agent's."""
    agents, machines = _load(inventory, name)
    return [_node(machine, agents) for machine in machines]


def logs(inventory: Sources, name: str) -> list[Node]:
    """Return the nodes on which this agent has an account, each for that account's log."""
    agents, machines = _load(inventory, name)
    found, of_another_key, key = [], [], None
    for machine in machines:
        try:
            if (written := machine.variables.value(("pve_grant",))) is None:
                continue
            granted = grant.parsed(written)
            owner = granted.owner(
                [grant.Agent.of(each.name, each.variables.value_if_known) for each in agents.values()]
            )
        except (BadInput, Unresolved) as error:
            why = f"pve_grant: {error.advice}" if isinstance(error, Unresolved) else str(error)
            found.append(Node(machine.name, [], set(), problem=why))
            continue
        if owner is None and key is None:
            key = _key_of(agents[name])
        if owner is None and not key:
            why = f"its account {granted.user} may be another agent's, and {name} cannot be asked for its key."
            found.append(Node(machine.name, [], set(), problem=f"{why}\nSet pve_grant.host to the agent's name."))
        elif owner.name == name if owner else key == granted.key.split()[:2]:
            found.append(replace(_node(machine, agents), account=granted.user, is_revoked=granted.revoked))
        elif owner is None:
            of_another_key.append(machine.name)
    if of_another_key and not found:  # the agent can change its own key, and must not hide its commands that way
        advice = f"If the grant is {name}'s all the same, set pve_grant.host: {name}"
        click.echo(f"warning: {', '.join(of_another_key)}: left out, as the grant has another key.\n{advice}", err=True)
    return found


def _load(inventory: Sources, name: str) -> tuple[dict[str, Host], list[Host]]:
    survey = sources.survey(inventory, with_problems=False)
    if name not in survey.variables:
        raise BadInput(f"{sources.shown(inventory)}: has no host {name}. {suggest(name, survey.variables)}")
    machines = [Host(each, found) for each, found in sources.nodes(inventory).items()]
    agents = {each: host.load(each, found, "optional") for each, found in survey.variables.items() if machines}
    if any(each.declaration and set(each.declaration.secrets) - set(each.secrets) for each in agents.values()):
        click.echo("warning: Some secrets cannot be read here, so a node's commands may show them.", err=True)
    return agents, machines


def _node(machine: Host, agents: dict[str, Host]) -> Node:
    secrets, python = {value for each in agents.values() for value in each.secrets.values()}, "/usr/bin/python3 -I -c"
    try:
        if machine.variables.value_if_known(("ansible_connection",)) in ("local", "ansible.builtin.local"):
            return Node(machine.name, ["/bin/sh", "-c", python], secrets)
        return Node(machine.name, _ssh(machine, python.split()), secrets)
    except Failure as failure:
        return Node(machine.name, [], secrets, problem=str(failure))


def _ssh(machine: Host, words: Sequence[str]) -> list[str]:
    return connection.ssh_command(machine, cluster.leased_address, words, _OPTIONS)


def _key_of(agent: Host) -> list[str]:
    """Return the type and the key of an agent, or nothing if its host cannot be asked."""
    path = f"{layout.HOME}/.ssh/id_ed25519.pub"
    read = ["runuser", "-u", layout.USER, "--", "timeout", "5", "head", "-c", "4096", path]
    try:
        return process.attempt(_ssh(agent, read), cwd=".").stdout.split()[:2]
    except Failure:
        return []
