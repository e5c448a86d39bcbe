"""The whole inventory, as the workstation's commands see it."""

from collections.abc import Hashable, Iterator, Sequence

from hermes_host.declaration.problems import Key, Problem, suggest
from hermes_host.inventory import connection, host, literal, sources
from hermes_host.inventory.host import Host, SecretsMode
from hermes_host.inventory.sources import Sources, Survey
from hermesctl.base.errors import BadInput
from hermesctl.base.files import Data
from hermesctl.contract.platforms import PLATFORMS

# As `init` writes them.
_PLACEHOLDERS: dict[Key, object] = {("ansible_host",): "192.0.2.10", ("hermes_chat", "telegram", "owners"): ["1"]}


def check(inventory: Sources, secrets: SecretsMode = "optional") -> tuple[dict[str, Host], list[Problem]]:
    """Return every host, and all problems at once."""
    try:
        survey = _read(inventory, secrets)
    except BadInput as error:
        return {}, [Problem((), line) for line in str(error).splitlines()]
    return _load(survey, secrets)


def _load(survey: Survey, secrets: SecretsMode) -> tuple[dict[str, Host], list[Problem]]:
    # The secrets of a host that is not chosen need not be within reach.
    of_the_others: SecretsMode = "optional" if secrets == "required" else secrets
    hosts = {
        name: host.load(name, found, secrets if name in survey.chosen else of_the_others)
        for name, found in survey.variables.items()
    }
    for each in hosts.values():
        each.problems += [*host.check_files(each.variables), *_placeholders(each)]
    problems = [*survey.problems, *(problem for each in hosts.values() for problem in each.problems)]
    problems += [*literal.problems(hosts), *_shared(hosts)]
    return hosts, list(dict.fromkeys(problems))


def valid(inventory: Sources, secrets: SecretsMode, patterns: Sequence[str] = ()) -> list[Host]:
    """Return the hosts that the patterns choose, or all. The whole inventory must be valid."""
    survey = _read(inventory, secrets, patterns)
    hosts, problems = _load(survey, secrets)
    host.require_valid(problems)
    return [hosts[name] for name in survey.chosen]


def one(inventory: Sources, name: str | None, secrets: SecretsMode = "optional", extra: Data | None = None) -> Host:
    """Return a valid host or, without a name, the only one. `extra` wins over its variables."""
    (variables, _, misplaced), where = _read(inventory, secrets, extra=extra), sources.shown(inventory)
    if name is None and len(variables) > 1:
        raise BadInput(f"{where}: has several hosts.\nChoose one of {', '.join(variables)} with --host.")
    name = next(iter(variables)) if name is None else name  # an empty one is a script's unset variable
    if name not in variables:
        raise BadInput(f"{where}: has no host {name or 'without a name'}. {suggest(name, variables)}")
    chosen = host.load(name, variables[name], secrets)
    host.require_valid([*misplaced, *chosen.problems, *host.check_files(chosen.variables)])
    return chosen


def _read(inventory: Sources, secrets: SecretsMode, patterns: Sequence[str] = (), extra: Data | None = None) -> Survey:
    # A command that reads no secrets applies no settings, so a misplaced one does not keep anyone from a host.
    return sources.survey(inventory, patterns, with_problems=secrets != "unread", extra=extra)


def _placeholders(each: Host) -> Iterator[Problem]:
    for key, example in _PLACEHOLDERS.items():
        if each.variables.value_if_known(key) == example:
            message = "is still the example that `init` wrote. Put in your own."
            yield Problem(key, message, is_warning=True, place=each.variables.place(key))


def _shared(hosts: dict[str, Host]) -> Iterator[Problem]:
    first_user: dict[tuple[str, Hashable], str] = {}
    for name, each in hosts.items():
        for key, thing, value in _exclusive(each):
            if value and (other := first_user.setdefault((thing, value), name)) != name:
                message = f"{name} and {other} use the same {thing}. Give each its own."
                yield Problem(key, message, place=each.variables.place(key))


def _exclusive(each: Host) -> Iterator[tuple[Key, str, Hashable]]:
    """Yield what no two hosts may share."""
    if each.declaration is None:
        return
    for platform, declared in each.declaration.chat.platforms().items():  # two gateways would take turns on one bot
        yield ("hermes_chat", platform, "account"), "bot", getattr(declared, "account", None)
        token = PLATFORMS[platform].token
        yield ("hermes_secrets", token), "bot", each.secrets.get(token)
    if brain := each.declaration.brain:
        yield ("hermes_brain",), "repository and branch", (brain.repo, brain.branch)
    if backup := each.declaration.backup:
        yield ("hermes_backup",), "repository and name", (backup.repository, backup.name or each.name)
    if each.lxc:
        yield ("lxc", "vmid"), "vmid", each.lxc.vmid
        yield ("lxc", "ip"), "address", each.lxc.address
        yield ("lxc", "mac"), "MAC address", each.lxc.mac
    else:
        yield ("ansible_host",), "machine", connection.identity(each)
