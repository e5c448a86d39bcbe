"""The whole inventory, as the workstation's commands see it."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from pathlib import Path

from hermes_host.declaration.problems import Key, Problem, suggest
from hermes_host.inventory import host, literal, reach
from hermes_host.inventory.host import Host, SecretsMode
from hermes_host.inventory.variables import read
from hermesctl.base.errors import BadInput
from hermesctl.contract.platforms import PLATFORMS


def check(
    path: Path, secrets: SecretsMode = "optional", only: Collection[str] | None = None
) -> tuple[dict[str, Host], list[Problem]]:
    """Every host, and all problems at once. With `only`, the other hosts' secrets need not be within reach."""
    try:
        variables = read(path)
    except BadInput as error:
        return {}, [Problem((), line) for line in str(error).splitlines()]
    of_the_others: SecretsMode = "optional" if secrets == "required" else secrets
    hosts = {
        name: host.load(name, found, secrets if only is None or name in only else of_the_others)
        for name, found in variables.items()
    }
    problems = [problem for each in hosts.values() for problem in each.problems]
    problems += [*literal.problems(path, hosts), *_shared(hosts)]
    return hosts, list(dict.fromkeys(problems))


def valid(path: Path, secrets: SecretsMode, patterns: Sequence[str] = ()) -> list[Host]:
    """The hosts that the patterns choose, or all. The whole inventory must be valid."""
    chosen = list(read(path, patterns)) if patterns else None
    hosts, problems = check(path, secrets, chosen)
    host.require_valid(problems)
    return [hosts[name] for name in chosen or hosts]


def one(path: Path, name: str | None, secrets: SecretsMode = "optional") -> Host:
    """A valid host. Without a name, the only one."""
    variables = read(path)
    if name is None and len(variables) > 1:
        raise BadInput(f"{path}: has several hosts. Choose one of {', '.join(variables)} with --host.")
    name = name or next(iter(variables))
    if name not in variables:
        raise BadInput(f"{path}: has no host {name}. {suggest(name, variables)}")
    chosen = host.load(name, variables[name], secrets)
    host.require_valid(chosen.problems)
    return chosen


def _shared(hosts: dict[str, Host]) -> Iterator[Problem]:
    first_user: dict[tuple[str, Hashable], str] = {}
    for name, each in hosts.items():
        for key, thing, value in _exclusive(each):
            if value and (other := first_user.setdefault((thing, value), name)) != name:
                message = f"{name} and {other} use the same {thing}. Give each its own."
                yield Problem(key, message, place=each.variables.place(key))


def _exclusive(each: Host) -> Iterator[tuple[Key, str, Hashable]]:
    """What no two hosts may share."""
    if each.declaration is None:
        return
    for platform in each.declaration.chat.platforms():  # two gateways on one bot take each other's messages
        token = PLATFORMS[platform].token
        yield ("hermes_secrets", token), "bot", each.secrets.get(token)
    if brain := each.declaration.brain:
        yield ("hermes_brain",), "repository and branch", (brain.repo, brain.branch)
    if each.lxc:
        yield ("lxc", "vmid"), "vmid", each.lxc.vmid
        yield ("lxc", "ip"), "address", each.lxc.address
        yield ("lxc", "mac"), "MAC address", each.lxc.mac
    else:
        yield ("ansible_host",), "machine", reach.identity(each)
