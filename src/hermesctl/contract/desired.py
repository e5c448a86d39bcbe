"""The desired state: what the workstation compiles, the roles hand on and the host keeps. It holds no secret.

`Data` is for what is Hermes' own. A field's docstring describes the argument of that name in `ansible-doc`.
"""

from dataclasses import dataclass, field
from typing import ClassVar

from hermesctl.base.files import Data
from hermesctl.contract.billing import Entry
from hermesctl.contract.broker import Binding

SYNC_JOB, PULL_JOB = "brain-sync", "repos-pull"
HEARTBEAT, NOTIFY = "hermes_alerts.heartbeat", "hermes_alerts.notify"
OWN_PLUGIN = "hermes_host"  # enforces caps as a plugin, and as a hook notes what the gateway loads and does
# From 0.21.6. Without it, a `hermes` in ~/.local/bin would pass our wrapper over.
INSTALLER_SETTINGS = {"cli": {"expose_on_path": False}}

# restic wants the path of a file in these. Any other value is that file's content. The first is ours, for sftp.
FILE_VARIABLES = ("RESTIC_SSH_KEY", "RESTIC_CACERT", "RESTIC_TLS_CLIENT_CERT", "GOOGLE_APPLICATION_CREDENTIALS")


class Part:
    """A part of the desired state that the host keeps as desired/NAME.json, for its own commands."""

    part: ClassVar[str]

    def read_from_the_record(self) -> Data:
        """Return, by title, the settings that take effect by being on record. To change one changes the host."""
        return {}


@dataclass(frozen=True, kw_only=True)
class Download:
    url: str
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Archive:
    version: str
    sources: dict[str, Download]  # by Debian's name of the architecture
    setting: str  # what to change if it cannot be installed


@dataclass(frozen=True, kw_only=True)
class NpmPackage:
    files: dict[str, str]  # package.json and its lock
    entry: str
    command: str | None = None


@dataclass(frozen=True, kw_only=True)
class OpenCode:
    config: Data
    key_env: str
    timeout: int


@dataclass(frozen=True, kw_only=True)
class Sandbox:
    image: str


@dataclass(frozen=True, kw_only=True)
class OwnPackages:
    pip: list[str] = field(default_factory=list)
    """From PyPI, each as NAME or NAME==VERSION."""
    npm: list[str] = field(default_factory=list)
    """From npm, each as NAME or NAME@VERSION."""


@dataclass(frozen=True, kw_only=True)
class Toolchain(Part):
    part = "toolchain"
    tools: list[str] = field(default_factory=list)  # those that are on; the role has their packages
    packages: list[str]  # further ones
    archives: dict[str, Archive]
    npm: dict[str, NpmPackage]
    opencode: OpenCode | None = None
    sandbox: Sandbox | None
    own: OwnPackages = field(default_factory=OwnPackages)
    timezone: str = ""

    def read_from_the_record(self) -> Data:
        return {"OpenCode's settings": self.opencode}


@dataclass(frozen=True, kw_only=True)
class Release(Part):
    part = "hermes"
    version: str
    """The name that the release is shown by."""
    uv: str
    """The hashed requirements of uv, which builds it."""
    requirements: str = ""
    """For a release from PyPI, its hashed requirements."""
    commit: str = ""
    """For any other release, its commit."""
    repo: str = ""
    """The repository that has the commit."""
    branch: str = ""
    """A branch that holds the commit, for Hermes' own installer."""
    tools: list[str] = field(default_factory=list)
    """Further tools for Hermes' own installer."""
    extras: list[str] = field(default_factory=list)
    """For a release from a commit, its extras for the features that are chosen."""


@dataclass(frozen=True, kw_only=True)
class Mcp(Part):
    part = "mcp"
    npm: dict[str, NpmPackage]


@dataclass(frozen=True, kw_only=True)
class SshHost:
    host: str
    user: str
    port: int
    host_key: str


@dataclass(frozen=True, kw_only=True)
class GitIdentity:
    name: str
    """The name on the agent's commits."""
    email: str
    """The address on the agent's commits."""


@dataclass(frozen=True, kw_only=True)
class Forgejo:
    host: str
    user: str
    token_env: str


@dataclass(frozen=True, kw_only=True)
class Access:
    hosts: dict[str, SshHost]
    git: GitIdentity
    forgejo: Forgejo | None
    inbound: list[str] | bool | None
    root_keys: list[str] | None = None  # lxc.ssh_keys, or None on a host without lxc


@dataclass(frozen=True, kw_only=True)
class Clone:
    repo: str
    branch: str | None
    path: str


@dataclass(frozen=True, kw_only=True)
class Brain(Part):
    part = "brain"
    path: str | None
    repo: str = ""
    branch: str | None = None
    repos: dict[str, Clone]

    def read_from_the_record(self) -> Data:
        return {"the branches to pull": {name: each.branch for name, each in self.repos.items() if each.branch}}


@dataclass(frozen=True, kw_only=True)
class Plugin:
    repo: str
    commit: str
    folder: str | None
    toolsets: list[str]
    platforms: list[str]


@dataclass(frozen=True, kw_only=True)
class LocalFolder:
    files: dict[str, str]  # by its path in the folder, each file's content in base64
    executables: list[str]


@dataclass(frozen=True, kw_only=True)
class GitFolder:
    repo: str
    commit: str
    folder: str | None


@dataclass(frozen=True, kw_only=True)
class Skills:
    local: dict[str, LocalFolder] = field(default_factory=dict)
    """By name, the skills that are folders beside the inventory."""
    from_git: dict[str, GitFolder] = field(default_factory=dict)
    """By name, the skills that the host fetches."""


@dataclass(frozen=True, kw_only=True)
class Swamp:
    repo: str
    extensions: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Limits:
    forbidden_secrets: list[str]
    soul_max_chars: int | None
    ports: list[int] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class BrokenModel:
    provider: str
    model: str
    reason: str
    since: str | None


@dataclass(frozen=True, kw_only=True)
class Config(Part):
    part = "config"
    managed: Data
    """The policy, for /etc/hermes/config.yaml."""
    env: dict[str, str]
    """The variables that are no secret, for /etc/hermes/.env."""
    secret_names: list[str]
    """The names in hermes_secrets whose values go into /etc/hermes/.env too."""
    home: Data
    """The settings to merge into the agent's own config.yaml."""
    models: list[Data]
    """The model chain. A switch on the host is kept until this changes too."""
    broken: list[BrokenModel]
    """The models that switch-model refuses."""
    skills: dict[str, str]
    """By name, the text of each skill that the agent can read and not change."""
    plugins: dict[str, Plugin]
    """By name, the plugins to link into the home. The module plugins has fetched them."""
    swamp: Swamp | None
    """The repository in which Swamp's scheduler runs."""
    posture: str
    """The posture that the audit expects."""
    toolsets: dict[str, list[str]]
    """By platform, the toolsets that the audit allows."""
    limits: Limits
    """The limits that the audit checks."""
    job_models: dict[str, Data] = field(default_factory=dict)
    """By cron job, a model of its own, which is proved like the primary."""
    unpriced: list[Data] = field(default_factory=list)
    """Under a spend cap, the metered models for which Hermes has to find a price before anything changes."""
    skill_folders: dict[str, str] = field(default_factory=dict)
    """By name, a digest of each skill that the module skills has installed."""
    soul: str | None = None
    """The persona, for /etc/hermes/SOUL.md."""

    def read_from_the_record(self) -> Data:
        return {
            "what the audit expects": {"posture": self.posture, "limits": self.limits, "plugins": self.plugins},
            "the list of broken models": self.broken,
        }


@dataclass(frozen=True, kw_only=True)
class Job:
    schedule: str
    paused: bool
    fields: Data  # as in Hermes' job store
    caps: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Cron(Part):
    part = "cron"
    jobs: dict[str, Job]
    """The jobs, by name."""
    scripts: dict[str, str]
    """By file name, the text of each script that a job runs."""
    timezone: str = ""
    """That of the schedules. When it changes, each job's next run is worked out again."""

    def read_from_the_record(self) -> Data:
        return {"the caps of cron jobs": {name: job.caps for name, job in self.jobs.items() if job.caps}}


@dataclass(frozen=True, kw_only=True)
class Destination:
    host: str
    port: int | None


@dataclass(frozen=True, kw_only=True)
class Broker:
    bindings: list[Binding]
    allow: list[Destination] | None  # the only hosts on the internet that the agent reaches, or None for all
    models: list[Entry]  # those of the chain, and all others of which the release has a price

    @property
    def names(self) -> list[str]:
        """Return the secrets that it holds, and the provider if it holds a login."""
        return sorted({each.name for each in self.bindings})


@dataclass(frozen=True, kw_only=True)
class Watch:
    daily_probe: bool
    platforms: list[str]  # those with a home channel
    urls: list[str] = field(default_factory=list)  # the keys of hermes_alerts, which name root's secrets
    metrics: bool = False
    spend: dict[str, float] = field(default_factory=dict)  # the caps in dollars, by period
    models: list[Entry] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Gateway(Part):
    part = "gateway"
    platforms: list[str]
    egress: list[Destination] | None  # what stays open of the private ranges, or None if all of them do
    watch: Watch
    dashboard: bool = False
    writable_paths: list[str] = field(default_factory=list)
    action_days: int | None = None  # how long the action log keeps a line, or None if it is off
    # Where there is a list for egress, what it closes.
    closes_private: bool = True
    closes_public: bool = False

    def read_from_the_record(self) -> Data:
        watch = self.watch
        return {
            "what the audit's timer does": Watch(daily_probe=watch.daily_probe, platforms=watch.platforms),
            "the spend caps": watch.spend,
            "the prices": {str(each): each.price for each in watch.models if each.price},
        }


@dataclass(frozen=True, kw_only=True)
class Backup:
    repository: str  # this and the values of `env` may refer to root's secrets
    env: dict[str, str]
    secret_names: list[str]
    host: str  # in the inventory
    name: str  # in the repository
    calendar: str  # as systemd writes it
    hours: int  # between two backups
    keep: dict[str, int]


@dataclass(frozen=True, kw_only=True)
class Desired:
    """The variable `desired` of the roles."""

    toolchain: Toolchain
    hermes: Release
    mcp: Mcp
    access: Access
    brain: Brain
    config: Config
    cron: Cron
    gateway: Gateway
    skills: Skills = field(default_factory=Skills)
    audit_minutes: int
    backup: Backup | None
    backup_backend: str = ""  # restic's word for the kind of repository, also where its address is a secret
    unnamed_secrets: list[str]  # those that the agent gets although no other setting names them
    has_a_proxmox_backup: bool
    has_a_browser: bool
    files: list[str] = field(default_factory=list)  # their paths in the home. Their contents travel as a secret
    trusted_cas: dict[str, str] = field(default_factory=dict)
    broker: Broker | None = None
    mitmproxy: str = ""  # its hashed requirements, for a host with a broker


PARTS: dict[str, type[Part]] = {cls.part: cls for cls in Part.__subclasses__()}
