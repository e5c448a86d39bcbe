"""The monitor: what it sees, when it restarts the gateway, and what it tells."""

import itertools
import os
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from hermesctl import audit
from hermesctl.audit import declared
from hermesctl.base import files, web, yamlfile
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import layout, reports, tasks
from hermesctl.contract.desired import HEARTBEAT
from hermesctl.contract.findings import finding
from hermesctl.contract.platforms import PLATFORMS
from hermesctl.hermes import applied, database, host_name, migrations, root_secrets
from hermesctl.hermes.traffic import Conflict, Fallback, Message, Turn
from hermesctl.services import dashboard
from hermesctl.services.gateway import credentials, start_inhibit
from hermesctl.services.models import probe
from hermesctl.services.monitor import audits, connection, context, notifiers, shared_checks
from hermesctl.services.monitor.context import clock
from support import declare, running, tools
from support.watched import NOTIFY, watched

PRIMARY = declare.OPENROUTER["model"]


def serving(server):
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    return server


@pytest.fixture
def host(machine, unit, monkeypatch):
    with watched(machine, unit, monkeypatch) as host:
        yield host


def test_a_well_agent_beats_and_is_not_spoken_of(host):
    host.telegram.script(getUpdates=500)  # which the check must never ask for
    assert (host.minutes(3), host.beats, host.restarts, host.status()["healthy"]) == ("", 3, [], True)
    on_disk = {path: path.stat().st_mtime_ns for path in layout.STATE.rglob("*")}
    host.minutes()
    is_the_same_day = time.localtime(host.now - 60).tm_yday == time.localtime(host.now).tm_yday
    assert on_disk == {path: path.stat().st_mtime_ns for path in layout.STATE.rglob("*")} or not is_the_same_day


@pytest.mark.parametrize(
    ("status", "name"), [(401, "token"), (404, "token"), (0, "unreachable"), (502, "unreachable"), (403, "unreachable")]
)
def test_while_a_platform_is_out_it_is_told_once_and_nothing_is_restarted(host, status, name):
    host.telegram.script(any=status)
    host.hears = False
    assert host.minutes(2).count(f"Failure: platform.{name}") == 1
    host.claim("retrying")
    assert (host.minutes(10), host.restarts, host.beats, host.sent.get("telegram")) == ("", [], 0, None)
    assert f"platform.{name}" in host.status()["ids"]
    host.telegram.script()
    assert ("cleared" in host.minutes(2), host.restarts) == (False, [host.now])
    host.claim("connected")
    host.hears = True
    assert f"platform.{name} (telegram) has cleared" in host.minutes()
    assert "".join(host.sent["telegram"]).replace("\n", "") == "".join(host.sent[NOTIFY]).replace("\n", "")


def test_a_blip_a_rate_limit_and_a_way_that_only_hermes_knows_are_no_outage(host):
    for fault, hears, minutes in ((0, False, 1), (429, True, 3), (0, True, 3)):
        host.telegram.script(any=fault)
        host.hears = hears
        assert (host.minutes(minutes), host.restarts) == ("", [])


def test_a_portal_is_no_platform_and_a_socks_proxy_is_said_to_be_unchecked(host):
    assert (
        credentials._judged(PLATFORMS["discord"].calls[0], web.Answer(200, b"<html>Your username</html>")).state
        == "unreachable"
    )
    host.observe()
    host.declare(env={"TELEGRAM_PROXY": "socks5://127.0.0.1:1"})
    assert host.status()["ids"] == ["platform.unchecked"]
    host.declare(env={"HTTP_PROXY": "http://127.0.0.1:1"})
    assert context.ask_the_platforms(host.machine.agent)["telegram"].state == "unreachable"
    host.declare(env={"HTTP_PROXY": "http://127.0.0.1:1", "NO_PROXY": "api.telegram.org"})
    assert context.ask_the_platforms(host.machine.agent)["telegram"].state == "ok"


def test_restarts_back_off_and_end_until_an_outage_ends(host):
    host.hears = False
    told = host.minutes(100)
    assert [round(b - a) // 60 for a, b in itertools.pairwise(host.restarts)] == [2, 5, 15, 60]
    assert (told.count("gateway.disconnected:"), told.count("gateway.unhealed:"), "cleared" in told) == (1, 1, False)
    assert (host.status()["platforms"], "gateway.unhealed" in host.status()["ids"]) == ({"telegram": "deaf"}, True)
    host.telegram.script(any=0)
    host.minutes(2)
    host.telegram.script()
    host.minutes(2)
    assert len(host.restarts) == 6


@pytest.mark.parametrize(
    ("state", "is_held", "restarts"), [("inactive", False, 0), ("failed", True, 0), ("failed", False, 1)]
)
def test_a_gateway_that_was_stopped_or_refused_is_left_down(host, state, is_held, restarts):
    host.unit["ActiveState"] = state
    if is_held:
        start_inhibit.place("config")
    assert ("Failure: gateway.down" in host.minutes(), len(host.restarts)) == (True, restarts)


def test_a_frozen_gateway_is_killed_and_that_is_no_crash(host):
    beat = layout.HERMES_HOME / "state/gateway.heartbeat"
    files.write_json(beat, {"pid": 7, "monotonic": time.monotonic() - 80})
    assert (host.status()["gateway"], "gateway.frozen" in host.minutes()) == ("frozen", True)
    assert f"systemctl kill --signal=KILL {layout.UNIT}" in host.machine.commands
    beat.unlink()
    host.unit["InvocationID"], host.machine.facts["journalctl"] = "2", "signal"
    assert host.minutes().endswith(f"gateway.frozen has cleared. It began at {clock(host.now - 60)}.")


def test_a_row_of_crashes_is_told_once(host):
    told, host.machine.facts["journalctl"] = host.minutes(), "oom-kill"
    for invocation in "234":
        host.unit["InvocationID"] = invocation
        told += host.minutes(4)
    assert (told.count("gateway.crashed"), "out of memory" in told, host.beats) == (1, True, 1)
    assert (host.status()["ids"], "has cleared" in host.minutes(7)) == (["gateway.crashed"], True)


def test_a_gateway_without_our_hook_does_not_pass(host):
    assert (host.status()["ids"], host.status()["healthy"]) == (["watch.blind"], False)


def test_a_reply_that_is_refused_fails_unless_an_outage_explains_it(host):
    def refuse():
        with host.history() as history:
            history.unsent = Message(int(host.now), "telegram")

    host.minutes()
    refuse()
    assert (host.minutes(2).count("platform.unsent"), host.status()["ids"]) == (1, ["platform.unsent"])
    host.telegram.script(any=401)
    host.minutes()
    refuse()
    host.telegram.script()
    host.minutes()
    assert host.status()["ids"] == []


def test_what_a_cap_has_caused_ends_with_the_cap(host):
    with host.history() as history:
        history.fallback, history.last_turn = Fallback(1, "m", PRIMARY, "capped"), Turn(1, "m", "cron", "capped")
    assert (host.minutes(), host.beats) == ("", 1)


def test_a_conflict_is_restarted_only_once_the_gateway_has_given_up(host):
    def collide(lasting):
        with host.history() as history:
            history.conflict = Conflict(int(host.now) - lasting, int(host.now))
        return host.minutes()

    assert collide(0) + collide(20) == ""  # as after a restart
    assert ((collide(50) + collide(110)).count("platform.conflict"), host.restarts) == (1, [])
    host.claim("fatal", error_code="telegram_polling_conflict")
    assert (host.minutes(), len(host.restarts)) == ("", 1)
    host.claim("connected")
    assert "has cleared" in host.minutes(2)


def test_nothing_is_told_or_restarted_during_a_converge(host):
    host.unit["ActiveState"] = "failed"
    with files.locked(layout.CONVERGE_LOCK):
        assert (host.minutes(3), host.restarts, host.beats) == ("", [], 0)


def test_a_fallback_is_shown_and_told_until_the_primary_is_another(host):
    host.observe()
    with host.history() as history:
        history.fallback = Fallback(int(host.now), "small on lab", PRIMARY, "quota")
        history.last_turn = Turn(int(host.now), "small on lab", "telegram")
    since = time.strftime("%H:%M", time.localtime(host.now))
    assert reports.summary(host.status())[-1] == f"small on lab (fallback since {since}: primary over quota)"
    assert (host.status()["healthy"], host.minutes(2).count("model.fallback"), host.beats) == (True, 1, 0)
    host.declare(models=[declare.OPENROUTER | {"model": "other/one"}])
    assert "model.fallback has cleared" in host.minutes()
    host.declare()
    assert host.minutes() == ""


def test_what_the_agent_writes_into_its_records_stays_text_and_holds_no_secret(host):
    with host.history() as history:
        history.last_turn = Turn(10**30, "openrouter-secret-1 \x1b[2J{at}", "telegram", "anything")
    told, shown = host.minutes(), "\n".join(reports.details(host.status()))
    assert ("model.unanswered" in told, host.status()["healthy"]) == (True, False)
    assert [part for part in ("secret-1", "\x1b") if part in told + shown] == []
    (layout.HERMES_HOME / "hermes-host/traffic.json").write_text('{"last_turn": []}')
    assert host.status()["healthy"]


def test_a_check_that_fails_is_a_problem_and_clears_nothing(host):
    with host.history() as history:
        history.fallback = Fallback(1, "small on lab", PRIMARY, "quota")
    host.minutes()
    (layout.HERMES_HOME / "config.yaml").write_text("{")
    told = host.minutes(2)
    assert ("watch.incomplete" in told, "cleared" in told, "watch.incomplete" in host.status()["ids"]) == (
        True,
        False,
        True,
    )


def test_an_alert_waits_for_each_destination_on_its_own(host):
    host.failing |= {NOTIFY, "heartbeat"}
    host.minutes(3)
    audits.keep([finding("files.mode", "It is open.")])
    host.minutes(3)
    assert {"alert.undelivered", "alert.heartbeat"} < set(host.status()["ids"])
    assert f"Alerts wait for {NOTIFY}" in str(host.sent["telegram"])
    host.failing.clear()
    told = host.minutes(3)
    assert (told.count("files.mode"), str(host.sent["telegram"]).count("files.mode"), "undelivered" in told) == (
        1,
        1,
        False,
    )


def test_many_problems_arrive_in_the_same_minute_in_messages_that_a_chat_takes(host):
    names = ("drift", "files.mode", "files.owner", "link.broken", "soul.size")
    audits.keep([finding(name, "long " * 300) for name in names])
    assert host.minutes().count("Failure:") == 5
    assert max(map(len, host.sent[NOTIFY])) < 2000


def test_an_audit_is_not_told_of_what_the_check_sees_nor_with_the_name_of_a_job(host):
    stopped = finding("drift", "A converge would start the gateway: it is not running.", about="gateway.down")
    audits.keep([stopped, finding("gateway.down", "Down."), finding("cron.overdue", "Remind me of my secret was due.")])
    told = host.minutes()
    assert (told.count("Failure:"), "cron.overdue" in told, "secret" in told) == (1, True, False)


@pytest.mark.parametrize(
    ("plant", "name"),
    [
        (lambda host: host.unit.update(ActiveState="inactive"), "gateway.down"),
        (lambda host: host.claim("retrying"), "gateway.disconnected"),
    ],
)
def test_a_fault_that_the_audit_finds_as_drift_too_is_one_alert_and_clears_without_an_audit(host, plant, name):
    host.machine.apply(running.GATEWAY)

    plant(host)
    found = [each for each in audit.run(host.machine.agent, checks=[declared.drift], parts=()) if each.about == name]
    assert ["start the gateway" in each.message for each in found] == [True]
    audits.keep(found)
    assert re.findall(r"Failure: ([\w.]+)", host.minutes(2)) == [name]
    host.claim("connected")
    assert ("has cleared" in host.minutes(), host.status()["ids"]) == (True, [])


def test_the_audit_replays_no_task_that_the_converge_has_just_checked(host):
    def drifts(*settled):
        found = audit.run(host.machine.agent, checks=[declared.drift], parts=(), settled=settled)
        return [each for each in found if "would link" in each.message]

    host.machine.apply(link := tasks.Links(id="a", commands={"a": "/bin/sh"}))
    (layout.BIN / "a").unlink()
    assert [len(drifts(*keys)) for keys in ((), ["configuration"], [link.key], applied.on_record())] == [1, 1, 0, 0]


@pytest.mark.parametrize("status", [0, 500])
def test_a_dashboard_that_gives_an_error_is_down_for_the_monitor_too(monkeypatch, status):
    monkeypatch.setattr(dashboard, "answer_to_a_stranger", lambda **_: web.Answer(status))
    seen = SimpleNamespace(declared=SimpleNamespace(dashboard=True), gateway_state={"pid": 7})
    assert [each.finding.id for each in connection.dashboard(seen)] == ["dashboard.down"]


def test_a_fault_keeps_its_identity_while_its_figures_change():
    def identity(*pids):
        return next(shared_checks.duplicate_gateways(pids)).identity

    assert identity(7, 8) == identity(9, 10, 11)
    assert finding("drift", "It would write a.").identity != finding("drift", "It would write b.").identity
    assert list(finding("drift", "It differs.", about="a").as_json()) == ["id", "severity", "message", "fix"]


def test_a_record_of_the_audit_that_has_lost_its_shape_fails_until_the_next_audit(host):
    host.minutes()
    files.write_record(layout.STATE / "watch.json", {"findings": [{"id": "drift"}]})
    assert (host.status()["ids"], audits.is_a_probe_due()) == (["watch.incomplete"], True)
    audits.keep([])
    assert host.status()["ids"] == []


def test_what_the_first_release_has_told_is_not_told_again_and_clears(host):
    files.write_record(layout.STATE / "watch.json", {"told": {"drift": "drift: It differs."}, "probe": {}}, 0o600)
    migrations.run(Run())
    assert (host.minutes(), host.status()["ids"]) == ("", ["drift"])
    audits.keep([])
    assert "drift has cleared" in host.minutes()


@pytest.mark.parametrize("mended_by", ["a later probe", "another chain", "no daily probe"])
def test_a_failure_of_the_daily_probe_stands_until_it_is_mended(host, mended_by):
    def probed(status):
        [slot] = probe.slots(yamlfile.read(layout.HERMES_HOME / "config.yaml"))
        probe.remember(host.machine.agent, [probe.Probe(slot, status, 1, "")])
        return str(slot.route)

    daily = {"audit": {"daily_probe": True}}
    host.declare(**daily)
    route = probed("ok")
    host.minutes()
    audits.keep_the_probe({route: "It is down."})
    assert host.minutes(2).count("Failure: model.probe: It is down.") == 1
    probed("unavailable")
    assert (host.minutes(), host.status()["ids"]) == ("", ["model.probe"])
    if mended_by == "a later probe":
        probed("ok")
    elif mended_by == "another chain":
        host.declare(**daily, models=[{"provider": "custom", "model": "other", "base_url": "http://127.0.0.1:9/v1"}])
    else:
        host.declare()
    assert ("model.probe has cleared" in host.minutes(), host.status()["ids"]) == (True, [])


def test_a_failed_probe_of_a_jobs_own_model_stands_though_it_is_in_no_chain(host):
    job = {"schedule": "every 1d", "prompt": "Report.", "model": {"provider": "openrouter", "model": "a/small"}}
    host.declare(audit={"daily_probe": True}, cron={"news": job})
    audits.keep_the_probe({"a/small on openrouter": "It is down."})
    assert "model.probe" in host.status()["ids"]


def test_a_broken_config_hides_neither_a_failed_probe_nor_the_audits_failures(host):
    host.declare(audit={"daily_probe": True})
    audits.keep([finding("files.mode", "It is open.")])
    audits.keep_the_probe({"any on custom": "It is down."})
    files.write(layout.HERMES_HOME / "config.yaml", "model: [")
    assert {"files.mode", "model.probe"} <= set(host.status()["ids"])


def test_a_daily_probe_that_could_not_run_is_a_failure(host):
    host.declare(audit={"daily_probe": True})
    audits.keep_the_probe({audits.WHOLE_PROBE: "It could not run."})
    assert "Failure: model.probe: It could not run." in host.minutes()


def test_a_full_disk_is_told_once_and_a_reboot_repeats_nothing(host, monkeypatch):
    def write(path, *arguments):
        if path.is_relative_to(layout.STATE):
            raise Failure("No space left on device")
        really_write(path, *arguments)

    host.minutes()
    with monkeypatch.context() as full:
        really_write = files.write
        full.setattr(files, "write", write)
        full.setattr(database, "is_the_disk_full", lambda _: True)
        assert host.minutes(3).count("disk.space") == 1
    audits.keep([finding("files.mode", "It is open.")])
    host.minutes()
    for path in layout.RUN.glob("hermes-host-*.json"):
        path.unlink()
    assert host.minutes(2) == ""


def test_a_database_that_will_fill_the_disk_in_two_weeks(host, monkeypatch):
    monkeypatch.setattr(shared_checks.shutil, "disk_usage", lambda _: type("Usage", (), {"free": 10**9}))
    told = []
    for megabytes in (100, 110, 120, 130, 500):
        with (layout.HERMES_HOME / "state.db.1").open("w") as stream:
            stream.truncate(megabytes * 10**6)
        host.now += 86400
        told.append(host.minutes())
    assert (told[:4], "At 100 MB a day, the disk is full in 10 days" in told[4]) == ([""] * 4, True)
    assert host.status()["ids"] == ["database.growing"]


def test_a_brain_counts_after_a_day_with_work_that_its_remote_lacks(host):
    path = layout.HOME / "hermes-config"
    host.machine.apply(tasks.Record(id="brain", value={"path": str(path), "repos": {}}))
    tools.run("git", "init", "-q", path)
    files.write_record(path / ".git/hermes-host.json", {"synced_at": int(host.now)})
    host.now += 2 * 86400
    assert host.minutes() == ""
    (path / "SOUL.md").write_text("new")
    os.utime(path / "SOUL.md", (host.now, host.now))
    assert host.minutes() == ""
    host.now += 86400
    assert ("brain.stale" in host.minutes(), host.status()["ids"]) == (True, ["brain.stale"])


@pytest.mark.parametrize(
    ("change", "is_lost"),
    [({"last_status": "dead"}, True), ({"access_token": ""}, True)]
    + [({"last_status": "exhausted", "last_error_code": code}, code == 401) for code in (401, 429)],
)
def test_a_login_that_is_lost_and_not_one_that_is_used_up(host, change, is_lost):
    host.declare(models=[{"provider": "openai-codex", "model": "gpt-6-luna"}])
    host_name.keep("my agent")
    assert host.minutes() == ""
    for credential in ({}, change):
        pool = {"openai-codex": [{"access_token": "a"} | credential]}
        files.write_json(layout.HERMES_HOME / "auth.json", {"credential_pool": pool})
        told = host.minutes()
    assert ("\nRun: hermes-host login 'my agent' openai-codex" in told) == is_lost
    assert host.status()["ids"] == ["login.lost"] * is_lost


@pytest.mark.parametrize("spend", [{}, {"daily_usd": 1}])
def test_a_dead_timer_shows_and_fails_under_a_cap(host, spend):
    host.declare(spend=spend)
    host.minutes()
    host.now += 600
    host.observe()
    assert (host.status()["ids"], host.status()["healthy"]) == (["watch.stale"], not spend)
    (layout.RUN / "hermes-host-check.json").unlink()  # as at a reboot
    assert host.status()["ids"] == ["watch.stale"]


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("http://{}/api/push/a?status=up", ("GET", "/api/push/a?status=up", None)),
        ("http://me:p%40ss@{}/ping", ("GET", "/ping", "Basic bWU6cEBzcw==")),
        ("http://token@{}/api/v1/endpoints/a/external", ("POST", "/api/v1/endpoints/a/external", "Bearer token")),
    ],
)
def test_the_heartbeat_as_each_monitor_takes_it(machine, url, expected):
    class Monitor(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append((self.command, self.path, self.headers["Authorization"]))
            self.send_response(200 if len(seen) == 1 else 404)
            self.end_headers()

        do_POST = do_GET

    seen = []
    with serving(HTTPServer(("127.0.0.1", 0), Monitor)) as server:
        root_secrets.keep(root_secrets.ALERTS, {HEARTBEAT: url.format(f"127.0.0.1:{server.server_port}")})
        assert [notifiers.heartbeat(machine.agent) for _ in range(2)] == ["", "HTTP 404"]
        server.shutdown()
    assert (seen[0], notifiers.heartbeat(machine.agent)) == (expected, "Connection refused")


@pytest.mark.parametrize(
    ("body", "is_taken"),
    [
        (b"OK", True),
        (b'{"ok":true}', True),
        (b"OK (not found)", False),
        (b"OK (rate limited)", False),
        (b'{"ok":false}', False),
    ],
)
def test_a_monitor_that_refuses_the_heartbeat_with_a_status_of_200(machine, monkeypatch, body, is_taken):
    root_secrets.keep(root_secrets.ALERTS, {HEARTBEAT: "https://monitor.example/ping"})
    monkeypatch.setattr(web, "ask", lambda *_, **__: web.Answer(200, body))
    assert (notifiers.heartbeat(machine.agent) == "") == is_taken


@pytest.mark.parametrize(("state", "told"), [("connected", []), ("", ["email is not connected."])])
def test_a_declared_platform_that_we_cannot_ask_is_taken_at_hermes_word(state, told):
    gateway = SimpleNamespace(platforms=["email"])
    claims = {"pid": 7, "platforms": {"email": {"state": state}}}
    seen = SimpleNamespace(verdicts={}, gateway_state=claims, declared=gateway, platform=lambda _: state)
    assert [problem.finding.message for problem in connection.platforms(seen)] == told
