"""The cap at the broker, and the ledger that takes in its sums."""

import json
import os
import pwd
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from hermesctl.base import files, typed, web
from hermesctl.base.errors import Failure
from hermesctl.broker import meter
from hermesctl.broker.figures import Figures
from hermesctl.broker.swapping import Key, Refused
from hermesctl.contract import layout
from hermesctl.hermes import applied, declared, spend
from hermesctl.services.usage import ledger
from support import declare, roles

LAB = {"provider": "lab", "model": "big", "base_url": "https://a.example.org/v1", "key_env": "LAB"}
MODELS = [LAB | {"price": {"input": 2, "output": 10}}, {"provider": "opencode-go", "model": "kimi"}, declare.OPENROUTER]
USED = {"prompt_tokens": 1_000_000, "completion_tokens": 100_000}  # $3 on LAB
TABLES = """
CREATE TABLE sessions (id, source, parent_session_id);
CREATE TABLE session_model_usage (session_id, model, billing_provider, billing_base_url, billing_mode, task,
  cost_status, first_seen, last_seen, api_call_count, input_tokens, cache_read_tokens, cache_write_tokens,
  output_tokens, estimated_cost_usd);
"""


@pytest.fixture
def host(machine, monkeypatch):
    monkeypatch.setattr(layout, "BROKER_USER", pwd.getpwuid(os.geteuid()).pw_name)
    monkeypatch.setattr(meter, "_unwritten", [])
    listed = {"data": [{"id": "a/b", "pricing": {"prompt": "0.000001", "completion": "0.000002"}}, {"id": "odd"}]}
    monkeypatch.setattr(web, "ask", lambda *_, **__: web.Answer(200, json.dumps(listed).encode()))
    meter._listed_prices.cache_clear()
    secrets = declare.with_secrets("LAB", "OPENCODE_GO_API_KEY", "ANTHROPIC_API_KEY")
    state = declare.desired(broker={}, models=MODELS, secrets=secrets, spend={"daily_usd": 5})
    files.write_record(declared.file_of("gateway"), typed.dump(state.gateway))
    applied.keep(roles.tasks_of(state, "config")["broker"], "config")
    layout.BROKER_STATE.mkdir(parents=True)
    keys = {each.provider: Key(each, "", "") for each in state.broker.bindings}

    def sql(text, *values):
        with closing(sqlite3.connect(layout.HERMES_HOME / "state.db")) as database, database:
            database.execute(text, values) if values else database.executescript(text)

    def admit(provider="lab", model="big", path="/v1/chat/completions", is_capped=True, **more):
        body = json.dumps({"model": model, **more}).encode()
        return meter.admit(keys[provider], state.broker.models, path, body, is_capped=is_capped)

    def call(usage=USED, **choices):
        (admitted := admit(**choices)).figures.add(json.dumps({"usage": usage}).encode())
        admitted.count(is_whole=True)
        meter.write()

    def claim(session="chat", tokens=1_000_000):
        """As Hermes notes a call, or as the agent pretends that it has."""
        sql("INSERT INTO sessions VALUES (?, 'telegram', NULL)", session)
        row = "?, 'big', 'custom', ?, '', '', NULL, unixepoch(), unixepoch(), 1, ?, 0, 0, ?, 0"
        sql(f"INSERT INTO session_model_usage VALUES ({row})", session, LAB["base_url"], tokens, tokens // 10)

    def rows():
        ledger.sample(machine.agent)
        return {row["source"]: (row["calls"], row["usd"]) for row in ledger.by_day(machine.agent, 2)}

    def other(path, provider="lab"):
        meter.admit_uncounted(keys[provider], state.broker.models, path)

    sql(TABLES)
    rows()
    return SimpleNamespace(admit=admit, call=call, claim=claim, rows=rows, other=other)


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([{"usage": None}, {"usage": USED | {"prompt_tokens_details": {"cached_tokens": 7}}}], [10**6, 7, 10**5]),
        (
            [
                {
                    "response": {
                        "usage": {"input_tokens": 9, "input_tokens_details": {"cached_tokens": 4}, "output_tokens": 2}
                    }
                }
            ],
            [9, 4, 2],
        ),
        (
            [
                {"message": {"usage": {"input_tokens": 5, "cache_read_input_tokens": 4, "output_tokens": 1}}},
                *[{"delta": {"text": '"usage": {"output_tokens": 0}' * 100}}] * 50,
                {"usage": {"output_tokens": 30}},
            ],
            [9, 4, 30],
        ),
        ([{"usageMetadata": {"promptTokenCount": 9, "candidatesTokenCount": 2, "thoughtsTokenCount": 5}}], [9, 0, 7]),
        ([{"usage": USED}, {"metadata": {"usage": {"prompt_tokens": 1, "completion_tokens": -5}}}], [10**6, 0, 10**5]),
        ([{"delta": "a"}] * 3, [100, 0, 3]),
    ],
    ids=["chat", "responses", "anthropic", "gemini", "echoed", "none"],
)
def test_the_figures_of_each_wire_format_are_read(events, expected):
    figures = Figures(400)
    for event in events:
        figures.add(f"data: {json.dumps(event)}\n\n".encode())
    assert figures.used(is_whole=True) == (expected, None)


def test_a_stream_that_is_cut_off_is_not_free():
    figures = Figures(400)
    figures.add(b'data: {"usage": {"input_tokens": 5, "output_tokens": 1}}\n\n' + b"data: {}\n\n" * 99)
    assert figures.used(is_whole=False)[0] == [5, 0, 100]


@pytest.mark.parametrize("order", ["call claim", "call rows claim", "claim rows call"])
def test_a_call_counts_once_and_for_its_chat_whoever_notes_it_first(host, order):
    for step in order.split():
        getattr(host, step)()
    assert host.rows() == {"telegram": (1, 3)}
    host.call()
    assert host.rows() == host.rows() == {"telegram": (1, 3), "broker": (1, 3)}


def test_a_broker_that_was_off_for_a_while_loses_no_call(host):
    host.call()
    host.rows()
    layout.BROKER_USAGE.unlink()
    host.call()
    assert host.rows() == {"broker": (2, 6)}


def test_false_claims_lower_no_sum(host):
    host.call()
    for number in range(3):
        host.claim(f"forged{number}", tokens=10)
    host.rows()
    assert spend.as_json()["daily"]["usd"] == pytest.approx(3)


def test_the_cap_holds_before_the_monitor_has_counted_and_spares_a_subscription_and_a_trial(host):
    host.call()
    host.call()
    with pytest.raises(Refused, match=r"daily spend cap of \$5\.00 is reached") as refusal:
        host.admit()
    assert refusal.value.status == 402
    host.admit(is_capped=False)
    host.admit("opencode-go", "kimi", "/zen/go/v1/chat/completions")
    for path in ("/zen/v1/chat/completions", "/zen/go/../v1/chat/completions"):
        with pytest.raises(Refused):
            host.admit("opencode-go", "kimi", path)
    with pytest.raises(Refused, match="is reached"):
        host.other("/v1/audio/speech")


def test_a_full_disk_lifts_no_cap_and_loses_no_call(host, monkeypatch):
    def full(*_):
        raise Failure("No space left on device")

    with monkeypatch.context() as disk:
        disk.setattr(files, "write_record", full)
        host.call()
        host.call()
        with pytest.raises(Refused):
            host.admit()
    host.call(is_capped=False)
    assert host.rows() == {"broker": (3, 9)}


@pytest.mark.parametrize(
    ("choices", "usd"),
    [
        ({"provider": "openrouter", "model": "a/b"}, 1.2),
        ({"provider": "openrouter", "model": "a/b", "usage": USED | {"cost": 4}}, 4),
        ({"provider": "anthropic", "model": "claude-haiku-4-5", "path": "/v1/messages"}, 1.5),
    ],
    ids=["the endpoint's list", "the provider's bill", "the release's list"],
)
def test_an_undeclared_model_counts_by_the_price_that_is_found(host, choices, usd):
    host.call(**choices)
    assert host.rows() == {"broker": (1, pytest.approx(usd))}


def test_under_a_cap_what_could_not_be_counted_is_refused(host):
    with pytest.raises(Refused, match="No price is known for odd on openrouter"):
        host.admit("openrouter", "odd")
    with pytest.raises(Refused, match="could not count a request of this kind"):
        host.other("/v1/batches")
    host.other("/v1/audio/speech")
    assert json.loads(host.admit(stream=True).body)["stream_options"] == {"include_usage": True}
    assert list(map(meter.is_counted, ["/v1/Chat/%63ompletions", "/v1/messages/batches"])) == [True, False]
