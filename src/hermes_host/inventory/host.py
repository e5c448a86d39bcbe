"""One host of the inventory: its variables read, checked and compiled."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from hermes_host.compile import alerts, broker, desired_state, endpoints, home_files
from hermes_host.declaration.local_files import LocalFiles
from hermes_host.declaration.lxc import Lxc
from hermes_host.declaration.model import PREFIX, SETTINGS, Declaration
from hermes_host.declaration.problems import Kind, Problem, closest, errors
from hermes_host.inventory import as_typed, blanks, comments, leaks, misplaced, syntax
from hermes_host.inventory.variables import Unresolved, Variables
from hermesctl.base import envfile, references, tree
from hermesctl.base.errors import BadInput
from hermesctl.base.files import Data
from hermesctl.contract.desired import FILE_VARIABLES, Desired

# What to do about the values of secrets: insist on them, check those within reach, or not look at them.
SecretsMode = Literal["required", "optional", "unread"]

TRIAL = "converge_is_a_trial"  # a variable that `try` sets
SSH_CONNECTIONS = (None, "ssh", "ansible.builtin.ssh", "smart")

_SECRETS = "hermes_secrets"
# This list never changes. An inventory may have had a variable of its own by the name of any later setting.
_OF_THE_FIRST_RELEASE = (
    *("lxc", "proxmox_ca", "version", "commit", "source", "posture", "toolsets", "models", "broken_models", "chat"),
    *("mcp_servers", "tools", "brain", "repos", "skills", "cron", "opencode", "ssh", "plugins", "swamp", "sandbox"),
    *("code_on_host", "budget", "egress", "audit", "config", "env", "secrets", "ignore_vars"),
)


@dataclass
class Host:
    name: str
    variables: Variables = field(repr=False)
    declaration: Declaration | None = None
    compiled: Desired | None = None
    secrets: dict[str, str] = field(default_factory=dict, repr=False)
    files: dict[str, str] = field(default_factory=dict, repr=False)  # the secret that carries hermes_files
    problems: list[Problem] = field(default_factory=list)
    settings: Data = field(default_factory=dict, repr=False)  # what the declaration was made from
    local: LocalFiles = field(default_factory=LocalFiles, repr=False)

    @property
    def lxc(self) -> Lxc | None:
        return self.declaration.lxc if self.declaration else None

    @property
    def desired(self) -> Desired:
        """Return the desired state. The host must be valid."""
        assert self.compiled is not None
        if self.is_trial:  # a throw-away container is reached with a key of its own, and must not speak for the host
            gateway = replace(self.compiled.gateway, watch=replace(self.compiled.gateway.watch, urls=[]))
            access = replace(self.compiled.access, inbound=None)
            return replace(self.compiled, access=access, gateway=gateway, backup=None)
        if backup := self.compiled.backup:
            address = references.PATTERN.sub(lambda reference: self.secrets.get(reference[1], ""), backup.repository)
            backend = found[1] if (found := re.match(r"([a-z0-9]+):", address)) else "local"
            named = replace(backup, host=self.name, name=backup.name or self.name)
            return replace(self.compiled, backup=named, backup_backend=backend)
        return self.compiled

    @property
    def secrets_to_send(self) -> dict[str, str]:
        return broker.with_placeholders(self.desired.broker, self.secrets) | self.files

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
    host.settings = settings = _read_settings(host, variables)
    cut_or_blank = [*blanks.problems(variables, settings), *comments.problems(variables, settings)]
    numbers, doubts = as_typed.restore(variables, settings)
    doubts += {problem.key: problem for problem in cut_or_blank}.values()
    secrets_known = _read_secrets(host, variables, settings, secrets)
    unreadable = {problem.key[0] for problem in host.problems if len(problem.key) == 1}

    host.declaration, problems = as_typed.parsed(settings, numbers)
    host.problems += [problem for problem in (*problems, *doubts) if problem.key[0] not in unreadable]
    if host.declaration is not None:
        folder = Path(variables.value_if_known(("inventory_file",)) or "").parent
        host.local = LocalFiles(folder, variables.decrypted, host.secrets, needs_the_vault=secrets == "required")
        host.compiled, across_fields = desired_state(host.declaration, host.local)
        if not errors(across_fields):
            given = broker.with_placeholders(host.compiled.broker, host.secrets)
            host.files = home_files.contents(host.declaration, host.local, given, variables.is_in_the_clear)
            host.problems += broker.unfit_keys(host.compiled, host.secrets)
        # With the secrets misspelt or unreadable, each of them would be reported as missing too.
        if not secrets_known or any(closest(problem.key[0], [_SECRETS], 0.85) for problem in problems):
            across_fields = [problem for problem in across_fields if problem.kind is not Kind.MISSING_SECRET]
        # A setting with an error has been left out, so what is said of its absence would mislead.
        left_out = {problem.key[0] for problem in errors(problems)}
        host.problems += [each for each in across_fields if each.for_lack_of not in left_out]
        if host.declaration.ssh.inbound is False and host.is_by_ssh:
            advice = "is off, but this host is reached by SSH. Set ansible_connection: hermes_host.agent.pct first."
            host.problems.append(Problem(("hermes_ssh", "inbound"), advice))
    host.problems += leaks.beside_the_secrets(variables, tree.section(settings, _SECRETS))
    host.problems += leaks.unencrypted(variables, host.secrets)
    others = {name: value for name, value in settings.items() if name != _SECRETS}
    # A file's content may come from the vault, as it is stored like a secret.
    host.problems += [
        each
        for each in leaks.in_the_open(others, host.secrets, host.problems)
        if each.key[::2] != ("hermes_files", "content") or variables.is_in_the_clear(tuple(map(str, each.key)))
    ]
    if host.declaration is not None:
        urls, problems = alerts.urls(host.declaration, host.secrets)
        renamed = endpoints.other_names(host.declaration)
        host.secrets |= urls | {renamed[name]: host.secrets[name] for name in renamed.keys() & host.secrets.keys()}
        host.problems += [*problems, *endpoints.weak_secrets(host.declaration, host.secrets)]
    placed = (replace(problem, place=variables.place(problem.key)) for problem in host.problems)
    host.problems = [leaks.without_secrets(problem, host.secrets) for problem in placed]
    return host


def check_files(variables: Variables) -> list[Problem]:
    """Return the problems in the text of a host's files, such as a duplicate key, of which Ansible takes the last."""
    texts = variables.yaml_sources(setting_names(variables))
    return [problem for path, text in texts.items() for problem in syntax.problems(text, path)]


def require_valid(problems: list[Problem]) -> None:
    if found := errors(problems):
        raise BadInput("\n".join(dict.fromkeys(map(str, found))))


def setting_names(variables: Variables) -> list[str]:
    """Return each name that has our prefix, or misses it by a typo."""
    return [name for name in variables.names() if name.startswith(PREFIX) or misplaced.setting_like(name)]


def _read_settings(host: Host, variables: Variables) -> Data:
    settings: Data = {}
    listed = variables.value_if_known(("hermes_ignore_vars",))
    ignored = listed if isinstance(listed, list) else []
    for name in setting_names(variables):
        if name not in SETTINGS:
            if name not in ignored:
                settings[name] = None  # its value, which may be a secret, is not even looked at
        elif name in ignored and name.removeprefix(PREFIX) not in _OF_THE_FIRST_RELEASE:
            advice = "is not applied, as hermes_ignore_vars lists it. To use this setting, rename your own variable."
            host.problems.append(Problem((name,), advice, is_warning=True))
        elif name != _SECRETS:
            try:
                settings[name] = variables.value((name,))
            except Unresolved as unresolved:
                host.problems.append(Problem((name,), unresolved.advice))
    return settings


def _read_secrets(host: Host, variables: Variables, settings: Data, mode: SecretsMode) -> bool:
    """Add the names to the settings and the values to the host. Return whether at least the names could be read."""
    if _SECRETS not in variables.names():
        return True

    def out_of_reach(key: tuple[str, ...], advice: str, kind: Kind | None = None) -> None:
        if mode == "required":
            host.problems.append(Problem(key, advice, kind=kind))
        elif mode == "optional":
            host.problems.append(Problem(key, f"was not checked: it {advice}", True))

    try:
        settings[_SECRETS] = names = variables.keys(_SECRETS)
    except Unresolved as unresolved:
        out_of_reach((_SECRETS,), unresolved.advice)
        return False
    cut = {key for key, text, rest in variables.before_comments(_SECRETS) if comments.may_go_on(str(text), rest)}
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
        if value is None and variables.template(key):
            advice = "is empty. Fill in the variable that it refers to, with `ansible-vault edit`."
            out_of_reach(key, advice, Kind.MALFORMED_ENTRY)
        elif value is None or (isinstance(value, str) and not value.strip()):
            advice = "is empty. Give it a value, or check the vault entry or lookup that it comes from."
            host.problems.append(Problem(key, advice, kind=Kind.MALFORMED_ENTRY))
        elif isinstance(value, str) and value.startswith("vault_") and value.isidentifier():
            host.problems.append(Problem(key, 'is the name of a variable. Write it as "{{ vault_NAME }}".'))
        elif reason := _why_unusable(str(name), value, may_be_a_file=name in _files_of_the_backup(settings)):
            host.problems.append(Problem(key, reason + "."))
        elif key in cut:
            host.problems.append(Problem(key, comments.CUT))
        else:
            host.secrets[name] = value
    return True


def _files_of_the_backup(settings: Data) -> set[str]:
    """Return the secrets that are restic's keys or certificates. They get into no .env, so they may have lines."""
    env = tree.section(settings, "hermes_backup", "env")
    written = [str(text) for name, text in env.items() if name in FILE_VARIABLES]
    own = (name for name in FILE_VARIABLES if name.startswith("RESTIC_") and settings.get("hermes_backup"))
    return {*own, *(name for text in written for name in references.PATTERN.findall(text))}


def _why_unusable(name: str, value: Any, *, may_be_a_file: bool) -> str | None:
    if not isinstance(value, str):
        return "does not read as text, so YAML may have changed it. Put it in quotes"
    if may_be_a_file:
        return None
    invisible = None if value.isprintable() else "holds an invisible character. Paste it again"  # a slip, in a secret
    return envfile.why_unfit(name, value) or invisible
