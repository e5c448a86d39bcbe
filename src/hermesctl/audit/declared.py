"""The host against its declaration: what differs, and what is there besides."""

from collections.abc import Iterator
from pathlib import Path

from hermesctl import resources
from hermesctl.audit.subject import Subject
from hermesctl.base import envfile, files, tree
from hermesctl.base.errors import BadInput
from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks
from hermesctl.contract.chain import CHAIN_KEYS
from hermesctl.contract.desired import PARTS, Config
from hermesctl.contract.findings import Finding, finding, some
from hermesctl.hermes import applied, approvals
from hermesctl.hermes.declared import file_of
from hermesctl.services.git.bundled import name_of
from hermesctl.services.git.repo import Repo

_HERMES_OWN_KEYS = ("_config_version", "onboarding")


def drift(subject: Subject) -> Iterator[Finding]:
    """The tasks on record, in check mode. The values of secrets are not on record, so those in place stand for them."""
    if not subject.agent.is_hosted:
        return
    keys, present = applied.on_record(), envfile.read(subject.agent.managed_dir / ".env")
    lost = [str(file_of(part)) for part in PARTS if not file_of(part).exists()]
    if lost := lost + [
        f"the task {cls.module}" for cls in (tasks.Configuration, tasks.Gateway) if cls.module not in keys
    ]:
        yield finding("drift", f"What was declared is not on record, so it cannot be compared: {some(lost)}.")
    for task in filter(None, map(applied.read, keys)):
        run = Run(check=True, secrets={name: present.get(name, "") for name in task.secrets()})
        try:
            resources.apply(task, run)
        except BadInput:
            continue  # the check of the syntax says so
        who, fix = "A converge", None
        if task.is_users_own:
            who = f"Your task {task.key.replace(tasks.OWN, '', 1)}"
            fix = f"Run the task again. If you have deleted it or changed its id: rm {applied.file_of(task.key)}"
        for change in (change for change in run.changes if change.is_drift):
            keys_that_differ = f" ({some(change.keys)})" if change.keys else ""
            yield finding("drift", f"{who} would {change.what}{keys_that_differ}.", fix)


def extras(subject: Subject) -> Iterator[Finding]:
    approved = approvals.read()
    for kind, found in undeclared(subject).items() if subject.declared else ():
        if new := [name for name, digest in found.items() if approved.get(kind, {}).get(name) != digest]:
            yield finding(f"undeclared.{kind}", f"Nobody declared or approved: {some(new)}.")


def approve(subject: Subject) -> list[str]:
    """Accept what is there now. A later change to any of it is reported again."""
    with subject.agent.acting():
        found = undeclared(subject)
    approvals.write(found)
    return [f"{kind} {name}" for kind, names in found.items() for name in names]


def undeclared(subject: Subject) -> dict[str, dict[str, str]]:
    """By kind, each name with a digest of its content."""
    agent, defaults = subject.agent, subject.hermes["defaults"]
    declared, cron = agent.declared.required(Config), agent.declared.cron()
    settings = {
        tree.dotted(key): value
        for key, value in tree.leaves(subject.config)
        if tree.get(declared.home, key) is tree.MISSING
        and value not in (tree.get(defaults, key), None, [], "")
        and key[0] not in _HERMES_OWN_KEYS
        and not any(key[: len(owned)] == owned for owned in CHAIN_KEYS)
    }
    jobs = {
        str(job.get("name")): [job.get(key) for key in ("prompt", "script", "schedule", "deliver")]
        for job in agent.cron_jobs()
        if job.get("name") not in (cron.jobs if cron else ()) and job.get("state") != "completed"
    }
    plugins = [path for folder in ("plugins", "hooks") for path in (subject.home / folder).glob("[!.]*")]
    found = {
        "config": settings,
        "cron": jobs,
        "env": dict.fromkeys(subject.own_variables),
        "plugin": {path.name: None for path in plugins if not path.resolve().is_relative_to(layout.OPT)},
        "skill": _skills(subject),
    }
    return {kind: {name: files.digest(value) for name, value in named.items()} for kind, named in found.items()}


def _skills(subject: Subject) -> files.Data:
    """Those in the brain's remote are there for the owner to read."""
    brain, folder = subject.agent.declared.brain(), subject.home / "skills"
    pushed = []
    if brain and brain.path and Path(brain.path).is_dir():
        git = Repo(Path(brain.path), subject.agent.environment())
        pushed = git.attempt("ls-tree", "-rz", "--name-only", f"origin/{git.branch()}:skills").stdout.split("\0")
    bundled = [line.partition(":")[0] for line in files.read_text(folder / ".bundled_manifest").splitlines()]
    skills = (path.relative_to(folder) for path in folder.glob("**/SKILL.md"))
    return {
        str(path.parent): (folder / path).read_bytes()
        for path in skills
        if str(path) not in pushed and not path.parts[0].startswith(".") and name_of(folder / path) not in bundled
    }
