"""Our own figures by day, from the growth of Hermes' totals, and the broker's, between two samples."""

import operator
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

from hermesctl.base import files, typed
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.broker import meter
from hermesctl.contract import actions, billing, layout
from hermesctl.hermes import spend
from hermesctl.hermes.agent import Agent
from hermesctl.services.usage import totals

_MOST_ROWS = 50_000
_IDLE_SECONDS = 90 * 86400  # after which a session's last totals are forgotten
_OVERLAP_SECONDS = 3600  # Hermes may write a total some time after the time that it gives it
_FIGURES = ("calls", "input_tokens", "cached_tokens", "output_tokens", "usd")
_SUMS = ", ".join(f"sum({name}) AS {name}" for name in _FIGURES[:-1])
_COST = "sum(usd) FILTER (WHERE is_priced) AS usd, total(calls) FILTER (WHERE NOT is_priced) AS unpriced_calls"
_KIND_OF_SOURCE = "iif(source LIKE 'cron:%', 'cron', source)"
_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS seen (key PRIMARY KEY, last_seen, {", ".join(_FIGURES)}) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS days (day, provider, model, source, billing, is_priced, {", ".join(_FIGURES)},
                   PRIMARY KEY (day, provider, model, source, billing, is_priced)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS samples (id PRIMARY KEY, last);
PRAGMA user_version = {files.SCHEMA};
COMMIT;
"""
_ADD = "ON CONFLICT DO UPDATE SET " + ", ".join(f"{name} = {name} + excluded.{name}" for name in _FIGURES)


def sample(agent: Agent) -> None:
    """Count what has been used since the last sample. On our hosts only root can; others get the last figures."""
    if agent.is_hosted and os.geteuid() != 0:
        return
    now = time.time()
    if agent.is_hosted:
        spend.set_a_damaged_ledger_aside()
    with agent.acting():
        entries = billing.resolved(spend.entries(), agent.variables()) if agent.is_hosted else []
    with _opened(agent) as ledger, ledger:
        ledger.execute("BEGIN IMMEDIATE")
        [last] = ledger.execute("SELECT last FROM samples").fetchone() or [None]
        with agent.acting():
            found = totals.changed_since(agent, 0 if last is None else min(last, now) - _OVERLAP_SECONDS)
        held, at_the_broker = totals.at_the_broker() if agent.is_hosted else (set(), [])
        is_news = [_count(ledger, each, entries, now, held, is_first=last is None) for each in found]
        is_news += [_count_the_brokers(ledger, each, now) for each in at_the_broker]
        is_a_new_day = last is None or _day(last) != _day(now)
        if is_a_new_day:
            _prune(ledger, now)
        if is_a_new_day or any(is_news):  # an idle agent causes no write
            ledger.execute("REPLACE INTO samples VALUES (1, ?)", [now])
        if agent.is_hosted:
            if last is None:
                _carry_over(ledger, now)
            files.write_record(layout.SPEND, typed.dump(_periods(ledger, now)))


def take_over(hosted: Agent, restored: Path) -> None:
    """Merge the ledger of a restored history into this one, so that its totals do not count as new use."""
    spend.set_a_damaged_ledger_aside()
    with _opened(hosted) as ledger:
        if restored.exists():
            ledger.execute("ATTACH ? AS restored", [str(restored)])
            larger = ", ".join(f"{name} = max({name}, excluded.{name})" for name in _FIGURES)
            for name in ("days", "seen"):
                ledger.execute(
                    f"INSERT INTO {name} SELECT * FROM restored.{name} WHERE 1 ON CONFLICT DO UPDATE SET {larger}"
                )
        ledger.execute("DELETE FROM samples")
    sample(hosted)


def by_day(agent: Agent, days: int) -> list[Data]:
    start = (date.today() - timedelta(days=days - 1)).isoformat()
    return _summed(agent, "day, provider, model, source", "day >= ?", start)


def in_all(agent: Agent) -> list[Data]:
    """Return the sums of all time, which only grow. All jobs count as one source."""
    return _summed(agent, "provider, model, source", "day >= ?", "", _KIND_OF_SOURCE)


def unpriced_today(agent: Agent) -> list[Data]:
    where = "day = ? AND billing IN ('metered', 'unknown') AND NOT is_priced"
    return _summed(agent, "provider, model", where, date.today().isoformat())


def _summed(agent: Agent, keys: str, where: str, value: str, source: str = "source") -> list[Data]:
    if agent.is_hosted and not _file(agent).exists():
        return []
    groups, columns = keys.replace("source", source), keys.replace("source", f"{source} AS source")
    query = f"SELECT {columns}, max(billing) AS billing, {_SUMS}, {_COST} FROM days"
    with _opened(agent) as ledger:
        rows = map(dict, ledger.execute(f"{query} WHERE {where} GROUP BY {groups} ORDER BY {groups}", [value]))
        return [
            row | {"usd": row["usd"] and round(row["usd"], 8), "unpriced_calls": int(row["unpriced_calls"])}
            for row in rows
        ]


def _count(
    ledger: sqlite3.Connection,
    total: totals.Total,
    entries: list[billing.Entry],
    now: float,
    held: set[str],
    *,
    is_first: bool,
) -> bool:
    """Add what one of Hermes' totals has grown by. `held` has the providers whose keys the broker holds."""
    if (before := _seen(ledger, total.key)) == total.figures:
        return False
    _see(ledger, total.key, total.last_seen, total.figures)
    *counts, estimate = (new - old for new, old in zip(total.figures, before or [0] * len(_FIGURES), strict=True))
    was_forgotten = not (before or is_first) and now - total.first_seen > _IDLE_SECONDS
    if min(counts) < 0 or was_forgotten:  # a total shrinks when an older state.db has been put back
        return True
    entry = billing.identify(entries, total.provider, total.model, total.address)
    usd = entry.cost(counts[1:], estimate, total.status)
    # A chat that is older than the ledger must not use up today's cap with all of its past.
    day = _day(min(total.first_seen if is_first else total.last_seen, now))
    row = [day, entry.provider[:100], entry.model[:200], total.source[:100], entry.billing, usd is not None]
    ledger.execute(f"INSERT INTO days VALUES ({', '.join('?' * 11)}) {_ADD}", [*row, *counts, usd or 0.0])
    if held and entry.provider in (*held, "unknown"):
        _settle(ledger, [*row[:3], actions.BROKER, *row[4:]], [-each for each in (*counts, usd or 0.0)], now)
    return True


def _count_the_brokers(ledger: sqlite3.Connection, total: meter.Total, now: float) -> bool:
    key = files.digest([total.key, total.since])[:20]
    before = _seen(ledger, key) or (0,) * len(_FIGURES)
    if before == tuple(total.figures):
        return False
    _see(ledger, key, now, total.figures)
    if min(more := list(map(operator.sub, total.figures, before))) >= 0:  # or an older file was put back
        row = (total.day, total.provider, total.model, actions.BROKER, total.billing, total.is_priced)
        _settle(ledger, row, more, now)
    return True


def _settle(ledger: sqlite3.Connection, row: Sequence[Any], more: list[float], now: float) -> None:
    """Keep, under the source `broker`, what the broker has seen of a model on a day beyond what Hermes has claimed.

    `more` is new at the broker or, if negative, in Hermes' totals. So a call counts once, whichever notes it first,
    and for its chat or job if Hermes names one. Nothing that the agent writes brings the sum below the broker's.
    """
    day, model = row[0], billing.plain_model(row[2])
    key = files.digest([actions.BROKER, day, model])[:20]
    _see(ledger, key, now, balance := list(map(operator.add, _seen(ledger, key) or [0] * len(more), more)))
    query = "SELECT day, provider, model, source, billing, is_priced FROM days WHERE day = ? AND source = ?"
    rows = [
        tuple(each) for each in ledger.execute(query, [day, actions.BROKER]) if billing.plain_model(each[2]) == model
    ]
    ledger.executemany(
        "DELETE FROM days WHERE (day, provider, model, source) = (?, ?, ?, ?)", [each[:4] for each in rows]
    )
    *counts, usd = (max(round(each, 8), 0) for each in balance)
    if usd or any(counts):
        named = max([row, *rows], key=lambda each: each[5])  # dollars count only in a row that is priced
        ledger.execute(f"INSERT INTO days VALUES ({', '.join('?' * 11)})", [*named, *map(int, counts), usd])


def _seen(ledger: sqlite3.Connection, key: str) -> tuple[float, ...]:
    return tuple(ledger.execute(f"SELECT {', '.join(_FIGURES)} FROM seen WHERE key = ?", [key]).fetchone() or ())


def _see(ledger: sqlite3.Connection, key: str, at: float, figures: Sequence[float]) -> None:
    ledger.execute("REPLACE INTO seen VALUES (?, ?, ?, ?, ?, ?, ?)", [key, at, *figures])


def _carry_over(ledger: sqlite3.Connection, now: float) -> None:
    """Add what a lost ledger had counted and Hermes' totals no longer show, so that the loss lifts no cap."""
    days = {"daily": _day(now), "monthly": date.fromtimestamp(now).replace(day=1).isoformat()}
    for period in spend.periods():  # the day comes first, as it is a part of the month
        if (usd := round(period.usd - _periods(ledger, now)[period.name].usd, 8)) > 0:
            row = [days[period.name], "unknown", "unknown", "unknown", "metered", True, 0, 0, 0, 0, usd]
            ledger.execute(f"INSERT INTO days VALUES ({', '.join('?' * 11)}) {_ADD}", row)


def _periods(ledger: sqlite3.Connection, now: float) -> dict[str, spend.Sum]:
    today = date.fromtimestamp(now)
    month = today.replace(day=1)
    spans = {
        "daily": (today, today + timedelta(days=1)),
        "monthly": (month, (month + timedelta(days=31)).replace(day=1)),
    }
    query = "SELECT total(usd) FROM days WHERE day >= ? AND day < ?"
    return {
        name: spend.Sum(
            usd=round(ledger.execute(query, [start.isoformat(), end.isoformat()]).fetchone()[0], 8),
            until=int(datetime(end.year, end.month, end.day).timestamp()),
        )
        for name, (start, end) in spans.items()
    }


def _prune(ledger: sqlite3.Connection, now: float) -> None:
    """Fold old days into rows without a day, so that Prometheus' counters never fall."""
    crowded = ledger.execute("SELECT day FROM days ORDER BY day DESC LIMIT 1 OFFSET ?", [_MOST_ROWS]).fetchone()
    this_month = date.fromtimestamp(now).replace(day=1).isoformat()
    oldest = max(_day(now - billing.KEPT_DAYS * 86400), min(crowded[0], this_month) if crowded else "")
    kept = f"'', provider, model, {_KIND_OF_SOURCE}, billing, is_priced, {', '.join(_FIGURES)}"
    ledger.execute(f"INSERT INTO days SELECT {kept} FROM days WHERE day > '' AND day < ? {_ADD}", [oldest])
    ledger.execute("DELETE FROM days WHERE day > '' AND day < ?", [oldest])
    ledger.execute("DELETE FROM seen WHERE last_seen < ?", [now - _IDLE_SECONDS])


@contextmanager
def _opened(agent: Agent) -> Iterator[sqlite3.Connection]:
    path = _file(agent)
    try:
        with nullcontext() if agent.is_hosted else agent.acting():
            path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(path, timeout=20, isolation_level=None)) as ledger:
                ledger.row_factory = sqlite3.Row
                if (version := ledger.execute("PRAGMA user_version").fetchone()[0]) == 0:
                    ledger.executescript(_TABLES)
                    path.chmod(0o644)
                elif version != files.SCHEMA:
                    raise Failure(f"{path}: was written by a newer hermes-host.\nUpgrade hermes-host, then run again.")
                yield ledger
    except sqlite3.Error as error:
        raise Failure(f"{path}: {error}. If it is damaged, move it away: the figures then start anew.") from None


def _day(at: float) -> str:
    return date.fromtimestamp(max(at, 0)).isoformat()


def _file(agent: Agent) -> Path:
    return layout.USAGE_LEDGER if agent.is_hosted else agent.state_dir / "usage.db"
