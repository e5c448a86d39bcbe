"""Sync and pull as cron jobs.

Hermes would repeat a failed job's alert at every run, cut it short, and reword it as a provider's error. So these
succeed, and print a failure once: what a job prints is delivered as it is.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hermesctl.base import files, record, redact, typed
from hermesctl.base.errors import Failure
from hermesctl.contract.desired import PULL_JOB, Brain
from hermesctl.hermes import records
from hermesctl.hermes.agent import Agent
from hermesctl.services.git import sync, working_copy
from hermesctl.services.git.pull import pull
from hermesctl.services.rehearsal import Rehearsal


@dataclass(frozen=True)
class Failing:
    kind: str
    message: str


def run(agent: Agent, job: str) -> str:
    changed: list[Path] = []
    tasks: dict[str, Callable[[], None]] = {
        "brain": lambda: changed.extend(sync.run(agent, working_copy.brain_of(agent)))
    }
    if job == PULL_JOB:
        repos = agent.declared.required(Brain).repos
        tasks = {name: partial(pull, agent, Path(each.path), each.branch) for name, each in repos.items()}
    failing = {}
    for name, task in tasks.items():
        try:
            task()
        except (Failure, OSError) as failure:
            kind, secrets = getattr(failure, "kind", str(failure)), agent.secrets()
            failing[name] = Failing(redact.text(kind, secrets), redact.text(str(failure), secrets))
    undelivered = any(each.get("name") == job and each.get("last_delivery_error") for each in agent.cron_jobs())
    reported = {} if undelivered else last_failures(agent, job)
    files.write_record(_record(agent, job), {"failing": typed.dump(failing)}, 0o600)
    news = [each.message for name, each in failing.items() if name not in reported or reported[name].kind != each.kind]
    return "\n".join([*news, *remarks(agent, changed)])


def remarks(agent: Agent, changed: list[Path]) -> list[str]:
    """Return a line for each prompt that a sync has just taken in and Hermes will not use."""
    prompts = {path.resolve() for path in changed if path.suffix == ".md"}
    if not prompts or not (records.is_installed() if agent.is_hosted else agent.launcher.is_file()):
        return []
    try:
        troubles = Rehearsal(agent, {"prompt": {}}).part("prompt")["troubles"]
        lines = [f"{each['file']} {each['what']}." for each in troubles if Path(each["file"]).resolve() in prompts]
    except Failure as failure:
        lines = [f"whether Hermes will use the new files is not known. {failure}"]
    return [redact.printable(redact.text(f"Synced, but {line}", agent.secrets())) for line in lines]


def last_failures(agent: Agent, job: str) -> dict[str, Failing]:
    return record.value(dict[str, Failing], _record(agent, job), "failing") or {}


def _record(agent: Agent, job: str) -> Path:
    return agent.state_dir / f"{job}.json"
