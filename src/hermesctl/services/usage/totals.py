"""The running totals: the broker's, and Hermes' own, one for each session, model and task and none for a day."""

import pwd
import re
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from hermesctl.base import files, log, process
from hermesctl.base.errors import Failure
from hermesctl.broker import meter
from hermesctl.contract import billing, layout
from hermesctl.hermes import brokered, database
from hermesctl.hermes.agent import Agent, DamagedJobs

_ROWS = """
SELECT CAST(session_id AS TEXT), CAST(model AS TEXT), CAST(billing_provider AS TEXT), CAST(billing_base_url AS TEXT),
       billing_mode, task, cost_status, CAST(coalesce(first_seen, last_seen, 0) AS REAL),
       CAST(coalesce(last_seen, 0) AS REAL), CAST(api_call_count AS INT),
       CAST(input_tokens + cache_read_tokens + cache_write_tokens AS INT), CAST(cache_read_tokens AS INT),
       CAST(output_tokens AS INT), CAST(estimated_cost_usd AS REAL)
FROM session_model_usage WHERE coalesce(last_seen, 0) >= ?
"""
_PROVIDER = """
SELECT billing_provider FROM session_model_usage
WHERE session_id = ? AND task = '' AND rtrim(billing_base_url, '/') = rtrim(?, '/')
"""
_MOST_ANCESTORS = 200  # each compression of a chat begins a new session


@dataclass(frozen=True)
class Total:
    key: str
    provider: str
    model: str
    address: str
    source: str
    status: str | None  # how Hermes has priced its last call
    first_seen: float
    last_seen: float
    figures: tuple[int, int, int, int, float]  # calls; input, cached and output tokens; dollars


def changed_since(agent: Agent, since: float) -> list[Total]:
    """Return the totals that Hermes has written since then. Call this with the agent's rights."""
    path = agent.home / "state.db"
    try:
        if path.is_file():
            with database.reading(path) as connection:
                return list(_totals(agent, connection, since))
    except sqlite3.Error as error:
        raise Failure(f"The usage in {path} cannot be read: {error}") from None
    return []


def at_the_broker() -> tuple[set[str], list[meter.Total]]:
    """Return the providers whose keys the broker holds, and its totals."""
    if not (layout.BROKER_STATE.exists() and (declared := brokered.declared())):
        return set(), []
    with process.acting_as(pwd.getpwnam(layout.BROKER_USER)):
        return {each.provider for each in declared.bindings if each.kind == "model"}, meter.totals()


def _totals(agent: Agent, connection: sqlite3.Connection, since: float) -> Iterator[Total]:
    jobs = {}
    with log.ignoring(DamagedJobs):
        jobs = {job.get("id"): job.get("name") for job in agent.cron_jobs()}

    @cache
    def source_of(session: str) -> str:
        """Return who set a session to work. A delegate's calls count for its parent's source."""
        source = "unknown"
        for _ in range(_MOST_ANCESTORS):
            if job := re.match(r"cron_(.+)_\d{8}_\d{6}", session):
                return f"cron:{jobs.get(job[1]) or job[1]}"
            query = "SELECT CAST(source AS TEXT), CAST(parent_session_id AS TEXT) FROM sessions WHERE id = ?"
            source, session = connection.execute(query, [session]).fetchone() or (source, "")
            if not session or source not in ("subagent", "cron"):
                break
        return source

    if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'sessions'").fetchone():
        return  # Hermes is only just making the file
    for row in connection.execute(_ROWS, [since]):
        session, model, provider, address, mode, task, status, first, last, *figures = row
        key = files.digest([session, model, provider, address, mode, task])[:20]
        if billing.is_unnamed(provider) and address:
            [provider] = connection.execute(_PROVIDER, [session, address]).fetchone() or [provider]
        yield Total(key, provider, model, address, source_of(session), status, first, last, tuple(figures))
