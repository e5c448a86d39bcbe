"""What the agent relies on besides models: packages, tools, variables, its terminal and the folders that it writes."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from hermesctl.audit.context import AuditContext
from hermesctl.base import files, process, tree
from hermesctl.contract import features, layout, shebang, withheld
from hermesctl.contract.findings import Finding, finding, some
from hermesctl.hermes import records

_WRITTEN = ("*/", "cron/*/", "*.db", "cron/*.db", "cron/jobs.json", "logs/*.log", "memories/*.md", "sessions/*.json")
_ONLY_READ = ("plugins", "hooks", "scripts", "hermes-agent")


def packages(context: AuditContext) -> Iterator[Finding]:
    started_with = context.gateway.variables if context.gateway else {}
    installs_on_use = tree.get(context.merged, ("security", "allow_lazy_installs"), True)
    if installs_on_use and not started_with.get("HERMES_DISABLE_LAZY_INSTALLS"):
        return
    providers = [route["proper"] for route in context.rehearsed("routes")["routes"] if not route["is_own"]]
    present = [name for name, value in context.variables.items() if value]
    for key, feature in features.chosen(context.merged, providers, present):
        if feature in context.known_keys.lacks:
            yield finding("feature.missing", f"{tree.dotted(key)} {features.cannot_work(feature)}")


def references(context: AuditContext) -> Iterator[Finding]:
    for key, name in context.rehearsed("dependencies")["unresolved"]:
        yield finding("config.unresolved", f"{key} refers to ${{{name}}}, which is not set.")


def terminal(context: AuditContext) -> Iterator[Finding]:
    has_one = any("terminal" in each["toolsets"] for each in context.rehearsed("tools")["platforms"].values())
    if has_one and (reason := context.rehearsed("dependencies")["terminal"]):
        yield finding("terminal.broken", f"The terminal runs no command. {reason}", about="")


def secrets_for_the_terminal(context: AuditContext) -> Iterator[Finding]:
    present = [name for name in context.rehearsed("dependencies")["withheld"] if context.variables.get(name)]
    texts = {f"The cron job {job.get('name')}": str(job.get("prompt") or "") for job in context.jobs}
    for job in context.jobs if present else ():
        if job.get("script") and (path := context.home / "scripts" / job["script"]).is_file():
            behind = path.with_name(shebang.file_behind(path.name, files.read_any_text(path)))
            texts[f"The script of {job.get('name')}"] = files.read_any_text(behind) if behind.is_file() else ""
    texts |= {f"The skill {name}": text for name, text in (context.declared.skills if context.declared else {}).items()}
    for name in context.declared.skill_folders if context.declared and present else ():
        paths = filter(Path.is_file, (layout.SKILLS / name).rglob("*"))
        texts[f"The skill {name}"] = "\n".join(map(files.read_any_text, paths))
    uses = {place: withheld.used_in(text, present) for place, text in texts.items()}
    uses["terminal.env_passthrough"] = withheld.passed_through(context.merged, present)
    for place, names in uses.items():
        if names:
            yield finding("secrets.withheld", f"{place} {withheld.in_vain(names)}")


def folders(context: AuditContext) -> Iterator[Finding]:
    paths = (context.home, *(path for pattern in _WRITTEN for path in context.home.glob(pattern)))
    closed = [
        path
        for path in paths
        if path.name not in _ONLY_READ
        and path.exists()
        and not os.access(path, os.R_OK | os.W_OK | (os.X_OK if path.is_dir() else 0), effective_ids=True)
    ]
    closed += [path for name in ("sessions", "logs", "cron", "memories") if (path := context.home / name).is_file()]
    if closed:
        yield finding("files.unwritable", f"Hermes cannot write to {some(closed)}.")


def writable_paths(context: AuditContext) -> Iterator[Finding]:
    """Write to each declared folder, as the agent and through the mounts that the running gateway has."""
    declared = context.agent.declared.gateway()
    for path in declared.writable_paths if declared and context.gateway else ():
        assert context.gateway
        real = Path(path).resolve()
        inside = Path(f"/proc/{context.gateway.pid}/root{real}")
        try:
            with context.agent.acting():
                if not os.path.samestat(real.stat(), inside.stat()):
                    yield finding("files.mount", f"Inside the gateway's unit, {path} is another folder than outside.")
                    continue
                with tempfile.NamedTemporaryFile(prefix=".hermes-audit-", dir=inside) as stream:
                    stream.write(b"\n")
        except OSError as error:
            yield finding("files.mount", f"The agent cannot write to {path}: {error.strerror}.", about=path)


def toolchain(context: AuditContext) -> Iterator[Finding]:
    agent = context.agent
    if records.installed_release().installer if agent.is_hosted else (agent.home / "tools/facts.json").exists():
        result = process.attempt([agent.launcher, "pm", "doctor"], env=agent.environment(), timeout=300)
        if result.returncode:
            failing = [line for line in result.stdout.splitlines() if line.lstrip().startswith("✗")]
            yield finding("release.toolchain", "; ".join(failing) or process.last_lines(result.stderr, 1), about="")
