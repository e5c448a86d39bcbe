"""Alerts through the real Apprise, to a server on loopback that has a topic for each kind of trouble."""

import json
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from hermesctl.base import typed
from hermesctl.hermes import root_secrets
from hermesctl.services.monitor import alerting, apprise_targets, notifiers
from hermesctl.services.monitor.outbox import Outbox
from hermesctl.services.monitor.state import MonitorState

NOTIFY = "hermes_alerts.notify[0]"


class Ntfy(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        topic, text = body.get("topic") or body.get("channel") or self.path.strip("/"), body.get("message")
        text = text or body["text"].split("\r\n")[-1]  # Mattermost has the title in the text
        is_taken = topic not in self.server.down and len(text) <= self.server.longest
        self.server.taken[topic] += [text] * is_taken
        self.server.refused += not is_taken
        if topic == "hanging":
            time.sleep(3)
        self.send_response(200 if is_taken else 400)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Ntfy) as server:
        server.taken, server.refused, server.down, server.longest = defaultdict(list), 0, set(), 10_000
        server.place = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def minute(machine, server, monkeypatch):
    """One check, with these new alerts. Gives what the check would say of alerts that wait."""
    monkeypatch.setattr("apprise.URLBase.throttle", lambda *_, **__: None)  # it pauses for seconds between messages
    watch = SimpleNamespace(urls=[NOTIFY], platforms=[])
    context = SimpleNamespace(hosted=machine.agent, state=MonitorState(), now=1, declared=SimpleNamespace(watch=watch))

    def minute(url, *alerts):
        root_secrets.keep(root_secrets.ALERTS, {NOTIFY: url.format(server.place)})
        alerting.enqueue(context.state, watch, dict(enumerate(alerts)))
        alerting.deliver(context, [])
        stored = typed.dump(context.state)
        assert "secret" not in json.dumps(stored)
        context.state = typed.load(MonitorState, stored, "the record")
        return [each.finding.message for each in alerting.undelivered(context)]

    return minute


@pytest.mark.parametrize(
    "url",
    [
        "ntfy://{0}/secret-a/secret-b?mode=private",
        "ntfy://{0}?mode=private&to=secret-a,secret-b",
        "json://{0}/secret-a,json://{0}/secret-b",
        "mmost://{0}/token?channel=secret-a,secret-b",
    ],
)
def test_a_target_that_fails_gets_its_alerts_late_and_no_other_gets_one_twice(server, minute, url):
    server.down = {"secret-b"}
    minute(url, "one")
    minute(url)
    [said] = minute(url, "two")
    assert (server.taken["secret-a"], f"Alerts wait for {NOTIFY}: target 2 of 2: " in said) == (["one", "two"], True)
    server.down = set()
    assert minute(url, "three") == minute(url) == []
    assert server.taken == {"secret-a": ["one", "two", "three"], "secret-b": ["one\ntwo\nthree"]}


def test_an_alert_cannot_call_everyone(server, minute):
    minute("json://{}/topic", "A job is called @everyone.")
    assert server.taken["topic"] == ["A job is called @\u200beveryone."]


def test_a_target_that_is_corrected_gets_what_has_waited(server, minute):
    server.down = {"typo"}
    minute("ntfy://{}/good/typo?mode=private", "one")
    minute("ntfy://{}/good/right?mode=private")
    assert server.taken == {"good": ["one"], "typo": [], "right": ["one"]}


def test_a_target_that_hangs_costs_the_others_nothing(server, minute, monkeypatch):
    monkeypatch.setattr(notifiers, "_SECONDS", 1)
    url = "ntfy://{}/good/hanging?mode=private"
    minute(url, "one")
    assert minute(url) == [f"Alerts wait for {NOTIFY}: target 2 of 2: no answer in 1 s."]
    assert server.taken["good"] == ["one"]


def test_a_service_that_answers_too_late_does_not_get_the_text_again_in_pieces(server, minute):
    minute("json://{}/hanging?rto=0.3", "word " * 200)
    assert len(server.taken["hanging"]) == 1


@pytest.mark.parametrize("is_known_to_apprise", [True, False])
@pytest.mark.parametrize("longest", [160, 500, 1024])
def test_a_long_text_arrives_whole_in_pieces_and_so_do_later_alerts(
    server, minute, monkeypatch, longest, is_known_to_apprise
):
    server.longest = longest
    if is_known_to_apprise:
        monkeypatch.setattr("apprise.plugins.custom_json.NotifyJSON.body_maxlen", longest)
    alerts = [" ".join(f"word{number}" for number in range(200)), "x" * 700, "The last."]
    minute("json://{}/topic", *alerts)
    assert "".join("".join(server.taken["topic"]).split()) == "".join("".join(alerts).split())
    assert (server.refused == 0) == is_known_to_apprise


@pytest.mark.parametrize(
    ("url", "count"),
    [
        ("tgram://123456789:abcdefg_hijklmnop/100/-200", 2),
        ("mailtos://me:pass@mail.example?to=a@one.example,b@two.example", 2),
        ("slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7/#one/#two/#three", 3),
        ("matrixs://me:pass@matrix.example/#one/#two", 2),
        ("ifttt://webhook@one/two", 2),
        (f"pover://{'u' * 30}@{'a' * 30}/phone/tablet", 1),  # one request for both
        ("mmosts://chat.example/token", 1),
        ("ntfys://ntfy.example/topic", 1),
        ("ntfys://ntfy.example/topic,none://such", 0),
    ],
)
def test_the_targets_of_other_services(url, count):
    assert [len(each) for each in apprise_targets.of(url).values()] == [1] * count


def test_a_url_that_apprise_cannot_read_is_named(minute):
    minute("none://such", "one")
    assert minute("none://such") == [f"Alerts wait for {NOTIFY}: {notifiers.NOT_APPRISES}."]


def test_a_url_that_cannot_be_split_is_used_whole():
    assert [len(each) for each in apprise_targets.of("rocket://me:pass@chat.example/#one/@two").values()] == [2]


def test_a_target_that_apprise_would_leave_out_stops_only_a_new_url(machine, server, minute):
    def refusal(url):
        left = notifiers.through_apprise(machine.agent, url.format(server.place), Outbox(), is_new=True).result()
        assert left.has_bad_url == bool(left.error)
        return left.error

    url = "ntfy://{}/good/my.topic?mode=private"
    assert (refusal(url), refusal(url.replace(".", "-"))) == (notifiers.NOT_APPRISES, "")
    minute(url, "one")
    assert server.taken == {"good": ["one"]}
