"""The Hermes that a command works on: whose it is, where its home is and how it is started."""

import json
import os
import pwd
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from hermesctl.base import envfile, files, log, process, redact, tree, yamlfile
from hermesctl.base.errors import BadInput, Failure
from hermesctl.base.files import Data
from hermesctl.contract import broker, layout
from hermesctl.hermes import file_secrets, interpreter, records, root_secrets
from hermesctl.hermes.declared import Declared

# What a caller's terminal and network need. Anything else could steer Hermes to another home or key.
_PASSED_ON = ("TERM", "COLORTERM", "NO_COLOR", "TZ", "EDITOR", "VISUAL", "COLUMNS", "LINES")


class DamagedJobs(BadInput):
    pass


@dataclass(frozen=True)
class Agent:
    user: pwd.struct_passwd
    home: Path
    managed_dir: Path
    foreign_launcher: Path | None = None  # set for a Hermes that someone else installed

    @property
    def is_hosted(self) -> bool:
        return self.foreign_launcher is None

    @property
    def launcher(self) -> Path:
        return self.foreign_launcher or Path(records.installed_release().launcher)

    def python(self, code: str) -> list[str]:
        """Return a command that runs `code` in Hermes' interpreter."""
        if self.is_hosted and (fixed := records.installed_release().interpreter):
            return [fixed, "-I", "-c", code]
        if not self.launcher.is_file():
            raise Failure("There is no `hermes` on PATH.")
        with self.acting():
            return interpreter.python_command(self.launcher, code, self.environment())

    @property
    def declared(self) -> Declared:
        return Declared(self.is_hosted)

    @property
    def config_file(self) -> Path:
        return self.home / "config.yaml"

    @property
    def state_dir(self) -> Path:
        """Return the folder of our own records about this home."""
        return self.home / "hermes-host"

    @property
    def set_aside_file(self) -> Path:
        """Return the file with the credentials that a converge has taken out of auth.json."""
        return self.state_dir / "set-aside/auth.json"

    @property
    def ssh_key(self) -> Path:
        return Path(self.user.pw_dir, ".ssh/id_ed25519")

    def public_key(self) -> str:
        return files.read_text(self.ssh_key.with_suffix(".pub")).strip()

    def acting(self) -> AbstractContextManager[None]:
        return process.acting_as(self.user)

    def become(self) -> dict[str, str]:
        """Turn into the agent for good, and return the environment for the program that is to follow."""
        # The agent's own calls keep theirs: its terminal and cron jobs pass context through it.
        inherited = dict(os.environ) if os.geteuid() == self.user.pw_uid else {}
        process.become(self.user)
        if not os.access(".", os.R_OK | os.X_OK):
            os.chdir(self.user.pw_dir)
        return inherited | self.environment()

    @contextmanager
    def editing(self) -> Iterator[None]:
        """Act as the agent, under the one lock for every write to its home."""
        with self.acting():
            self.home.mkdir(mode=0o700, exist_ok=True)
            with files.locked(self.state_dir / "lock"):
                yield

    def environment(self) -> dict[str, str]:
        passed_on = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        own = {"HERMES_HOME": str(self.home), "HERMES_DISABLE_LAZY_INSTALLS": "1"}
        if not self.is_hosted and os.getuid() == self.user.pw_uid:
            return dict(os.environ) | own
        return {
            **passed_on,
            "HOME": self.user.pw_dir,
            "USER": self.user.pw_name,
            "LOGNAME": self.user.pw_name,
            "PATH": layout.PATH if self.is_hosted else os.environ.get("PATH", layout.PATH),
            "LANG": "C.UTF-8",
            **own,
        }

    def managed_variables(self) -> dict[str, str]:
        return envfile.parse(files.read_any_text(self.managed_dir / ".env"))

    def variables(self) -> dict[str, str]:
        return envfile.read(self.home / ".env") | envfile.read(self.managed_dir / ".env")

    def has_login(self, provider: str) -> bool:
        store = files.read_json(self.home / "auth.json")
        logins = [tree.get(store, (section, provider), None) for section in ("credential_pool", "providers")]
        return any(path[-1] == "access_token" and token for path, token in tree.strings(logins))

    def gateway_state(self) -> Data:
        return files.read_json(self.home / "gateway_state.json")

    def cron_jobs(self) -> list[Data]:
        """Read the jobs as leniently as Hermes, which runs no job at all from a store that it cannot read."""
        path = self.home / "cron/jobs.json"
        try:
            stored = json.loads(files.read_text(path) if path.exists() else "[]", strict=False)
            jobs = stored.get("jobs", []) if isinstance(stored, dict) else stored
            return [job for job in (jobs.values() if isinstance(jobs, dict) else jobs) if isinstance(job, dict)]
        except (ValueError, TypeError) as error:
            where = f" in line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
            raise DamagedJobs(
                f"{path} is damaged{where}, so no cron job runs. Mend it, or set it aside with the command below. "
                f"`hermes-host up` then brings back the declared jobs, and the agent's own stay in the old file.\n"
                f"mv {path} {path}.damaged"
            ) from None

    def secrets(self) -> set[str]:
        """Return every credential that this agent has, as far as its files can be read."""
        return set(self.named_secrets())

    def named_secrets(self) -> dict[str, str]:
        """Return, for each credential, the name of its variable, or else its file and key."""
        variables = [(name, value) for name, value in self.environment().items() if redact.is_secret_name(name)]
        if self.is_hosted:
            roots = root_secrets.read() | root_secrets.of(root_secrets.BROKER)
            variables += [(name.removeprefix(broker.SECRET), value) for name, value in roots.items()]
        stores: dict[str, Data] = {}
        config = self.declared.config()
        declared, plain = (config.secret_names, set(config.env.items())) if config else ([], set())
        with self.acting():
            for folder in (self.home, self.managed_dir):
                with log.ignoring(Failure, OSError):
                    written = sorted(envfile.read(folder / ".env").items() - plain)
                    variables += [each for each in written if each[0] in declared or redact.may_be_secret(*each)]
                with log.ignoring(Failure, OSError):
                    stores[str(folder / "config.yaml")] = yamlfile.read(folder / "config.yaml")
            for path in (self.home / "auth.json", self.set_aside_file):
                with log.ignoring(OSError):
                    stores[str(path.relative_to(self.home))] = files.read_json(path)
            if self.is_hosted:
                variables[:0] = [(f"a credential in {path}", value) for value, path in file_secrets.read().items()]
        named = {
            value: f"{tree.dotted(key)} of {file}"
            for file, store in stores.items()
            for key, value in tree.strings(store)
            if redact.is_credential_at(key, value)
        } | {value: name for name, value in variables}
        return {value: name for value, name in named.items() if not broker.is_placeholder(value)}


def find() -> Agent:
    """Return the hosted agent, unless both the home and the `hermes` on PATH are someone else's."""
    on_path, named = shutil.which("hermes"), os.environ.get("HERMES_HOME")
    home = Path(named or "~/.hermes").expanduser().absolute()
    # From 0.21.6 Hermes puts a launcher of its own first on its terminal's PATH, so that alone says nothing.
    is_our_home = home.resolve() == layout.HERMES_HOME.resolve() or (not named and os.geteuid() == 0)
    is_ours = is_our_home or not on_path or Path(on_path).resolve() == layout.PROGRAM
    if is_ours and files.has_record(layout.RELEASE_RECORD):
        return hosted()
    if not home.is_dir():
        raise BadInput(f"{home}: is not a folder.\nSet HERMES_HOME to Hermes' home.")
    user = pwd.getpwuid(os.geteuid())
    with suppress(KeyError):
        user = pwd.getpwuid(home.stat().st_uid) if os.geteuid() == 0 else user
    managed_dir = Path(os.environ.get("HERMES_MANAGED_DIR") or layout.MANAGED)
    return Agent(user, home, managed_dir, Path(on_path or "/no/hermes").absolute())


def hosted() -> Agent:
    """Return the agent that hermes-host set up on this machine."""
    try:
        return Agent(pwd.getpwnam(layout.USER), layout.HERMES_HOME, layout.MANAGED)
    except KeyError:
        raise Failure(f"There is no user {layout.USER} yet.\nRun, without --tags: hermes-host up") from None


def require_root(why: str = "the agent has no access to its backups") -> Agent:
    """Return the hosted agent, for a command that only root may run."""
    if os.geteuid() != 0:
        raise Failure(f"Only root can do this, as {why}.")
    os.umask(0o022)
    return hosted()
