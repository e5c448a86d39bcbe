"""What this host has besides its declaration, as JSON for `hermes-host export`, which takes the secrets out."""

import json
from collections.abc import Iterator
from pathlib import Path

from hermesctl.audit import undeclared
from hermesctl.audit.context import AuditContext
from hermesctl.base import files, record, redact, tree, yamledit, yamlfile
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract import chain, command_allowlist
from hermesctl.contract.desired import Config
from hermesctl.hermes import agent


def main() -> None:
    hosted = agent.require_root("it reads the host's records")
    print(json.dumps(found(AuditContext(hosted, None, ["release"])), default=str, skipkeys=True))


def found(context: AuditContext) -> Data:
    if context.syntax_errors:
        raise Failure("\n".join(context.syntax_errors))
    hosted, declared = context.agent, context.agent.declared.required(Config)
    secrets = hosted.named_secrets()
    with hosted.acting():
        names = undeclared.by_kind(context)
        ids = record.value(dict[str, str], hosted.state_dir / "cron-ids.json", "ids") or {}
        jobs = [job for job in hosted.cron_jobs() if not (_is_declared(context, job, ids) or context.is_reminder(job))]
        scripts = dict(_scripts(hosted.home / "scripts", jobs))
    live = chain.of(context.config)
    answer: Data = {
        "config": context.config,
        "settings": list(_settings(context.config, declared.home, set(names["config"]))),
        "is_switched": bool(live) and live != list(map(chain.Route.from_entry, declared.models)),
        "variables": context.own_variables,
        "jobs": jobs,
        "scripts": scripts,
        **{kind: list(names[kind]) for kind in ("command", "plugin", "skill", "unit")},
    }
    # To be recognised, a secret has to be known. Only those are sent that stand in the answer anyway.
    text = json.dumps(answer, default=str, skipkeys=True, ensure_ascii=False)
    its_own = context.own_variables.keys() - {*declared.secret_names}
    shown = {value for value in secrets if any(form in text for form in redact.to_look_for([value]))}
    return answer | {"secrets": {value: secrets[value] for value in sorted(shown) if secrets[value] not in its_own}}


def _is_declared(context: AuditContext, job: Data, ids: dict[str, str]) -> bool:
    """Return whether a converge has made this job. The agent can give its own a declared job's name."""
    return context.is_declared_job(job) and ids.get(job["name"]) in (None, job.get("id"))


def _settings(config: Data, declared: Data, added: set[str]) -> Iterator[tuple[tree.KeyPath, object, bool]]:
    """Yield each setting that was added or changed, with its value and whether it is declared."""
    for key, value in tree.leaves(config):
        wanted = tree.get(declared, key)
        is_changed = wanted is not tree.MISSING and not yamledit.same(wanted, value) and key[0] != command_allowlist.KEY
        if is_changed or tree.dotted(key) in added:
            yield key, value, is_changed


def _scripts(folder: Path, jobs: list[Data]) -> Iterator[tuple[str, str]]:
    """Yield the jobs' scripts, with a character for each byte."""
    for path in (folder / str(job["script"]) for job in jobs if job.get("script")):
        is_inside = folder in path.parents and ".." not in path.parts
        if is_inside and len(path.name) <= 200 and path.is_file() and path.stat().st_size <= yamlfile.MAX_BYTES:
            yield str(path.relative_to(folder)), files.read_bytes(path).decode("latin-1")
