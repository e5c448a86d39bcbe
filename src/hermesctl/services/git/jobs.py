"""Sync and pull as cron jobs.

Hermes would repeat a failed job's alert at every run, cut it short, and reword it as a provider's error. So these
succeed, and print a failure once: what a job prints is delivered as it is.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from hermesctl.base import files, record, redact
from hermesctl.base.errors import Failure
from hermesctl.contract.desired import PULL_JOB, Brain
from hermesctl.hermes.agent import Agent
from hermesctl.services.git import post_merge, pull, sync, working_copy


def run(agent: Agent, job: str) -> str:
    changed: list[Path] = []
    tasks: dict[str, Callable[[], None]] = {
        "brain": lambda: changed.extend(sync.run(agent, working_copy.brain_of(agent)))
    }
    if job == PULL_JOB:
        repos = agent.declared.required(Brain).repos
        tasks = {name: partial(pull.run, agent, Path(each.path), each.branch) for name, each in repos.items()}
    failing = {}
    for name, task in tasks.items():
        try:
            task()
        except (Failure, OSError) as failure:
            failing[name] = {"kind": getattr(failure, "kind", str(failure)), "message": str(failure)}
    failing = redact.data(failing, agent.secrets())
    undelivered = any(each.get("name") == job and each.get("last_delivery_error") for each in agent.cron_jobs())
    reported = {} if undelivered else troubles(agent, job)
    files.write_record(_record(agent, job), {"failing": failing}, 0o600)
    news = [each["message"] for name, each in failing.items() if reported.get(name, {}).get("kind") != each["kind"]]
    return "\n".join([*news, *post_merge.remarks(agent, changed)])


def troubles(agent: Agent, job: str) -> files.Data:
    """Return what failed at the job's last run."""
    return record.value(dict[str, dict[str, str]], _record(agent, job), "failing") or {}


def _record(agent: Agent, job: str) -> Path:
    return agent.state_dir / f"{job}.json"
