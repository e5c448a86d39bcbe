"""What the agent relies on besides models: packages, variables, its terminal and the folders that it writes."""

import os
from collections.abc import Iterator

from hermesctl.audit.context import AuditContext
from hermesctl.base import files, tree
from hermesctl.contract import features, withheld
from hermesctl.contract.findings import Finding, finding, some

_WRITTEN = ("*/", "cron/*/", "*.db", "cron/*.db", "cron/jobs.json", "logs/*.log", "memories/*.md", "sessions/*.json")
_ONLY_READ = ("plugins", "hooks", "scripts", "hermes-agent")


def packages(subject: AuditContext) -> Iterator[Finding]:
    started_with = subject.gateway.variables if subject.gateway else {}
    installs_on_use = tree.get(subject.merged, ("security", "allow_lazy_installs"), True)
    if installs_on_use and not started_with.get("HERMES_DISABLE_LAZY_INSTALLS"):
        return
    providers = [route["proper"] for route in subject.rehearsed("routes")["routes"] if not route["is_own"]]
    held = [name for name, value in subject.variables.items() if value]
    for key, feature in features.chosen(subject.merged, providers, held):
        if feature in subject.vocabulary.lacks:
            yield finding("feature.missing", f"{tree.dotted(key)} {features.cannot_work(feature)}")


def references(subject: AuditContext) -> Iterator[Finding]:
    for key, name in subject.rehearsed("needs")["unresolved"]:
        yield finding("config.unresolved", f"{key} refers to ${{{name}}}, which is not set.")
    for key, name in subject.rehearsed("needs")["absent"]:
        yield finding("config.unresolved", f"{key} names {name}, which Hermes does not find.", "Correct or remove it.")


def terminal(subject: AuditContext) -> Iterator[Finding]:
    has_one = any("terminal" in each["toolsets"] for each in subject.rehearsed("tools")["platforms"].values())
    if has_one and (reason := subject.rehearsed("needs")["terminal"]):
        yield finding("terminal.broken", f"The terminal runs no command. {reason}")


def secrets_for_the_terminal(subject: AuditContext) -> Iterator[Finding]:
    held = [name for name in subject.rehearsed("needs")["withheld"] if subject.variables.get(name)]
    texts = {f"The cron job {job.get('name')}": str(job.get("prompt") or "") for job in subject.jobs}
    for job in subject.jobs if held else ():
        if job.get("script") and (path := subject.home / "scripts" / job["script"]).is_file():
            texts[f"The script of {job.get('name')}"] = files.read_any_text(path)
    texts |= {f"The skill {name}": text for name, text in (subject.declared.skills if subject.declared else {}).items()}
    uses = {place: withheld.used_in(text, held) for place, text in texts.items()}
    uses["terminal.env_passthrough"] = withheld.passed_through(subject.merged, held)
    for place, names in uses.items():
        if names:
            yield finding("secrets.withheld", f"{place} {withheld.in_vain(names)}")


def folders(subject: AuditContext) -> Iterator[Finding]:
    paths = (subject.home, *(path for pattern in _WRITTEN for path in subject.home.glob(pattern)))
    closed = [
        path
        for path in paths
        if path.name not in _ONLY_READ
        and path.exists()
        and not os.access(path, os.R_OK | os.W_OK | (os.X_OK if path.is_dir() else 0), effective_ids=True)
    ]
    closed += [path for name in ("sessions", "logs", "cron", "memories") if (path := subject.home / name).is_file()]
    if closed:
        yield finding("files.unwritable", f"Hermes cannot write to {some(closed)}.")
