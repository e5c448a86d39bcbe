"""From Hermes' running totals to figures by day, prices and caps."""

import json
import sqlite3
import time
from contextlib import closing
from datetime import datetime
from types import SimpleNamespace

import pytest

from hermesctl.base import files, typed
from hermesctl.base.errors import Failure
from hermesctl.commands import wrapper
from hermesctl.contract import billing, layout, reports
from hermesctl.hermes import declared, spend
from hermesctl.services.monitor import models
from hermesctl.services.usage import ledger
from support import declare, findings

DAY = 86400
LAB = {"provider": "lab", "model": "big", "base_url": "http://192.0.2.1/v1", "price": {"input": 2, "output": 10}}
MODELS = [
    LAB,
    {"provider": "lab", "model": "small"},
    {"provider": "openai-codex", "model": "gpt-6-luna"},
    {"provider": "opencode-go", "model": "big"},
    {"provider": "anthropic", "model": "claude-haiku-4.5"},
    {"provider": "openrouter", "model": "a/gift:free", "price": {"input": 0, "output": 0}},
    declare.OPENROUTER,
]
SECRETS = declare.with_secrets("OPENCODE_GO_API_KEY", "ANTHROPIC_API_KEY")
# The columns that we read. tests/test_inside_the_gateway.py has Hermes' own tables.
TABLES = """
CREATE TABLE sessions (id, source, parent_session_id);
CREATE TABLE session_model_usage (session_id, model, billing_provider, billing_base_url, billing_mode, task,
  cost_status, first_seen, last_seen, api_call_count, input_tokens, cache_read_tokens, cache_write_tokens,
  output_tokens, estimated_cost_usd, PRIMARY KEY (session_id, model, billing_provider, task));
INSERT INTO sessions VALUES ('chat', 'telegram', NULL), ('child', 'subagent', 'chat'),
  ('helper', 'subagent', 'cron_ab12_20260131_070000');
"""


@pytest.fixture
def book(machine, monkeypatch):
    book = SimpleNamespace(now=datetime(2026, 1, 31, 12).timestamp())
    monkeypatch.setattr(time, "time", lambda: book.now)

    def sql(text, *values):
        with closing(sqlite3.connect(layout.HERMES_HOME / "state.db")) as database, database:
            database.execute(text, values) if values else database.executescript(text)

    def call(provider="custom", model="big", address=LAB["base_url"], session="chat", task="", usd=0.0, status=None):
        """A million tokens in, half of them cached, and a tenth of that out. It costs $3 on LAB."""
        names = ("api_call_count", "input_tokens", "cache_read_tokens", "output_tokens", "estimated_cost_usd")
        growth = ", ".join(f"{name} = {name} + excluded.{name}" for name in names)
        row = "?, ?, ?, ?, '', ?, ?, ?, ?, 1, 500000, 500000, 0, 100000, ?"
        change = f"INSERT INTO session_model_usage VALUES ({row}) ON CONFLICT DO UPDATE SET {growth}, last_seen = ?"
        sql(change, session, model, provider, address, task, status, book.now, book.now, usd, book.now)

    def rows(*names, days=400):
        ledger.sample(machine.agent)
        return [tuple(row[name] for name in names) for row in ledger.by_day(machine.agent, days)]

    def declare_caps(**caps):
        book.gateway = declare.desired(models=MODELS, secrets=SECRETS, spend=caps).gateway
        files.write_record(declared.file_of("gateway"), typed.dump(book.gateway))

    def problems():
        found = [each.finding for each in models.spending(SimpleNamespace(hosted=machine.agent, declared=book.gateway))]
        findings.note(each.id for each in found)
        return [each.id for each in found]

    book.sql, book.call, book.rows, book.declare, book.problems = sql, call, rows, declare_caps, problems
    sql(TABLES)
    declare_caps()
    return book


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ({}, ("lab", "metered", 3)),
        ({"provider": "lab", "address": "http://192.0.2.1/v1/"}, ("lab", "metered", 3)),
        ({"provider": "auto", "model": "big-2026-01-01", "task": "compression"}, ("lab", "metered", 3)),
        ({"model": "small", "status": "unknown"}, ("lab", "self-hosted", None)),
        ({"model": "switched-to"}, ("lab", "metered", None)),
        ({"address": "http://192.0.2.2/v1"}, ("custom", "self-hosted", None)),
        ({"address": "https://api.vendor.example.org/v1"}, ("custom", "unknown", None)),
        ({"provider": "opencode-go", "address": "", "usd": 5}, ("opencode-go", "subscription", None)),
        (
            {"provider": "openai-codex", "model": "gpt-6-luna", "status": "included"},
            ("openai-codex", "subscription", 0),
        ),
        ({"provider": "openrouter", "model": "a/gift:free"}, ("openrouter", "free", 0)),
        ({"provider": "openrouter", "model": "a/gift", "status": "unknown"}, ("openrouter", "metered", None)),
        ({"provider": "openrouter", "model": "other/any", "usd": 0.25}, ("openrouter", "metered", 0.25)),
        ({"provider": "auto", "model": "claude-haiku-4-5-20251001", "address": ""}, ("anthropic", "metered", 1.05)),
        ({"provider": "", "model": "x", "address": "https://openrouter.ai/api/v1"}, ("openrouter", "metered", None)),
        ({"provider": "", "model": "x", "address": ""}, ("unknown", "unknown", None)),
    ],
)
def test_each_spelling_of_a_route_finds_its_price_and_an_unknown_one_is_not_zero(book, call, expected):
    book.call(**call)
    assert book.rows("provider", "billing", "usd") == [expected]


def test_a_chat_is_split_by_day_and_outlives_hermes_pruning(book):
    book.call()
    assert book.rows("calls") == book.rows("calls") == [(1,)]
    book.now += DAY
    book.call()
    book.call()
    book.rows()
    book.sql("DELETE FROM session_model_usage")
    assert book.rows("day", "input_tokens", "usd") == [("2026-01-31", 10**6, 3), ("2026-02-01", 2 * 10**6, 6)]
    assert book.rows("day", days=1) == [("2026-02-01",)]


def test_delegates_count_for_their_source_and_jobs_by_name(book):
    files.write_json(layout.HERMES_HOME / "cron/jobs.json", {"jobs": [{"id": "ab12", "name": "news"}]})
    for session in ("chat", "child", "helper", "cron_ab12_20260130_070000", "cron_gone_20260130_070000"):
        book.call(session=session)
    assert book.rows("source", "calls") == [("cron:gone", 1), ("cron:news", 2), ("telegram", 2)]


def test_an_older_database_that_is_put_back_takes_nothing_away_and_counts_nothing_twice(book):
    book.call()
    book.call()
    book.rows()
    book.sql("DELETE FROM session_model_usage")
    book.call()
    assert book.rows("calls") == [(2,)]
    book.call()
    assert book.rows("calls") == [(3,)]


def test_the_past_of_a_chat_that_is_older_than_the_ledger_is_not_todays(book):
    book.call()
    book.now += 3 * DAY
    book.call()
    book.declare(daily_usd=1)
    assert (book.rows("day", "calls"), spend.reached()) == ([("2026-01-31", 2)], None)


def test_the_ledger_is_bounded_and_its_counters_never_fall(book, machine, monkeypatch):
    monkeypatch.setattr(ledger, "_MOST_ROWS", 3)
    for day in range(12):
        book.now += 50 * DAY
        book.call(session=f"cron_job{day}_20260130_070000")
        book.rows()
    with closing(sqlite3.connect(layout.STATE / "usage.db")) as database:
        assert [database.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in ("days", "seen")] == [5, 2]
    assert [(row["source"], row["usd"]) for row in ledger.in_all(machine.agent)] == [("cron", 36)]
    book.call(session="cron_job0_20260130_070000")  # whose last total is forgotten
    book.rows()
    assert ledger.in_all(machine.agent)[0]["calls"] == 12


def test_a_cap_warns_at_80_percent_and_holds_until_its_period_ends_or_it_is_raised(book):
    book.declare(daily_usd=7.5, monthly_usd=100)
    seen = []
    for _ in range(3):
        book.call()
        seen.append(book.problems())
    assert (seen, spend.reached().name) == ([[], ["spend.near"], ["spend.capped"]], "daily")
    book.declare(daily_usd=20)
    assert spend.reached() is None
    book.declare(daily_usd=1, monthly_usd=9)
    book.now += DAY / 2 - 1
    assert spend.reached()
    book.now += 1  # the end of January, with no check since
    assert (spend.reached(), book.problems()) == (None, [])


def test_hermes_without_its_plugins_is_refused_at_the_cap(book):
    book.declare(daily_usd=1)
    book.call()
    book.rows()
    with pytest.raises(Failure, match="spend cap is reached"):
        wrapper.main(["chat", "--safe-mode"])


def test_a_provider_that_sends_no_figures_is_unknown_whatever_its_price(book):
    book.declare(daily_usd=1)
    book.call()
    book.sql("UPDATE session_model_usage SET input_tokens = 0, cache_read_tokens = 0, output_tokens = 0")
    assert (book.rows("calls", "usd"), book.problems()) == ([(1, None)], ["spend.unpriced"])


def test_calls_that_a_cap_cannot_count_are_told_of(book):
    book.call(model="small")
    book.call(provider="openrouter", model="new/one")
    assert book.problems() == []
    book.declare(daily_usd=1)
    assert book.problems() == ["spend.unpriced"]


def test_a_newer_ledger_is_named_and_left_as_it_is(book):
    path = layout.STATE / "usage.db"
    sqlite3.connect(path).execute("PRAGMA user_version = 2").connection.close()
    before = path.read_bytes()
    with pytest.raises(Failure, match=r"usage\.db"):
        book.rows()
    assert path.read_bytes() == before


def test_the_table(book, machine):
    for call in ({}, {}, {"session": "cron_a_20260130_070000"}, {"model": "small"}):
        book.call(**call)
    book.rows()
    text = reports.usage(json.loads(json.dumps({"usage": ledger.by_day(machine.agent, 1), "spend": spend.as_json()})))
    assert [line.split()[-2:] for line in text.splitlines()[1:5]] == [
        ["$3.00", "#" * 10],
        ["$6.00", "#" * 20],
        ["100,000", "unknown"],
        ["+", "unknown"],
    ]
    assert billing.dollars(0.00002) == "$0.0001"
