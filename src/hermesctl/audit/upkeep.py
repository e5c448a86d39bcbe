"""What needs a person from time to time: logins, jobs, the brain and staged skills."""

import time
from collections.abc import Iterator
from datetime import datetime

from hermesctl.audit.subject import Subject
from hermesctl.base import files
from hermesctl.base.errors import BadInput
from hermesctl.base.files import Data
from hermesctl.contract import chain, providers
from hermesctl.contract.desired import PULL_JOB
from hermesctl.contract.findings import Finding, finding
from hermesctl.services.gateway import running
from hermesctl.services.git import jobs, sync
from hermesctl.services.git.repo import Repo
from hermesctl.services.models import followers

_OVERDUE_SECONDS = 900
_UNPUSHED_SECONDS = 3600


def logins(subject: Subject) -> Iterator[Finding]:
    pools = files.read_json(subject.home / "auth.json").get("credential_pool", {})
    for route in chain.of(subject.merged):
        proper = subject.provider(route.provider)
        name, built_in = proper or route.provider, providers.BUILT_IN.get(proper or "", providers.Provider())
        own_key = route.endpoint.get("key_env") or subject.section("providers", name).get("key_env")
        keys = [own_key] if own_key else built_in.keys
        if not (subject.agent.has_login(name) or route.endpoint.get("api_key")):
            if built_in.oauth:
                yield finding(
                    "login.missing", f"{name} is not logged in.", f"On the host, run: {providers.login_command(name)}"
                )
            elif keys and not any(map(subject.variables.get, keys)):
                yield finding("login.missing", f"{name} needs {' or '.join(keys)}.")
        if pools.get(name) and all(map(_is_set_aside, pools[name])):
            yield finding("login.exhausted", f"Hermes has marked each credential of {name} as exhausted or dead.")


def _is_set_aside(credential: Data) -> bool:
    until = credential.get("last_error_reset_at") or (credential.get("last_status_at") or 0) + 3600
    status = credential.get("last_status")
    return status == "dead" or (status == "exhausted" and isinstance(until, int | float) and until > time.time())


def cron(subject: Subject) -> Iterator[Finding]:
    catching_up = any(each.seconds < 300 for each in running.gateways() if each.home == subject.home)
    primary = next(iter(chain.of(subject.merged)), None)
    for job in subject.agent.cron_jobs():
        name = job.get("name") or job.get("id")
        if not job.get("enabled", True) or job.get("state") in ("paused", "completed"):
            continue
        if job.get("last_status") not in (None, "ok") or job.get("last_delivery_error"):
            yield finding(
                "cron.failed", f"The last {'delivery' if job.get('last_status') == 'ok' else 'run'} of {name} failed."
            )
        due = job.get("next_run_at")
        if due and time.time() - datetime.fromisoformat(due).timestamp() > _OVERDUE_SECONDS and not catching_up:
            yield finding("cron.overdue", f"{name} was due at {due}.")
        scripts = (subject.home / "scripts").resolve()
        script = (scripts / job["script"]).resolve() if job.get("script") else None
        if script and not (script.is_file() and script.is_relative_to(scripts)):
            yield finding("cron.unrunnable", f"The script of {name} is missing, or leads outside {scripts}.")
        if job.get("deliver") == "local":
            yield finding("cron.unrunnable", f"{name} delivers to `local`, so its failure would reach nobody.")
        if primary and followers.was_made_under_another(job, primary) and subject.hermes["cron"]["reads_snapshots"]:
            yield finding("cron.unrunnable", f"{name} was made under another model, and Hermes may skip it.")
    clones = subject.agent.declared.brain()
    for trouble in jobs.troubles(subject.agent, PULL_JOB).values() if clones and clones.repos else ():
        yield finding("cron.failed", trouble["message"])


def brain(subject: Subject) -> Iterator[Finding]:
    try:
        path = sync.brain_of(subject.agent)
    except BadInput:
        return
    outcome = sync.last_outcome(path)
    if trouble := outcome.get("trouble"):
        yield finding("brain.unpushed", trouble)
    elif path.is_dir():
        git = Repo(path, subject.agent.environment())
        unpushed = git.attempt("log", "--format=%ct", "HEAD", "--not", "--remotes").stdout.split()
        dirty = [path / name for name in sync.dirty(git, sync.skills_of(subject.agent))]
        times = [*map(float, unpushed), *(each.stat().st_mtime for each in dirty if each.exists())]
        if times and time.time() - min(times) > _UNPUSHED_SECONDS:
            yield finding("brain.unpushed", f"{path} has work of more than an hour ago that its remote lacks.")


def staged_skills(subject: Subject) -> Iterator[Finding]:
    if staged := list(subject.home.glob("pending/skills/*.json")):
        yield finding("skills.staged", f"Skill writes that await an owner's review: {len(staged)}.")
