"""Keeping the agent's own cron jobs running under a new primary.

Hermes 0.19 notes the model under which a job was made, its snapshot, and skips the job under any other.
"""

from dataclasses import dataclass

from hermesctl import bridge
from hermesctl.base import log, redact, tree
from hermesctl.base.files import Data
from hermesctl.contract import chain, stored_jobs
from hermesctl.contract.chain import Route
from hermesctl.contract.findings import some
from hermesctl.hermes.agent import Agent, DamagedJobs
from hermesctl.services.models import pinned_models, prices

_NO_SNAPSHOT: Data = {"model_snapshot": None, "provider_snapshot": None}


@dataclass(frozen=True)
class Move:
    id: str
    name: str
    to: str  # the model, and how it is billed
    fields: Data

    def __str__(self) -> str:
        return f"The agent's cron job {self.name} keeps running, on {self.to}."


def moves(agent: Agent, config: Data) -> list[Move]:
    """Return what has to change in the jobs whose snapshot is not the primary of this config."""
    return [
        _move(agent, config, job, primary)
        for primary in chain.of(config)[:1]
        for job in _with_a_model(agent)
        if pinned_models.was_made_under_another(job, primary)
    ]


def make(agent: Agent, listed: list[Move], *, reads_snapshots: bool = True) -> None:
    if listed:
        fields = {each.id: each.fields if reads_snapshots else _NO_SNAPSHOT for each in listed}
        bridge.call(agent, "models", {"jobs": fields})


def newly_metered(agent: Agent, config: Data, moved: list[Move]) -> list[str]:
    """Name the other jobs that go with a new primary, if that one is metered."""
    primary = chain.of(config)[0]
    if tree.get(config, ("cron", "model"), None) or prices.billing_of(agent, primary, config) != "metered":
        return []
    named = {each.name for each in moved}
    names = {_name(job) for job in _with_a_model(agent) if not stored_jobs.has_a_route(job)} - named
    return [f"These cron jobs go with the primary to {primary} (metered): {some(names)}."] if names else []


def _move(agent: Agent, config: Data, job: Data, primary: Route) -> Move:
    # With a new snapshot, Hermes still guards the job against a `/model --global` in a chat.
    fields = _NO_SNAPSHOT | {"model_snapshot": None if "${" in primary.model else primary.model}
    if stored_jobs.has_a_route(job):  # half of one, which would not go together with the other half of the new primary
        earlier = {key: job.get(f"{key}_snapshot") for key in ("model", "provider") if not job.get(key)}
        fields = _NO_SNAPSHOT | {key: value for key, value in earlier.items() if value != "custom"}
    own = {key: value for key in ("model", "provider") if (value := (job | fields).get(key))}
    route = Route.from_entry({"provider": primary.provider, "model": primary.model} | own) if own else primary
    return Move(str(job.get("id")), _name(job), f"{route} ({prices.billing_of(agent, route, config)})", fields)


def _with_a_model(agent: Agent) -> list[Data]:
    with log.ignoring(DamagedJobs, OSError):  # the audit says so
        return [job for job in agent.cron_jobs() if not job.get("no_agent") and job.get("state") != "completed"]
    return []


def _name(job: Data) -> str:
    return redact.printable(stored_jobs.name_of(job))
