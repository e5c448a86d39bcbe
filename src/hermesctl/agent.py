"""The Hermes that a command works on: whose it is, where its home is and how it is started."""

import os
import pwd
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from hermesctl import envfile, files, layout, process, records, redact, tree, yamlfile
from hermesctl.errors import Failure
from hermesctl.files import Data

# What a caller's terminal and network need. Anything else could steer Hermes to another home or key.
_PASSED_ON = ("TERM", "COLORTERM", "NO_COLOR", "TZ", "EDITOR", "VISUAL", "COLUMNS", "LINES")


@dataclass(frozen=True)
class Agent:
    user: pwd.struct_passwd
    home: Path
    managed_dir: Path

    @property
    def config_file(self) -> Path:
        return self.home / "config.yaml"

    @property
    def state_dir(self) -> Path:
        """Our own records about this home."""
        return self.home / "hermes-host"

    def acting(self) -> AbstractContextManager[None]:
        return process.acting_as(self.user)

    @contextmanager
    def editing(self) -> Iterator[None]:
        """The one lock for every write to the home."""
        with self.acting():
            self.home.mkdir(mode=0o700, exist_ok=True)
            with files.locked(self.state_dir / "lock"):
                yield

    def environment(self) -> dict[str, str]:
        return {
            **{name: os.environ[name] for name in _PASSED_ON if name in os.environ},
            "HOME": self.user.pw_dir,
            "USER": self.user.pw_name,
            "LOGNAME": self.user.pw_name,
            "PATH": layout.PATH,
            "LANG": "C.UTF-8",
            "HERMES_HOME": str(self.home),
            "HERMES_DISABLE_LAZY_INSTALLS": "1",
        }

    def variables(self) -> dict[str, str]:
        return envfile.read(self.home / ".env") | envfile.read(self.managed_dir / ".env")

    def has_login(self, provider: str) -> bool:
        store = files.read_json(self.home / "auth.json")
        logins = [tree.get(store, (section, provider), None) for section in ("credential_pool", "providers")]
        return any(path[-1] == "access_token" and token for path, token in tree.strings(logins))

    def gateway_state(self) -> Data:
        return files.read_json(self.home / "gateway_state.json")

    def secrets(self) -> set[str]:
        """Every credential that this agent holds, as far as its files can be read."""
        found: set[str] = set()
        declared = set(records.desired("config").get("secret_names", ()))
        with self.acting():
            for folder in (self.home, self.managed_dir):
                with suppress(Failure, OSError):
                    variables = envfile.read(folder / ".env").items()
                    found |= {value for name, value in variables if name in declared or redact.is_secret_name(name)}
                with suppress(Failure, OSError):
                    found |= redact.credentials_in(yamlfile.read(folder / "config.yaml"))
            with suppress(OSError):
                found |= redact.credentials_in(files.read_json(self.home / "auth.json"))
        return found


def hosted() -> Agent:
    """The agent that hermes-host set up on this machine."""
    try:
        return Agent(pwd.getpwnam(layout.USER), layout.HERMES_HOME, layout.MANAGED)
    except KeyError:
        raise Failure(f"There is no user {layout.USER} yet. Run the whole playbook first.") from None
