"""One host of the inventory: its variables read, checked and compiled."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from hermes_host.compile import desired_state
from hermes_host.declaration.lxc import Lxc
from hermes_host.declaration.model import PREFIX, SETTINGS, Declaration
from hermes_host.declaration.parse import parse
from hermes_host.declaration.problems import Code, Problem, closest, errors
from hermes_host.inventory.variables import Unresolved, Variables
from hermesctl.base import envfile, redact, tree, yamlfile
from hermesctl.base.errors import BadInput
from hermesctl.base.files import Data
from hermesctl.contract.desired import Desired

# What to do about the values of secrets: insist on them, check those within reach, or not look at them.
SecretsMode = Literal["required", "optional", "unread"]

TRIAL = "converge_is_a_trial"  # a variable that `try` sets
SSH_CONNECTIONS = (None, "ssh", "ansible.builtin.ssh", "smart")

_SECRETS = "hermes_secrets"


@dataclass
class Host:
    name: str
    variables: Variables = field(repr=False)
    declaration: Declaration | None = None
    compiled: Desired | None = None
    secrets: dict[str, str] = field(default_factory=dict, repr=False)
    problems: list[Problem] = field(default_factory=list)

    @property
    def lxc(self) -> Lxc | None:
        return self.declaration.lxc if self.declaration else None

    @property
    def desired(self) -> Desired:
        """Of a valid host."""
        assert self.compiled is not None
        if self.is_trial:  # a throw-away container is reached with a key of its own
            return replace(self.compiled, access=replace(self.compiled.access, inbound=None))
        return self.compiled

    @property
    def is_trial(self) -> bool:
        return TRIAL in self.variables.names()

    @property
    def is_by_ssh(self) -> bool:
        return not self.is_trial and self.variables.value(("ansible_connection",)) in SSH_CONNECTIONS

    @property
    def inventory(self) -> Path:
        return Path(self.variables.value(("inventory_file",)))


def load(name: str, variables: Variables, secrets: SecretsMode) -> Host:
    host = Host(name, variables)
    settings = _read_settings(host, variables)
    secrets_known = _read_secrets(host, variables, settings, secrets)
    unreadable = {problem.key[0] for problem in host.problems if len(problem.key) == 1}

    host.declaration, problems = parse(settings)
    host.problems += [problem for problem in problems if problem.key[0] not in unreadable]
    if host.declaration is not None:
        host.compiled, across_fields = desired_state(host.declaration)
        # With the secrets misspelt or unreadable, each of them would be reported as missing too.
        if not secrets_known or any(closest(problem.key[0], [_SECRETS], 0.85) for problem in problems):
            across_fields = [problem for problem in across_fields if problem.code is not Code.MISSING_SECRET]
        host.problems += across_fields
        if host.declaration.ssh.inbound is False and host.is_by_ssh:
            advice = "is off, but this host is reached by SSH. Set ansible_connection: hermes_host.agent.pct first."
            host.problems.append(Problem(("hermes_ssh", "inbound"), advice))
    host.problems += _secrets_in_the_open(host, settings)
    host.problems = [
        replace(
            problem,
            place=variables.place(problem.key),
            message=redact.text(problem.message, host.secrets.values()),
        )
        for problem in host.problems
    ]
    return host


def check_files(variables: Variables) -> list[Problem]:
    """Ansible lets the last of two equal keys win, unless the user's ansible.cfg says otherwise."""
    problems = []
    for path, text in variables.yaml_sources(_setting_names(variables)).items():
        try:
            yamlfile.check(text, path)
        except BadInput as error:
            problems += [Problem((), line) for line in str(error).splitlines()]
    return problems


def require_valid(problems: list[Problem]) -> None:
    if found := errors(problems):
        raise BadInput("\n".join(dict.fromkeys(map(str, found))))


def _setting_names(variables: Variables) -> list[str]:
    """Everything with our prefix, and whatever misses it by a slip of the finger."""
    return [
        name
        for name in variables.names()
        if name == "lxc" or name.startswith(PREFIX) or (name[:1] in "hH" and closest(name, SETTINGS, cutoff=0.9))
    ]


def _read_settings(host: Host, variables: Variables) -> Data:
    settings: Data = {}
    ignored = _ignored(variables)
    for name in _setting_names(variables):
        if name not in SETTINGS:
            if name not in ignored:
                settings[name] = None  # its value, which may be a secret, is not even looked at
        elif name != _SECRETS:
            try:
                settings[name] = variables.value((name,))
            except Unresolved as unresolved:
                host.problems.append(Problem((name,), unresolved.advice))
    env = settings.get("hermes_env")
    for name, value in env.items() if isinstance(env, dict) else ():
        if isinstance(value, bool):  # a variable is text, and this one is meant as it is written
            settings["hermes_env"][name] = variables.spelling(("hermes_env", name)) or value
    return settings


def _ignored(variables: Variables) -> list[Any]:
    try:
        listed = variables.value(("hermes_ignore_vars",))
    except Unresolved:
        return []
    return listed if isinstance(listed, list) else []


def _read_secrets(host: Host, variables: Variables, settings: Data, mode: SecretsMode) -> bool:
    """Add the names to the settings and the values to the host. False if not even the names can be had."""
    if _SECRETS not in variables.names():
        return True

    def out_of_reach(key: tuple[str, ...], advice: str) -> None:
        if mode == "required":
            host.problems.append(Problem(key, advice))
        elif mode == "optional":
            host.problems.append(Problem(key, f"was not checked: it {advice}", True))

    try:
        settings[_SECRETS] = names = variables.keys(_SECRETS)
    except Unresolved as unresolved:
        out_of_reach((_SECRETS,), unresolved.advice)
        return False
    for name in names if isinstance(names, dict) and mode != "unread" else ():
        key = (_SECRETS, name)
        try:
            value = variables.value(key)
        except Unresolved as unresolved:
            if unresolved.is_mistake:
                host.problems.append(Problem(key, unresolved.advice))
            else:
                out_of_reach(key, unresolved.advice)
            continue
        if value is None and variables.is_template(key):
            out_of_reach(key, "is empty. Fill in the variable that it refers to, with `ansible-vault edit`.")
        elif isinstance(value, str) and value.startswith("vault_") and value.isidentifier():
            host.problems.append(Problem(key, 'is the name of a variable. Write it as "{{ vault_NAME }}".'))
        elif reason := _why_unusable(str(name), value):
            host.problems.append(Problem(key, reason + "."))
        else:
            host.secrets[name] = value
    return True


def _why_unusable(name: str, value: Any) -> str | None:
    if value is None or (isinstance(value, str) and not value.strip()):
        return "is empty. Give it a value, or check the vault entry or lookup that it comes from"
    if not isinstance(value, str):
        return "does not read as text, so YAML may have changed it. Put it in quotes"
    return envfile.why_unfit(name, value)


def _secrets_in_the_open(host: Host, settings: Data) -> Iterator[Problem]:
    secrets = {name: value for name, value in host.secrets.items() if len(value) >= redact.SHORTEST_SECRET}
    for key, text in tree.strings({name: value for name, value in settings.items() if name != _SECRETS}):
        for name, secret in secrets.items():
            if secret in text and not any(problem.key == key for problem in errors(host.problems)):
                yield Problem(key, f"holds the value of the secret {name}. Write ${{{name}}} instead.")
