"""hermes_alerts, hermes_spend and prices, from the inventory to the host."""

import json
import stat

import pytest

from hermes_host.inventory import fleet
from hermesctl.base import process, redact, typed
from hermesctl.base.errors import Failure
from hermesctl.contract import tasks
from hermesctl.hermes import root_secrets
from hermesctl.services.monitor import notifiers
from hermesctl.services.monitor.outbox import Outbox
from support import declare, findings, roles, tools

OWN = {"provider": "custom", "model": "m", "base_url": "http://192.0.2.1/v1"}
NOTIFY = "hermes_alerts.notify[0]"


def said(**changes):
    return [f"{'warning' if each.is_warning else 'error'} {each.in_one_line()}" for each in declare.problems(**changes)]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"spend": {"daily_usd": "$2"}}, "error .*daily_usd: must be a number of dollars"),
        ({"spend": {"daily_usd": "2,50"}}, "error .*without a currency or a comma"),
        ({"spend": {"daily_usd": True}}, "error .*must be a number of dollars"),
        ({"spend": {"daily_usd": 0}}, "error .*must be greater than 0"),
        ({"spend": {"daily_usd": float("nan")}}, "error .*daily_usd"),
        ({"spend": {"daily": 2}}, "error .*daily_usd"),
        ({"spend": {"daily_usd": 2}, "models": [OWN]}, "warning .*covers no entry"),
        ({"models": [OWN | {"price": {"input": 1}}]}, "error .*output: is required"),
        ({"alerts": {"notify": "ntfy.example/topic"}}, "error .*must be an Apprise URL"),
        ({"alerts": {"notify": "${NTFY_URL}"}}, "error .*NTFY_URL.*not set"),
        ({"alerts": {"notify": "mailtos://me:password@mail.example"}}, "error .*looks like a secret"),
        ({"alerts": {"notify": "tgram://${TELEGRAM_BOT_TOKEN}/1"}}, "warning .*which the agent has too"),
    ],
)
def test_what_validate_says(changes, expected):
    findings.expect(said(**changes), expected)


def test_a_declared_or_listed_price_needs_no_warning():
    listed = {"provider": "anthropic", "model": "claude-haiku-4-5"}
    models = [listed, declare.OPENROUTER | {"price": {"input": "0.4", "output": 2}}, OWN]
    assert said(spend={"monthly_usd": "20"}, models=models, secrets=declare.with_secrets("ANTHROPIC_API_KEY")) == []


def test_a_secret_of_the_alerts_is_no_credential_of_a_shared_bot():
    assert said(posture="guests", alerts={"notify": "${NTFY_URL}"}, secrets=declare.with_secrets("NTFY_URL")) == []


def loaded(tmp_path, url, **more):
    alerts = {
        "notify": ["${NTFY_URL}", "tgram://${TELEGRAM_BOT_TOKEN}/1"],
        "heartbeat": "https://a.example/written-out",
    }
    settings = declare.settings(alerts=alerts, secrets=declare.with_secrets() | {"NTFY_URL": url}) | more
    return fleet.check([tools.write_inventory(tmp_path / "hosts.yaml", hermes=settings)])[0]["hermes"]


def test_no_url_is_in_a_record_and_the_agent_keeps_only_the_secrets_that_it_needs(tmp_path):
    host = loaded(tmp_path, "ntfy://b.example/a-topic")
    given = roles.tasks_of(host.desired)
    assert given["configuration"].secret_names == ["OPENROUTER_API_KEY", "TELEGRAM_BOT_TOKEN"]
    assert ".example/" not in json.dumps(typed.dump([given["alerts"], given["record.gateway"]]))
    urls = [host.secrets[name] for name in given["alerts"].secrets()]
    assert urls == ["ntfy://b.example/a-topic", "tgram://1:telegram-secret-1/1", "https://a.example/written-out"]
    assert given["alerts"].packages == ["apprise"]
    assert loaded(tmp_path, "ntfy://b.example/a-topic", converge_is_a_trial=True).desired.gateway.watch.urls == []


@pytest.mark.parametrize(
    "url", ["b.example/a-topic", "ntfy://a.example/x ntfy://a-topic", "tgram://1:telegram-secret-1/1"]
)
def test_a_secret_that_is_no_url_of_its_own_is_refused_and_not_quoted(tmp_path, url):
    [problem] = [str(each) for each in loaded(tmp_path, url).problems if not each.is_warning]
    assert ("hermes_alerts.notify" in problem, url in problem) == (True, False)


def test_a_new_url_is_tried_once_and_kept_for_root_alone(machine, monkeypatch):
    def converge(url):
        return machine.converge(
            tasks.Alerts(urls=[NOTIFY], metrics=False, packages=[]), secrets={NOTIFY: url}, may_probe=True
        )

    def send(_, url, test, is_new):
        return process.in_a_thread(lambda: left.get(url, Outbox()))

    left = {"down://": Outbox(error="it is down"), "wrong://": Outbox(error=notifiers.NOT_APPRISES, has_bad_url=True)}
    monkeypatch.setattr(notifiers, "through_apprise", send)
    assert [converge(url).noted for url in ("a://", "a://", "down://")] == [
        [f"Proved: {NOTIFY} has taken a test message."],
        [],
        [f"Warning: {NOTIFY} is not proved: it is down."],
    ]
    with pytest.raises(Failure, match="Apprise does not accept"):
        converge("wrong://")
    assert (root_secrets.read(), stat.S_IMODE(root_secrets.file(root_secrets.ALERTS).stat().st_mode)) == (
        {NOTIFY: "down://"},
        0o600,
    )
    machine.converge(tasks.Alerts(urls=[], metrics=False, packages=[]))
    assert not root_secrets.file(root_secrets.ALERTS).exists()


@pytest.mark.parametrize(
    "line",
    [
        "The token `SECRET` was rejected by the server.",
        "POST https://api.telegram.org/bot123456789:AAE-SECRET-0123456789/getMe",
        "Authorization: Bearer SECRET.abcdefgh",
        "Incorrect API key: sk-or-v1-SECRET0123456789abcdef",
        "GET /v1/models?key=SECRET&alt=sse",
        "password=SECRET-SECRET and Authorization: Basic SECRETSECRET==",
        "published to topic-SECRET-1",
        "password=p%40ss%20SECRET and p@ss SECRET",
    ],
)
def test_a_log_line_loses_secrets_that_the_host_holds_or_once_held(line):
    assert "SECRET" not in redact.for_logs(line, {"p@ss SECRET", "ntfy://a.example/topic-SECRET-1"})
