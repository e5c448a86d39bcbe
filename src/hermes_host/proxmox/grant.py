"""The variable pve_grant of a node, and the sudoers rule that it stands for."""

import inspect
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from ipaddress import IPv6Network, ip_interface, ip_network
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, Field, ValidationError

from hermes_host.declaration.lxc import SSH_KEY
from hermes_host.declaration.parse import explain
from hermes_host.declaration.problems import Key, Problem, suggest
from hermes_host.declaration.types import OneOrMore, OnOrOff, Section, matching, setting
from hermes_host.inventory.host import Host
from hermes_host.proxmox import guest_snapshots, sudo_log
from hermesctl.base.errors import BadInput
from hermesctl.base.files import Data

_HOMES = "/var/lib/hermes-grant"
_HEADER = "# Written by hermes-host's pve_grant.\n"
_ApiPath = Annotated[str, matching(r"(/[A-Za-z0-9_][A-Za-z0-9_.-]*)+", "must be one API path, without wildcards.")]
_Guests = Annotated[list[Annotated[int, Field(ge=100)]], OneOrMore]
_AGAIN = "and run: ansible-playbook hermes_host.agent.pve_grant"
# By time, and by size at most once a day, so that a flood of commands cannot push out what came just before.
_ROTATION = ("weekly", "maxsize 10M", "rotate 13", "compress", "delaycompress", "missingok", "create 600 root root")


def _as_sshd_reads_it(written: str) -> str:
    with suppress(ValueError):
        network = ip_network(written)
        is_mapped = isinstance(network, IPv6Network) and network.network_address.ipv4_mapped  # sshd sees those as IPv4
        if "%" not in written and not is_mapped:
            return str(network.network_address if network.num_addresses == 1 else network)
    raise ValueError("must be an IP address, or a network such as 192.0.2.0/24, whose last bits are zero.")


class Agent(NamedTuple):
    """What a grant needs to know of a host in hermes_hosts."""

    name: str
    vmid: int = 0  # if the inventory has one
    address: str | None = None  # if it is fixed
    by_ipv6: tuple[str, ...] = ()  # the names and addresses of the machines that it reaches over IPv6

    @classmethod
    def of(cls, name: str, value: Callable[[Key], Any]) -> Self:
        vmid, address = str(value(("lxc", "vmid")) or value(("proxmox_vmid",))), None
        with suppress(ValueError):
            address = str(ip_interface(str(value(("lxc", "ip")))).ip)
        aliases = known if isinstance(known := value(("hermes_ssh", "hosts")), dict) else {}
        hosts = {each: str(value(("hermes_ssh", "hosts", each, "host"))) for each in aliases}
        by_ipv6 = tuple(word for entry in hosts.items() if ":" in entry[1] for word in entry)
        return cls(name, int(vmid) if vmid.isdecimal() else 0, address, by_ipv6)


class Snapshots(Section):
    """The snapshots that a node takes before the agent enters a guest, for `hermes-host undo`."""

    minutes: Annotated[int, Field(ge=1, le=525_600)] = setting(60, example=15)
    """For how long one snapshot covers the agent's commands."""
    keep: Annotated[int, Field(ge=1, le=1000)] = setting(3, example=10)
    """How many each guest keeps."""
    days: Annotated[int, Field(ge=1, le=3650)] = setting(7, example=30)
    """An older one is deleted, even if it is the last."""
    except_: _Guests = setting([], example=[208], alias="except")
    """Guests that the agent enters without a snapshot, such as those with a bind mount."""


class Grant(Section):
    """What the agent may do on a node."""

    key: Annotated[str, matching(SSH_KEY, "must be the agent's public key, on one line.")] = setting(
        example="ssh-ed25519 AAAA hermes"
    )
    """The agent's public key."""
    user: Annotated[str, matching(r"[a-z][a-z0-9_-]{0,31}", "must be a user name in lower case.")] = setting(
        "hermes", example="agent"
    )
    """The account to make. It must not exist for any other purpose."""
    host: str | None = setting(None, example="hermes")
    """The agent's name in `hermes_hosts`. Set it if the inventory has several agents."""
    from_: Annotated[list[Annotated[str, AfterValidator(_as_sshd_reads_it)]], Field(min_length=1), OneOrMore] | None = (
        setting(None, example=["192.0.2.9"], alias="from")
    )
    """The addresses and networks from which the key works. The default is the agent's `lxc.ip`, if that is fixed."""
    guests: _Guests = setting([], example=[208])
    """Ids for `pct status` and `pct exec`. The agent is root in each of them, so a privileged guest and the agent's own
    container are refused."""
    snapshots: Annotated[Snapshots | None, OnOrOff] = Snapshots()
    """`false` turns them off."""
    api_paths: list[_ApiPath] = setting(
        ["/version", "/nodes", "/cluster/status", "/cluster/resources"], example=["/version"]
    )
    """Paths for `pvesh get`."""
    pull_and_push_as_root_on_the_cluster: bool = False
    """Also allow `pct pull` and `pct push`, which read and write any file of the node."""
    revoked: bool = False
    """Remove the account and its rule."""

    def owner(self, agents: Sequence[Agent]) -> Agent | None:
        """Return the agent whose key this is, if the inventory tells."""
        by_name = {each.name: each for each in agents}
        if self.host and self.host not in by_name:
            raise BadInput(f"pve_grant: host: is not in hermes_hosts. {suggest(self.host, by_name)}")
        at_the_address = [each for each in agents if each.address in (self.from_ or ())]
        candidates = [by_name[self.host]] if self.host else at_the_address or agents
        return candidates[0] if len(candidates) == 1 else None


def parsed(written: Any) -> Grant:
    try:
        grant = Grant.model_validate(written)
    except ValidationError as error:
        raise BadInput("\n".join(f"pve_grant: {problem}" for problem in explain(error, Grant, written))) from None
    if grant.snapshots and (strangers := [each for each in grant.snapshots.except_ if each not in grant.guests]):
        raise BadInput(f"pve_grant: snapshots.except: {strangers[0]} is not in guests.\nTake it off the list.")
    return grant


def compiled(
    written: Any, agents: Sequence[Agent] = (), passwd: str = "", keys: str = "", node: Sequence[str] = ()
) -> Data:
    """Return what the role writes on a node, and the accounts that it removes.

    `passwd` has the node's accounts, and `keys` the lines of each grant's authorized_keys, after the file's name.
    `node` is its name and its address.
    """
    granted = re.findall(rf"(?m)^([^:\n]+):.*:{_HOMES}/\1:", passwd)
    if written is None and not granted:
        raise BadInput("pve_grant: is not set, and this node has no grant.\nSet it, or take the node out of pve_nodes.")
    script = {"snapshots_script": inspect.getsource(guest_snapshots)}
    if written is None:
        return script | {"is_granted": False, "to_revoke": list(map(_account, granted))}
    grant = parsed(written)
    account = _account(grant.user)
    # An account with another key is another agent's, which another inventory may have granted.
    with_this_key = re.findall(rf"(?m)^{_HOMES}/([^/]+)/\S+ \S+ {re.escape(grant.key.split()[1])}(?!\S)", keys)
    renamed = [_account(user) for user in granted if user in with_this_key and user != grant.user]
    # A wildcard spans words, so each one follows an id and a space.
    verbs = ["status {}", "exec {} -- *"]
    if grant.pull_and_push_as_root_on_the_cluster:
        verbs += ["pull {} *", "push {} *"]
    commands = [
        "/usr/sbin/pct list",
        *(f"/usr/sbin/pct {verb.format(guest)}" for guest in grant.guests for verb in verbs),
        *(f"/usr/bin/pvesh get {path}{form}" for path in grant.api_paths for form in ("", " --output-format json")),
    ]
    rules = "".join(f"{grant.user} ALL=(root) NOPASSWD: {command}\n" for command in commands)
    home, service = account["home"], account["pam_file"].rpartition("/")[2]
    guests = list(map(str, grant.guests))
    # sudo asks PAM about the account at each call, also where it asks for no password.
    defaults = f"Defaults:{grant.user} pam_acct_mgmt, pam_service={service}, pam_login_service={service}\n"
    # Without !authenticate, sudo asks for a password before it refuses a command, and logs only the lack of one.
    logging = "log_format=json, log_allowed, log_denied, log_exit_status, !ignore_logfile_errors, !authenticate"
    defaults += f"Defaults:{grant.user} logfile={account['log_file']}, {logging}\n"
    checks, covered, pruning = [[f"{home}/check_guests.py", *guests]], [], ""
    if (taken := grant.snapshots) and (covered := [str(each) for each in grant.guests if each not in taken.except_]):
        program, limits = f"{home}/guest_snapshots.py", f"{taken.keep} {taken.days} {' '.join(covered)}"
        checks.append([program, "before", grant.user, str(taken.minutes), limits])
        pruning = f"#!/bin/sh\n{_HEADER}exec {program} prune {grant.user} {limits}\n"
    pam = "".join(f"account requisite pam_exec.so seteuid stdout quiet {' '.join(check)}\n" for check in checks)
    addresses, note = ([], "") if grant.revoked else _addresses(grant, agents, node)
    restriction = f',from="{",".join(addresses)}"' if addresses else ""
    return {
        **account,
        **script,
        "is_granted": not grant.revoked,
        "to_revoke": [*renamed, *([account] if grant.revoked else [])],
        "authorized_keys": f"restrict,pty{restriction} {grant.key}\n",
        "note_on_the_key": note,
        "sudoers": _HEADER + defaults + rules,
        "pam": f"{_HEADER}{pam}@include sudo\n",
        "logrotate": f"{_HEADER}{account['log_file']} {{\n" + "".join(f"    {each}\n" for each in _ROTATION) + "}\n",
        "cron": pruning,
        "to_check": [*guests, "--key", grant.key, "--agents", *map(str, sorted({each.vmid for each in agents}))],
        "to_snapshot": covered,
    }


def _addresses(grant: Grant, agents: Sequence[Agent], node: Sequence[str]) -> tuple[list[str], str]:
    """Return the addresses from which the key is to work, or none for any, and what the owner is told of that."""
    owner = grant.owner(agents)
    possible = [owner] if owner else agents
    addresses = grant.from_ or [each.address for each in possible if each.address]
    if grant.from_:
        why = "pve_grant.from allows that" if any(each.endswith("/0") for each in addresses) else ""
    elif not possible or len(addresses) < len(possible):
        why = "the agent has no fixed lxc.ip" if len(possible) < 2 else "not every agent has a fixed lxc.ip"
    else:
        why = "the agent reaches this node over IPv6" if any({*each.by_ipv6} & {*node} for each in possible) else ""
    if why:
        advice = f"To restrict it, give the agent's address in pve_grant.from, {_AGAIN}"
        return grant.from_ or [], f"The key is not restricted: it works from any address, as {why}. {advice}"
    note = f"The key works only from {', '.join(addresses)}."
    if not (owner or grant.from_):
        note += " Those are the addresses of all agents. To leave only its own, name the agent in pve_grant.host."
    return addresses, f"{note} If the agent's address changes, or the node sees another, set pve_grant.from, {_AGAIN}"


def warnings_of_new_addresses(hosts: Sequence[Host], changes: list[Data]) -> list[Problem]:
    """Return a warning for each agent that a plan moves away from the address to which a node may have tied its key."""
    address = "initialization.ip_config.ipv4.address"
    moved = {each["host"] for each in changes if any(detail.startswith(address) for detail in each["details"])}
    advice = f"changes, so the nodes may refuse the agent's key.\nCheck pve_grant.from, {_AGAIN}"
    return [
        Problem(("lxc", "ip"), advice, is_warning=True, place=host.variables.place(("lxc", "ip")))
        for host in hosts
        if host.name in moved and host.variables.value_if_known(("groups", "pve_nodes"))
    ]


def _account(user: str) -> Data:
    return {
        "user": user,
        "home": f"{_HOMES}/{user}",
        "sudoers_file": f"/etc/sudoers.d/hermes-grant-{user}",
        "pam_file": f"/etc/pam.d/hermes-grant-{user}",
        "logrotate_file": f"/etc/logrotate.d/hermes-grant-{user}",
        "cron_file": f"/etc/cron.daily/hermes-grant-{user}",
        "log_file": f"{sudo_log.LOGS}/{user}.log",
    }
