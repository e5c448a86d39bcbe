"""What stays on its old model after a switch."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import suppress

from hermesctl.base import files
from hermesctl.base.files import Data
from hermesctl.contract import providers
from hermesctl.contract.chain import Route
from hermesctl.hermes import database
from hermesctl.hermes.agent import Agent


def left_behind(agent: Agent, primary: Route, cron: Data) -> list[str]:
    """`cron` is how this release chooses a job's model, by `bridge.models.cron_rules`."""
    return [*_jobs(agent, primary, cron), *_chats(agent, primary)]


def was_made_under_another(job: Data, primary: Route) -> bool:
    model, provider = (None if job.get(key) else job.get(f"{key}_snapshot") for key in ("model", "provider"))
    is_own_endpoint = provider == "custom" and primary.provider not in providers.IN_EVERY_RELEASE
    return not primary.is_named(model or primary.model, None if is_own_endpoint else provider)


def _jobs(agent: Agent, primary: Route, cron: Data) -> Iterator[str]:
    wanted = {"model": primary.model.lower(), "provider": primary.provider.lower()}
    if pins := [value for key, value in cron["for_all_jobs"].items() if value and str(value).lower() != wanted[key]]:
        pinned = " on ".join(map(str, pins))
        yield (
            f"Cron jobs will not follow: cron.model or cron.model_provider keeps them on {pinned}, "
            "unless a job has a model of its own."
        )
    for job in agent.cron_jobs():
        if job.get("no_agent") or job.get("state") == "completed":
            continue
        name = job.get("name") or job.get("id")
        if pins := [job[key] for key in wanted if str(job.get(key) or wanted[key]).lower() != wanted[key]]:
            yield f"The cron job {name} will not follow: it is pinned to {' on '.join(pins)}."
        elif cron["reads_snapshots"] and was_made_under_another(job, primary):
            yield (
                f"The cron job {name} will not follow: it was made under {job.get('model_snapshot')}, and Hermes 0.19 "
                "skips it under another model. Ask the agent to pin its model, or declare it in the inventory."
            )


def _chats(agent: Agent, primary: Route) -> Iterator[str]:
    sessions: Data = files.read_json(agent.home / "sessions/sessions.json")
    with suppress(sqlite3.Error, ValueError), database.reading(agent.home / "state.db") as connection:
        rows = connection.execute("SELECT session_key, entry_json FROM gateway_routing")
        sessions |= {key: json.loads(entry) for key, entry in rows}
    for key, session in sessions.items():
        pin = session.get("model_override") if isinstance(session, dict) else None
        if pin and not primary.is_named(pin.get("model", ""), pin.get("provider")):
            yield f"The chat {key} will not follow: /model pinned it to {pin.get('model')}. Send /new there."
