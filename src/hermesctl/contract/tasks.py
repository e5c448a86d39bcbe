"""The arguments of each kind of resource. `hermesctl.resources` has a reconciler of the same name.

Of the four kinds that are public modules too, `ansible-doc` shows the docstrings. `makes` is what `--check` lists for a
fresh host, where a reconciler has nothing to look at yet.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Self

from hermesctl.base import files, typed
from hermesctl.base.files import Data
from hermesctl.contract import broker, desired, home_files, layout, own_packages

MODULES: dict[str, type["Task"]] = {}
OWN = "own-"  # begins the id of a task that a user has written outside this collection


@dataclass(frozen=True, kw_only=True)
class Task:
    module: ClassVar[str]
    may_grant: ClassVar[bool] = True  # whether the running agent could use at once what the task brings
    bears_on_servers: ClassVar[bool] = True  # whether it can change how an MCP server starts

    def __init_subclass__(cls, module: str = "") -> None:
        if module:
            cls.module, MODULES[module] = module, cls

    @property
    def key(self) -> str:
        """Return the name of its record."""
        return self.module

    @property
    def digest(self) -> str:
        return files.digest([self.module, typed.dump(self)])

    @property
    def is_users_own(self) -> bool:
        return False

    def as_users_own(self) -> "Task":
        return self

    def secrets(self) -> list[str]:
        """Return the names whose values its reconciler gets. The values enter no record or digest."""
        return []

    def makes(self) -> list[str]:
        return []

    def absent(self) -> "Task | None":
        """Return the form that takes off the host what this one has set up, for `retire`.

        There is none if all of that lies in the agent's home, in Debian's packages or in a folder of ours.
        """
        return None

    def _require(self, argument: str, values: Iterable[str], pattern: str, advice: str) -> None:
        for value in values:
            if not re.fullmatch(pattern, value):
                raise typed.Mismatch(f"{self.module}.{argument}: {value!r} {advice}.")


@dataclass(frozen=True, kw_only=True)
class _Collection(Task):
    id: str
    """A name of your choice. The task removes what it has listed under this name before, and no longer lists."""

    def __post_init__(self) -> None:
        advice = "may hold only small letters, digits, - and _, and at most 64 of them"
        self._require("id", [self.id], rf"({OWN})?[a-z0-9][a-z0-9_-]{{0,63}}", advice)

    @property
    def key(self) -> str:
        return f"{self.module}.{self.id}"


@dataclass(frozen=True, kw_only=True)
class _Public(_Collection):
    """A module for users' own tasks too. Their ids are kept apart from ours, so that `id: base` removes nothing."""

    @property
    def is_users_own(self) -> bool:
        return self.id.startswith(OWN)

    def as_users_own(self) -> Task:
        return replace(self, id=OWN + self.id)


@dataclass(frozen=True, kw_only=True)
class Paths(_Public):
    def paths(self) -> dict[Path, str | None]:
        """Return what each path is to contain or lead to."""
        raise NotImplementedError

    def together_with(self, earlier: Self) -> Self:
        """Return all that may be on the host after a run that failed half-way."""
        raise NotImplementedError


def _installs(names: Iterable[str]) -> list[str]:
    return [f"install {name}" for name in names]


@dataclass(frozen=True, kw_only=True)
class User(Task, module="user"):
    """Create the agent's user, with a home that only the agent can read."""

    may_grant = False
    comment: str
    shell: str

    def makes(self) -> list[str]:
        return ["create the agent's user"]


@dataclass(frozen=True, kw_only=True)
class Packages(_Public, module="packages"):
    """Install Debian packages.

    A package that hermes-host brought in is removed once no task lists it and no other package needs it. After a
    task of your own, its files in /etc stay.
    """

    names: list[str]
    """The packages. A name that an installed package provides counts as installed."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("names", self.names, r"[a-z0-9][a-z0-9+.-]*[a-z0-9+]", "is not the name of a Debian package")

    def makes(self) -> list[str]:
        return _installs(self.names)


@dataclass(frozen=True, kw_only=True)
class Program(Task, module="program"):
    """Install hermesctl, the host's side of hermes-host, as /usr/local/bin/hermesctl."""

    may_grant = False

    def makes(self) -> list[str]:
        return [f"install {layout.PROGRAM}", f"create {layout.EMPTY}"]


@dataclass(frozen=True, kw_only=True)
class Links(Paths, module="links"):
    """Put commands on the PATH, as links in /usr/local/bin."""

    commands: dict[str, str | None]
    """By name, the path that each leads to. One without a path is absent."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("commands", self.commands, r"\w[\w.+-]*", "is not the name of a command")
        self._require("commands", filter(None, self.commands.values()), r"/.+", "is not an absolute path")

    def paths(self) -> dict[Path, str | None]:
        return {layout.BIN / name: target or None for name, target in self.commands.items()}

    def together_with(self, earlier: Self) -> Self:
        return replace(self, commands=earlier.commands | self.commands)

    def absent(self) -> Self:
        return replace(self, commands={})

    def makes(self) -> list[str]:
        return [f"link {path} to {target}" for path, target in self.paths().items() if target]


@dataclass(frozen=True, kw_only=True)
class Files(Paths, module="files"):
    """Write files that are root's and that everyone can read."""

    content: dict[str, str | None]
    """By path, the text of each, or null for an absent one. The text is kept on record, so it may hold no secret."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("content", self.content, r"(/(?!\.\.?(/|$))[^/\0]+)+", "is not a plain absolute path")
        advice = "is in the agent's home, where root would follow the agent's links"
        self._require("content", self.content, rf"(?s)(?!{layout.HOME}/).*", advice)

    def paths(self) -> dict[Path, str | None]:
        return {Path(path): text for path, text in self.content.items()}

    def together_with(self, earlier: Self) -> Self:
        return replace(self, content=earlier.content | self.content)

    def absent(self) -> Self:
        return replace(self, content={})

    def makes(self) -> list[str]:
        return [f"write {path}" for path, text in self.content.items() if text is not None]


@dataclass(frozen=True, kw_only=True)
class Archives(Task, module="archives"):
    """Install programs from their vendors' tar archives, each checked against its sha256."""

    # By the name of the program in the archive, which becomes a command. Any other is removed.
    programs: dict[str, desired.Archive]

    def absent(self) -> Self:
        return replace(self, programs={})

    def makes(self) -> list[str]:
        return _installs(f"{name} {archive.version}" for name, archive in self.programs.items())


@dataclass(frozen=True, kw_only=True)
class Npm(_Collection, module="npm"):
    """Install programs from npm by their locks, so that nothing is fetched when they start.

    They go into /opt/hermes/ID, which holds nothing else.
    """

    packages: dict[str, desired.NpmPackage]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("id", [self.id], r"npm(-.+)?", "must be npm, or begin with npm-")
        self._require("packages", self.packages, r"\w[\w.-]*", "is not a plain name")

    def absent(self) -> Self:
        return replace(self, packages={})

    def makes(self) -> list[str]:
        return _installs(f"{name} from npm" for name in self.packages)


@dataclass(frozen=True, kw_only=True)
class OwnPackages(desired.OwnPackages, Task, module="own_packages"):
    """Install the owner's packages from PyPI and npm, apart from Hermes' own, and put their commands on the PATH.

    A name without a version is resolved once, and then held.
    """

    def __post_init__(self) -> None:
        for kind in own_packages.KINDS:
            self._require(kind, getattr(self, kind), own_packages.PATTERNS[kind], "is no name with an exact version")

    def absent(self) -> Self:
        return replace(self, pip=[], npm=[])

    def makes(self) -> list[str]:
        return _installs([*self.pip, *self.npm])


@dataclass(frozen=True, kw_only=True)
class TrustedCas(Task, module="trusted_cas"):
    """Have the host trust these CAs."""

    may_grant = False
    certificates: dict[str, str]  # each as PEM, by a name for messages

    def absent(self) -> Self:
        return replace(self, certificates={})

    def makes(self) -> list[str]:
        return [f"trust the CA {name}" for name in self.certificates]


@dataclass(frozen=True, kw_only=True)
class System(Task, module="system"):
    """Set the host's time zone, and turn its daily updates on."""

    may_grant = False
    timezone: str  # such as Europe/Oslo. Without one, the host gets back the zone that it had before
    security_updates: bool

    def absent(self) -> Self:
        return replace(self, timezone="", security_updates=False)

    def makes(self) -> list[str]:
        made = {
            f"set the time zone to {self.timezone}": self.timezone,
            "turn on the daily updates": self.security_updates,
        }
        return list(filter(made.get, made))


@dataclass(frozen=True, kw_only=True)
class Docker(Task, module="docker"):
    """Give the agent Docker for its sandbox, and prove it with a real container."""

    packages_id: ClassVar[str] = "sandbox"
    # Its image. Without a sandbox, the agent's containers, its membership of the group and the packages go.
    sandbox: desired.Sandbox | None
    packages: list[str]

    def absent(self) -> Self:
        return replace(self, sandbox=None)

    def makes(self) -> list[str]:
        return [*_installs(self.packages), "add the agent to the docker group", "start Docker"] if self.sandbox else []


@dataclass(frozen=True, kw_only=True)
class Record(_Collection, module="record"):
    """Keep a part of the desired state on the host, for the commands that run there without Ansible.

    Only a setting that takes effect by being on record is shown as a change.
    """

    may_grant = False
    value: Data  # the part of the variable desired that has the id as its name

    def __post_init__(self) -> None:
        self._require("id", [self.id], "|".join(desired.PARTS), "is no part of the desired state")
        self.part()

    def part(self) -> desired.Part:
        return typed.load(desired.PARTS[self.id], self.value, "record.value")


@dataclass(frozen=True, kw_only=True)
class Release(desired.Release, Task, module="release"):
    """Build a release of Hermes beside the one in use.

    The first release is put to use at once. For a later one, the resource gateway makes the switch.
    """

    may_grant = False
    packages_id: ClassVar[str] = "hermes"
    # The Debian packages for a release that brings its own installer, which would else try sudo.
    installer_packages: list[str] = field(default_factory=lambda: ["libatomic1", "xz-utils"])

    def makes(self) -> list[str]:
        needed = (f"{name}, if this Hermes has its own installer" for name in self.installer_packages if self.commit)
        return _installs([f"Hermes {self.version}", *needed])


@dataclass(frozen=True)
class Step:
    """A task as data, with the role that has it."""

    module: str
    arguments: Data
    role: str

    @classmethod
    def of(cls, task: Task, role: str) -> Self:
        return cls(task.module, typed.dump(task), role)

    def task(self) -> Task:
        return load(self.module, self.arguments)


@dataclass(frozen=True, kw_only=True)
class Backup(Task, module="backup"):
    """Open the repository of the backups, or make it, and keep its secrets where only root can read them.

    A host that has never had a gateway takes the SSH key of the agent that it replaces from there.
    """

    may_grant = False
    packages_id: ClassVar[str] = "backup"
    # The repository, the schedule and what to keep. Without it the secrets go, and the repository stays.
    backup: desired.Backup | None
    has_another: bool  # whether Proxmox backs the container up
    packages: list[str]

    def secrets(self) -> list[str]:
        return self.backup.secret_names if self.backup else []

    def makes(self) -> list[str]:
        return [*_installs(self.packages), f"back up to {self.backup.repository}"] if self.backup else []


@dataclass(frozen=True, kw_only=True)
class SshKey(Task, module="ssh_key"):
    """Make the agent's SSH key, which leaves the host only in a backup. The run's summary gives its public half."""

    def makes(self) -> list[str]:
        return ["make the agent's SSH key"]


@dataclass(frozen=True, kw_only=True)
class GitIdentity(desired.GitIdentity, Task, module="git_identity"):
    """Set the agent's name and address in git."""

    def makes(self) -> list[str]:
        return ["set git's user.name", "set git's user.email"]


@dataclass(frozen=True, kw_only=True)
class ForgejoLogin(Task, module="forgejo_login"):
    """Log fj, the Forgejo CLI, in as the agent. The agent's own logins are left alone."""

    login: desired.Forgejo | None

    def secrets(self) -> list[str]:
        return [self.login.token_env] if self.login else []

    def absent(self) -> Self:
        return replace(self, login=None)

    def makes(self) -> list[str]:
        return ["set fj's login"] if self.login else []


@dataclass(frozen=True, kw_only=True)
class Sshd(Task, module="sshd"):
    """Say who may log in, without locking this run out."""

    # The only public keys that may log in; or false, to turn sshd off. Without either, sshd is left as it is.
    inbound: list[str] | bool | None
    # The settings of sshd that go with a list of keys. Each is checked against what sshd says is in effect.
    settings: str
    root_keys: list[str] | None = None
    """Public keys that root's authorized_keys must have. A key that was once listed here, and no longer is, is removed.
    Without a list, the file is left as it is."""
    # Further keys to remove: those that the container was created with, and that are no longer declared.
    former_root_keys: list[str] = field(default_factory=list)

    def absent(self) -> Self:
        return replace(self, inbound=None, root_keys=None)

    def makes(self) -> list[str]:
        if self.inbound is False:
            return ["turn sshd off"]
        return [f"write {path}" for path in (layout.AUTHORIZED_KEYS, layout.SSHD_CONFIG) if self.inbound]


@dataclass(frozen=True, kw_only=True)
class Brain(Task, module="brain"):
    """Clone the brain, link the agent's skills, memory and soul to it, and sync it once.

    Nothing is overwritten. Without a path, the links become copies and the clone stays.
    """

    path: str | None
    repo: str
    branch: str | None  # its branch, if that is not the remote's default
    starter: dict[str, str]  # by path, the files that an empty repository gets
    secret_names: list[str]  # the names in hermes_secrets whose values must not be committed

    def secrets(self) -> list[str]:
        return self.secret_names

    def makes(self) -> list[str]:
        steps = [f"clone {self.repo} to", "link skills, memories, SOUL.md to", "sync"]
        return [f"{step} {self.path}" for step in steps if self.path]


@dataclass(frozen=True, kw_only=True)
class Clones(Task, module="clones"):
    """Clone further repositories as the agent. A clone that is no longer listed stays, as it may hold work."""

    repos: dict[str, desired.Clone]

    def makes(self) -> list[str]:
        return [f"clone {each.repo} to {each.path}" for each in self.repos.values()]


@dataclass(frozen=True, kw_only=True)
class HomeFiles(Task, module="home_files"):
    """Write files into the agent's home, for the agent alone. What was written into one on the host is set aside."""

    paths: list[str]  # from the top of the home

    def secrets(self) -> list[str]:
        return [home_files.SECRET] if self.paths else []

    def absent(self) -> Self:
        return replace(self, paths=[])

    def makes(self) -> list[str]:
        return [f"write {layout.HOME / path}" for path in self.paths]


@dataclass(frozen=True, kw_only=True)
class Plugins(Task, module="plugins"):
    """Fetch Hermes plugins at their pinned commits, while the gateway still runs."""

    may_grant = False
    # By the name in its manifest. The resource configuration links them, and removes any other.
    plugins: dict[str, desired.Plugin]

    def makes(self) -> list[str]:
        return _installs(f"the plugin {name}" for name in self.plugins)


@dataclass(frozen=True, kw_only=True)
class Skills(desired.Skills, Task, module="skills"):
    """Install the skills that are whole folders. The resource configuration removes any other."""

    def makes(self) -> list[str]:
        return _installs(f"the skill {name}" for name in (*self.local, *self.from_git))


@dataclass(frozen=True, kw_only=True)
class Swamp(Task, module="swamp"):
    """Set up Swamp's repository and pull its extensions, as the agent."""

    swamp: desired.Swamp | None
    env: dict[str, str]  # the declared variables. Swamp gets those that begin with SWAMP_
    secret_names: list[str]  # the names in hermes_secrets. Swamp gets those that begin with SWAMP_

    def secrets(self) -> list[str]:
        return [name for name in self.secret_names if self.swamp and name.startswith("SWAMP_")]

    def makes(self) -> list[str]:
        if self.swamp is None:
            return []
        return [f"initialise {self.swamp.repo}", *(f"pull {' '.join(each)}" for each in self.swamp.extensions.items())]


@dataclass(frozen=True, kw_only=True)
class Broker(Task, module="broker"):
    """Run the broker, which holds the keys for which the agent has placeholders, and lead the agent's calls to it."""

    may_grant = False  # it stops the gateway itself, for a new key or host
    packages_id: ClassVar[str] = "broker"
    declared: desired.Broker | None  # without it the broker goes, and the agent gets its login back
    unit: str = ""  # the text of its systemd unit
    requirements: str = ""  # of mitmproxy, with hashes
    uv: str = ""
    packages: list[str] = field(default_factory=list)

    def secrets(self) -> list[str]:
        return [broker.SECRET + name for name in (self.declared.names if self.declared else ()) if name != broker.LOGIN]

    def absent(self) -> Self:
        return type(self)(declared=None)

    def makes(self) -> list[str]:
        return [*_installs([*self.packages, "mitmproxy"]), "start the broker"] if self.declared else []


@dataclass(frozen=True, kw_only=True)
class Configuration(desired.Config, Task, module="configuration"):
    """Write the policy, the secrets, the settings, the skills and the links to plugins.

    They are one resource because a mix of old and new files can give someone more than either. If the gateway loads
    what changes, it is stopped first, and the resource gateway starts it again.
    """

    may_grant = False  # it stops the gateway itself

    def secrets(self) -> list[str]:
        return self.secret_names

    def makes(self) -> list[str]:
        paths = [layout.MANAGED / "config.yaml", layout.MANAGED / ".env", layout.HERMES_HOME / "config.yaml"]
        paths += [layout.MANAGED / "SOUL.md"] if self.soul else []
        paths += [layout.SKILLS / name / "SKILL.md" for name in self.skills]
        return [*(f"write {path}" for path in paths), *(f"link the plugin {name}" for name in self.plugins)]


@dataclass(frozen=True, kw_only=True)
class CronJobs(desired.Cron, Task, module="cron_jobs"):
    """Declare cron jobs in Hermes' own scheduler. Their history, and the agent's own jobs, are left alone."""

    bears_on_servers = False

    def makes(self) -> list[str]:
        scripts = (f"write {layout.HERMES_HOME / 'scripts' / name}" for name in self.scripts)
        return [*scripts, *(f"add the cron job {name}" for name in self.jobs)]


@dataclass(frozen=True, kw_only=True)
class Egress(Task, module="egress"):
    """Keep the agent's user and its Docker containers out of private and local networks, with nftables."""

    packages_id: ClassVar[str] = "egress"
    # The hosts and ports that stay open. Without a list there are no rules, and the packages go.
    allow: list[desired.Destination] | None
    packages: list[str]
    closes_private: bool = True
    closes_public: bool = False

    def absent(self) -> Self:
        return replace(self, allow=None)

    def makes(self) -> list[str]:
        return [] if self.allow is None else [*_installs(self.packages), "load the egress rules"]


@dataclass(frozen=True, kw_only=True)
class Alerts(Task, module="alerts"):
    """Keep the URLs of hermes_alerts where only root can read them, and serve or stop serving the metrics.

    A new URL for notifications gets a test message.
    """

    may_grant = False
    packages_id: ClassVar[str] = "alerts"
    urls: list[str]  # their keys in hermes_alerts. The URLs themselves travel as secrets
    metrics: bool  # whether node_exporter serves the agent's metrics
    packages: list[str]

    def secrets(self) -> list[str]:
        return self.urls

    def absent(self) -> Self:
        return replace(self, urls=[], metrics=False, packages=[])

    def makes(self) -> list[str]:
        return [*_installs(self.packages), *(["keep the URLs of hermes_alerts"] if self.urls else [])]


@dataclass(frozen=True, kw_only=True)
class ActionLog(Task, module="action_log"):
    """Keep a namespace of systemd's journal for the action log. When it is turned off, what is written stays."""

    may_grant = bears_on_servers = False
    days: int | None  # None turns it off

    def absent(self) -> Self:
        return replace(self, days=None)

    def makes(self) -> list[str]:
        return [f"keep an action log for {self.days} days"] if self.days else []


@dataclass(frozen=True, kw_only=True)
class Units(Paths, module="units"):
    """Write systemd units and drop-ins.

    A unit that is listed as started is restarted when it or one of its drop-ins changes. Any other unit that changes is
    stopped. The gateway's own unit is left to the resource gateway. A unit that goes, or that is no longer listed as
    started, is disabled and stopped.
    """

    content: dict[str, str | None]
    """By path under /etc/systemd/system, the text of each. One without text is absent."""
    started: list[str] = field(default_factory=list)
    """The units that run now and after a boot, if they have text. Each must stay active, and have [Install]."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("content", self.content, r"\w[\w@.-]*\.\w+(/\w[\w.-]*\.conf)?", "is no unit and no drop-in")
        self._require("started", self.started, "|".join(map(re.escape, self.content)), "is not in content")

    def paths(self) -> dict[Path, str | None]:
        return {layout.UNITS / name: text or None for name, text in self.content.items()}

    def together_with(self, earlier: Self) -> Self:
        return replace(self, content=earlier.content | self.content)

    def absent(self) -> Self:
        return replace(self, content={}, started=[])

    def makes(self) -> list[str]:
        written = (f"write {path}" for path, text in self.paths().items() if text)
        return [*written, *(f"turn on {name}" for name in self.started if self.content[name])]


@dataclass(frozen=True, kw_only=True)
class Gateway(Task, module="gateway"):
    """Have the gateway running and connected, and restart it only if what it loads has changed.

    A restart waits for running turns. If the gateway does not connect, the earlier declaration comes back. A new
    release must also pass the audit and stay up.
    """

    may_grant = bears_on_servers = False
    platforms: list[str]
    connect_seconds: int  # how long the platforms may take to connect
    stable_seconds: int  # how long a new release must stay up
    may_upgrade: bool = True  # whether to switch to a release that the resource release has built
    with_swamp: bool = False
    with_dashboard: bool = False

    def makes(self) -> list[str]:
        beside = {"start Swamp's scheduler": self.with_swamp, "start the dashboard": self.with_dashboard}
        return ["start the gateway at boot", "start the gateway", *filter(beside.get, beside)]


def load(module: str, arguments: Data) -> Task:
    return typed.load(MODULES[module], arguments, module)
