"""All that hermesctl knows of how the earlier releases of hermes-host, a9acddc and eed80a4, stored their data.

`read` returns the record of a task or of a part in today's form, so `--check`, the audit and the host's commands need
no migration. A converge calls `run`, which stores that form. The names here are those of the earlier releases, and
must not follow later changes of the roles.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

from hermesctl.base import envfile, files, log, process, typed
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.base.run import Run
from hermesctl.contract import layout

# The units of eed80a4 call these commands. They still answer, as a kill or a rollback can leave such a unit in place.
RENAMED_COMMANDS = {"run-watch": "run-scheduled-audit", "run-check": "run-monitor", "run-way-back": "run-undo"}
_RETIRED_TASKS = ("withdraw",)  # eed80a4 kept a record of it, and it is no resource any more

# a9acddc kept one record for each role, as desired/ROLE.json, and none for each task.
_ROLES = ("base", "toolchain", "hermes", "mcp", "access", "brain", "config", "cron", "gateway")
_MOVED_INTO_ROLES = {
    "toolchain": ("links",),
    "mcp": ("packages",),
    "brain": ("starter",),
    "gateway": ("units", "connect_seconds", "stable_seconds", "idle_seconds"),
}
_KNOWN_HOSTS = "/etc/ssh/hermes-host.known_hosts"
_SSHD_SETTINGS = """\
authorizedkeysfile /etc/ssh/hermes-host.authorized_keys
authorizedkeyscommand none
trustedusercakeys none
authenticationmethods publickey
"""
_BY_NAME_ALONE = files.digest(None)  # how a9acddc approved variables and plugins


def run(run: Run) -> None:
    """Store in today's form what an earlier release has left. In check mode, write nothing.

    Call it once today's hermesctl is installed, as an earlier one lacks the commands that the units call afterwards.
    """
    if run.check:
        return
    # The order lets a run that is killed start over: a record is written before the one that it is made from.
    names = [
        *(f"applied/{key}" for key in (*_tasks_of_the_roles(), *_RETIRED_TASKS)),
        *(f"desired/{role}" for role in ("base", "access", *_MOVED_INTO_ROLES)),
    ]
    for path in map(_file, names):
        if (record := read(path)) == files.read_record(path):
            continue
        if record:
            files.write_record(path, record)
        else:
            files.remove_record(path)
    _rename_commands_in_units()
    _split_the_audits_record()
    with log.ignoring(Failure, OSError):  # the audit names a broken file, and the next converge tries again
        _bind_approvals_to_content()


def read(path: Path) -> Data:
    """Return one of root's records in today's form, which is empty if today's release would have none."""
    match path.parent.name, path.stem:
        case "applied", key if key in _RETIRED_TASKS:
            return {}
        case "desired", "base" | "access":
            return {}
        case "applied", key if key in (of_the_roles := _tasks_of_the_roles()):
            return of_the_roles[key]
        case "desired", role:
            moved = _MOVED_INTO_ROLES.get(role, ())
            return {name: value for name, value in files.read_record(path).items() if name not in moved}
    return files.read_record(path)


def task_keys(stored: Iterable[str]) -> list[str]:
    """Return the key of each task on record, given the names of the files in applied/."""
    return sorted({*stored, *_tasks_of_the_roles()} - {*_RETIRED_TASKS})


def approves_any_content(kind: str, digest: str | None) -> bool:
    """Return whether this is an approval by name alone, which stands until a converge binds it to the content."""
    return kind in ("env", "plugin") and digest == _BY_NAME_ALONE


def renew_gitignore(repo: Path, run: Run) -> None:
    """Stop the .gitignore of an earlier starter from ignoring every *.lock, such as a skill's uv.lock.

    The brain's resource calls this, as the file arrives with a clone, on a new host too.
    """
    text = files.read_any_text(path := repo / ".gitignore")
    if text.startswith("*.lock\n*.tmp\n*.bak\n*.bak.*\n") and run.change(f"let lock files of skills into {repo}"):
        files.write(path, text.replace("*.lock", "*.*.lock\n.*lock\nauth.lock\ngateway.lock", 1), 0o600)


def allow_bundled_skills(home: Path, run: Run) -> bool:
    """Remove the empty marker by which a9acddc turned off Hermes' own skills, and return whether it did.

    The brain's resource calls this, as it then has Hermes bring the skills. `hermes skills opt-out` writes text.
    """
    marker = home / ".no-bundled-skills"
    if marker.exists() and not marker.stat().st_size and run.change("give the agent Hermes' own skills again"):
        marker.unlink()
        return True
    return False


def _file(name: str) -> Path:
    return layout.STATE / f"{name}.json"


def _rename_commands_in_units() -> None:
    """Rewrite the timers' units and then their record, so that the audit sees no drift if their role does not run."""

    def renamed(text: str) -> str:
        for old, new in RENAMED_COMMANDS.items():
            text = text.replace(f"/hermesctl {old}\n", f"/hermesctl {new}\n")
        return text

    record = files.read_record(path := _file("applied/units.gateway"))
    content = record.get("arguments", {}).get("content", {})
    if outdated := [name for name, text in content.items() if text and renamed(text) != text]:
        for name in outdated:
            content[name] = renamed(content[name])
            if text := files.read_any_text(layout.UNITS / name):  # a masked or a deleted unit stays so
                files.write(layout.UNITS / name, renamed(text))
        process.output(["systemctl", "daemon-reload"])
        files.write_record(path, record)


def _bind_approvals_to_content() -> None:
    from hermesctl.hermes import agent, approvals, extensions  # not at the top, as they read through this module

    approved = approvals.read()
    by_name = [
        (kind, name) for kind in approved for name, it in approved[kind].items() if approves_any_content(kind, it)
    ]
    if by_name:
        with (hosted := agent.hosted()).acting():
            found: Data = {"env": envfile.read(hosted.home / ".env"), "plugin": extensions.undeclared(hosted)}
        for kind, name in by_name:
            approved[kind][name] = files.digest(found[kind][name]) if name in found[kind] else ""
        approvals.write(hosted, approved)


def _split_the_audits_record() -> None:
    """Turn the alerts that a9acddc kept under `told` into findings, and into alerts that the monitor has sent."""
    from hermesctl.contract.findings import CATALOGUE, finding  # not at the top, to save each command start-up time

    for path in (layout.RUN / "hermes-host-audit.json", _file("watch")):
        if (told := (record := files.read_record(path)).pop("told", None)) is None:
            continue
        if not files.has_record(_file("check")):
            files.write_record(_file("check"), {"told": {name: {"since": 0, "look": "audit"} for name in told}})
        texts = {
            name: told[name].removeprefix(f"{name}: ") for name in told.keys() & CATALOGUE.keys() - {"model.probe"}
        }
        record.setdefault("findings", [finding(name, texts[name], fails=True).as_json() for name in sorted(texts)])
        probe = {route: text.removeprefix("model.probe: ") for route, text in record.get("probe", {}).items()}
        files.write_record(path, record | {"probe": probe, "probed_at": int(record.get("probed_at", 0))})


def _tasks_of_the_roles() -> dict[str, Data]:
    """Return, by key, the tasks that the records of a9acddc stand for. They count until desired/base.json is gone."""
    if not _file("desired/base").exists():
        return {}
    from hermesctl.contract import tasks  # not at the top, to save each command start-up time

    kept = {role: files.read_record(_file(f"desired/{role}")) for role in _ROLES}
    found = (
        (tasks.load(module, arguments), role)
        for role, record in kept.items()
        for module, arguments in (
            _tasks_of_a_role(role, record, kept["config"].get("secret_names", [])) if record else ()
        )
    )
    return {task.key: typed.dump(tasks.Step.of(task, role)) for task, role in found}


def _tasks_of_a_role(role: str, record: Data, secret_names: list[str]) -> Iterator[tuple[str, Data]]:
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
            yield "release", record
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
