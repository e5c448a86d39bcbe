"""The first release kept one record for each role, and none for each task. This reads them as tasks.

So the audit still finds drift in a role that has not run since, and a task still removes what the earlier run made.
The names here are those of that release, and must not follow later changes of the roles.
"""

from collections.abc import Iterator

from hermesctl.base import files
from hermesctl.base.files import Data
from hermesctl.contract import layout, tasks
from hermesctl.hermes import declared

_ROLES = ("base", "toolchain", "hermes", "mcp", "access", "brain", "config", "cron", "gateway")
_KNOWN_HOSTS = "/etc/ssh/hermes-host.known_hosts"
_SSHD_SETTINGS = """\
authorizedkeysfile /etc/ssh/hermes-host.authorized_keys
authorizedkeyscommand none
trustedusercakeys none
authenticationmethods publickey
"""


def is_here() -> bool:
    return declared.file_of("base").exists()


def retire() -> None:
    """Nothing else reads these two."""
    for role in ("access", "base"):
        files.remove_record(declared.file_of(role))


def as_tasks() -> list[tuple[str, tasks.Task]]:
    """Each with its role."""
    kept = {role: files.read_record(declared.file_of(role)) for role in _ROLES}
    secret_names = kept["config"].get("secret_names", [])
    return [
        (role, tasks.load(module, arguments))
        for role, record in kept.items()
        for module, arguments in (_tasks_of(role, record, secret_names) if record else ())
    ]


def _tasks_of(role: str, record: Data, secret_names: list[str]) -> Iterator[tuple[str, Data]]:
    def some(*names: str) -> Data:
        return {name: record[name] for name in names}

    if "packages" in record:
        yield "packages", {"id": role, "names": record["packages"]}
    match role:
        case "base":
            yield "program", {}
            yield "links", {"id": role, "commands": dict.fromkeys(record["commands"], str(layout.PROGRAM))}
        case "toolchain":
            yield "archives", {"programs": record["archives"]}
            yield "npm", {"id": "npm-tools", "packages": record["npm"]}
            yield "links", {"id": role, "commands": record["links"]}
            yield "docker", some("sandbox") | {"packages": ["docker.io", "docker-cli"]}
        case "hermes":
            yield "release", record | {"installer_packages": ["libatomic1", "xz-utils"]}
        case "mcp":
            yield "npm", {"id": "npm", "packages": record["npm"]}
        case "access":
            server = ["openssh-server"] if record["inbound"] else []
            client = {
                "/etc/ssh/ssh_config.d/hermes-host.conf": record["client_config"].replace("@KNOWN_HOSTS@", _KNOWN_HOSTS)
            }
            yield "packages", {"id": role, "names": ["openssh-client", *server]}
            yield "files", {"id": "ssh-client", "content": client | {_KNOWN_HOSTS: record["known_hosts"] or None}}
            yield "ssh_key", {}
            yield "git_identity", record["git"]
            yield "forgejo_login", {"login": record["forgejo"]}
            yield "sshd", some("inbound") | {"settings": _SSHD_SETTINGS}
        case "brain":
            brain: Data = {"repo": "", "branch": None, "starter": {}} | record | {"secret_names": secret_names}
            yield "clones", {"repos": brain.pop("repos")}
            yield "brain", brain
        case "config":
            yield "plugins", some("plugins")
            yield "swamp", some("swamp", "env", "secret_names")
            yield "configuration", record
        case "cron":
            yield "cron_jobs", record
        case "gateway":
            started = ["hermes-audit.timer", "hermes-egress.service"]
            yield "egress", {"allow": record["egress"], "packages": ["nftables"]}
            yield "units", {"id": role, "content": record["units"], "started": started}
            yield "gateway", some("platforms", "connect_seconds", "stable_seconds")
