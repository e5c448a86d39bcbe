"""The whole inventory, as the workstation's commands see it."""

from collections.abc import Iterator
from pathlib import Path

from hermes_host import host, inventory
from hermes_host.host import Host, SecretsMode
from hermes_host.problems import Problem, suggest
from hermesctl.errors import BadInput


def check(path: Path, secrets: SecretsMode = "optional") -> tuple[dict[str, Host], list[Problem]]:
    """Every host, and all problems at once."""
    try:
        variables = inventory.read(path)
    except BadInput as error:
        return {}, [Problem((), line) for line in str(error).splitlines()]
    hosts = {name: host.load(name, found, secrets) for name, found in variables.items()}
    problems = [problem for each in hosts.values() for problem in each.problems]
    problems += _shared_bots(hosts, variables)
    return hosts, list(dict.fromkeys(problems))


def one(path: Path, name: str | None, secrets: SecretsMode = "optional") -> Host:
    """A valid host. Without a name, the only one."""
    variables = inventory.read(path)
    if name is None and len(variables) > 1:
        raise BadInput(f"{path}: has several hosts. Choose one of {', '.join(variables)} with --host.")
    name = name or next(iter(variables))
    if name not in variables:
        raise BadInput(f"{path}: has no host {name}. {suggest(name, variables)}")
    chosen = host.load(name, variables[name], secrets)
    host.require_valid(chosen.problems)
    return chosen


def _shared_bots(hosts: dict[str, Host], variables: dict[str, inventory.Variables]) -> Iterator[Problem]:
    """Two gateways on one bot take each other's messages."""
    first_user: dict[str, str] = {}
    for name, each in hosts.items():
        for platform in each.declaration.chat.platforms() if each.declaration else ():
            key = ("hermes_secrets", f"{platform.upper()}_BOT_TOKEN")
            token = each.secrets.get(key[1])
            if token and first_user.setdefault(token, name) != name:
                message = f"{name} and {first_user[token]} use the same bot. Make a bot for each."
                yield Problem(key, message, place=variables[name].place(key))
