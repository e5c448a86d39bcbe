"""The host against its declaration: what differs, and what is there besides."""

from collections.abc import Iterator
from pathlib import Path

from hermesctl import envfile, files, layout, tree
from hermesctl.audit.catalogue import Finding, finding, some
from hermesctl.audit.subject import Subject
from hermesctl.errors import BadInput
from hermesctl.git.bundled import name_of
from hermesctl.git.repo import Repo
from hermesctl.models.chain import CHAIN_KEYS
from hermesctl.steps import STEPS, Run

_HERMES_OWN_KEYS = ("_config_version", "onboarding")
_APPROVED = layout.STATE / "approved.json"


def drift(subject: Subject) -> Iterator[Finding]:
    """The reconcilers, in check mode. The values of secrets are not on record, so those in place stand for them."""
    if not subject.declared:
        return
    present = envfile.read(subject.agent.managed_dir / ".env")
    secrets = {name: present.get(name, "") for name in subject.declared["secret_names"]}
    for step in STEPS:
        run = Run(check=True, secrets=secrets, connection="other")
        if desired := subject.agent.declared(step):
            try:
                run.step(step, desired)
            except BadInput:
                continue  # the check of the syntax says so
        for change in (change for change in run.changes if change.is_drift):
            keys = [
                line.partition(":")[0]
                for line in change.after.splitlines()
                if change.what == str(subject.agent.config_file)
            ]
            what = f"rewrite {change.what}" if change.what.startswith("/") else change.what
            yield finding("drift", f"A converge would {what}{f' ({some(keys)})' if keys else ''}.")


def extras(subject: Subject) -> Iterator[Finding]:
    approved = files.read_record(_APPROVED)
    for kind, found in undeclared(subject).items() if subject.declared else ():
        if new := [name for name, digest in found.items() if approved.get(kind, {}).get(name) != digest]:
            yield finding(f"undeclared.{kind}", f"Nobody declared or approved: {some(new)}.")


def approve(subject: Subject) -> list[str]:
    """Accept what is there now. A later change to any of it is reported again."""
    with subject.agent.acting():
        found = undeclared(subject)
    files.write_record(_APPROVED, found)
    return [f"{kind} {name}" for kind, names in found.items() for name in names]


def approve_settings(values: dict[tree.KeyPath, object]) -> None:
    """Those that hermes-host itself has put into the agent's config."""
    approved = files.read_record(_APPROVED)
    digests = {tree.dotted(key): files.digest(value) for key, value in values.items()}
    files.write_record(_APPROVED, approved | {"config": approved.get("config", {}) | digests})


def undeclared(subject: Subject) -> dict[str, dict[str, str]]:
    """By kind, each name with a digest of its content."""
    agent, declared, defaults = subject.agent, subject.declared, subject.hermes["defaults"]
    settings = {
        tree.dotted(key): value
        for key, value in tree.leaves(subject.config)
        if tree.get(declared["home"], key) is tree.MISSING
        and value not in (tree.get(defaults, key), None, [], "")
        and key[0] not in _HERMES_OWN_KEYS
        and not any(key[: len(owned)] == owned for owned in CHAIN_KEYS)
    }
    jobs = {
        str(job.get("name")): [job.get(key) for key in ("prompt", "script", "schedule", "deliver")]
        for job in agent.cron_jobs()
        if job.get("name") not in agent.declared("cron").get("jobs", ()) and job.get("state") != "completed"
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
    brain, folder = subject.agent.declared("brain").get("path"), subject.home / "skills"
    pushed = []
    if brain and Path(brain).is_dir():
        git = Repo(Path(brain), subject.agent.environment())
        pushed = git.attempt("ls-tree", "-rz", "--name-only", f"origin/{git.branch()}:skills").stdout.split("\0")
    bundled = [line.partition(":")[0] for line in files.read_text(folder / ".bundled_manifest").splitlines()]
    skills = (path.relative_to(folder) for path in folder.glob("**/SKILL.md"))
    return {
        str(path.parent): (folder / path).read_bytes()
        for path in skills
        if str(path) not in pushed and not path.parts[0].startswith(".") and name_of(folder / path) not in bundled
    }
