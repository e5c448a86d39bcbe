"""`stop` holds and raises no alarm, and `start` takes up nothing that was cut off."""

import json
import os
import pwd
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from hermes_host.cli import operate
from hermes_host.commands import remote
from hermesctl.base import files
from hermesctl.base.errors import Failure
from hermesctl.commands import restart, stop, wrapper
from hermesctl.contract import layout, tasks
from hermesctl.engine import verify
from hermesctl.hermes import lock, records, stopped
from hermesctl.hermes.agent import Agent
from hermesctl.services.gateway import kill, launch, start_inhibit
from hermesctl.services.monitor import brain
from support import tools
from support.watched import watched

OWN_UNIT = f"Id=own.service\nUser={os.geteuid()}\nActiveState=active\nTransient=no\n"


@pytest.fixture
def host(machine, unit, monkeypatch):
    monkeypatch.setattr(kill, "processes", lambda _: [])  # here the agent's user is root
    monkeypatch.setattr(kill, "_signal_all", lambda *_: None)
    monkeypatch.setattr(stop.signal, "signal", lambda *_: None)
    monkeypatch.setattr(files, "sync_file_system", lambda _: None)
    with watched(machine, unit, monkeypatch) as host:
        yield host


def stop_it(host):
    stop.stop()
    host.unit["ActiveState"], host.machine.commands = "inactive", []


def test_a_stop_raises_no_alarm_and_shows_while_true_trouble_is_told(host, monkeypatch):
    host.minutes()
    stop_it(host)
    assert (host.minutes(10), host.restarts, host.beats) == ("", [], 11)
    report = host.status()
    assert (report["healthy"], report["gateway"], report["ids"]) == (True, "stopped", ["agent.stopped"])
    assert report["stopped"]["seconds_ago"] >= 600
    monkeypatch.setattr("hermesctl.hermes.database.is_the_disk_full", lambda _: True)
    assert "disk.space" in host.minutes()


def test_a_stop_waits_for_no_lock_and_keeps_its_time_when_repeated(host):
    with files.locked(layout.CONVERGE_LOCK), files.locked(layout.BACKUP_LOCK), files.locked(layout.MONITOR_LOCK):
        os.utime(layout.CONVERGE_LOCK, (1, 1))
        before = lock.last_taken()
        stop.stop()
        assert lock.last_taken() != before, "an audit whose processes were killed would be believed"
    os.utime(layout.STOPPED, (5, 5))
    stop.stop()
    assert stopped.since() == 5


def test_nothing_else_starts_the_gateway(host):
    stop_it(host)
    task = tasks.Gateway(platforms=["telegram"], connect_seconds=1, stable_seconds=0, may_upgrade=False)
    run = host.machine.converge(task)
    assert (run.noted, [each for each in run.commands if "start" in each]) == ([stopped.UNPROVED], [])
    for command in (restart.main, lambda: wrapper.main(["chat"]), lambda: wrapper.main(["cron", "run", "job"])):
        with pytest.raises(Failure, match="has been stopped since"):
            command()
    assert not wrapper.may_run_a_turn(["cron", "pause", "job"])
    with pytest.raises(SystemExit, match=str(launch.EX_CONFIG)):
        launch.main(lambda _: None)


def test_it_holds_with_damaged_records_and_with_any_one_mark(host):
    stop_it(host)
    for path in (*records.listed(), layout.STOPPED):
        path.write_bytes(b"\0")
    for path in (layout.STOPPED_IN_RAM, layout.STOPPED):
        path.unlink()
        assert stopped.since()


def test_only_root_can_stop_or_start(host, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    for command in (stop.stop, stop.start):
        with pytest.raises(Failure, match="Only root"):
            command()
    assert not stopped.since()


def test_the_processes_of_root_are_never_taken_for_the_agents(machine):
    with pytest.raises(Failure, match="root's id"):
        kill.processes(machine.agent)
    with pytest.raises(Failure, match="root's id"):
        kill.everything(machine.agent)
    assert [each for each in machine.commands if "setpriv" in each or "usermod" in each] == []


def test_a_hermes_that_someone_else_installed_is_left_alone(machine):
    for command in (stop.stop, stop.start):
        with pytest.raises(Failure, match="has installed no agent"):
            command()
    assert (machine.commands, stopped.since()) == ([], 0)


def test_status_fails_while_the_stop_is_not_in_effect(host, monkeypatch):
    def said(stopped_at):
        for path in stopped._marks():
            os.utime(path, (stopped_at, stopped_at))
        report = host.status()
        return report["healthy"], report["findings"][0]["message"].partition("as the agent: ")[2]

    host.minutes()
    stop_it(host)
    monkeypatch.setattr(kill, "processes", lambda _: [os.getpid()])
    assert said(host.now + 1) == (False, f"process {os.getpid()}.")
    assert said(1) == (True, ""), "a process that is younger than the stop may be the audit's"
    host.machine.facts["systemctl show --property=Id,User"] = OWN_UNIT
    assert said(1) == (False, "own.service.")


def test_a_host_that_is_too_old_is_not_said_to_be_stopped(monkeypatch):
    old = "import argparse; (p := argparse.ArgumentParser()).add_subparsers(metavar='COMMAND'); p.parse_args(['stop'])"
    command = ["sh", "-c", f'echo {remote._MARK} >&2; python -c "$0"', old]
    monkeypatch.setattr(remote.fleet, "one", lambda _, name, __: SimpleNamespace(name=name))
    monkeypatch.setattr(remote, "command", lambda *_: command)
    with pytest.raises(Failure, match=r"the agent still runs.*\n.*systemctl stop"):
        operate.stop.callback(host="hermes", inventory=None)


def test_a_unit_of_the_owners_is_named_though_the_kill_ends_it(host, monkeypatch, capsys):
    shown = "systemctl show --property=Id,User"
    host.machine.facts[shown] = OWN_UNIT
    monkeypatch.setattr(kill, "processes", lambda _: host.machine.facts.update({shown: ""}) or [])
    stop.stop()
    assert "Also stopped own.service" in capsys.readouterr().out


def test_what_does_not_end_is_named_and_a_container_is_killed(host, monkeypatch, capsys):
    monkeypatch.setattr(kill, "SECONDS", 0)
    monkeypatch.setattr(kill.shutil, "which", lambda _: "docker")
    host.machine.facts["docker ps"] = "c0ffee\n"
    with pytest.raises(Failure, match="have not ended: container c0ffee"):
        stop.stop()
    assert ("docker kill c0ffee" in host.machine.commands, capsys.readouterr().out) == (True, "")
    assert stopped.since()


def test_a_stop_that_would_not_hold_says_so(host, monkeypatch):
    host.machine.facts["usermod"] = 1
    with pytest.raises(Failure, match="its crontab could"):
        stop.stop()
    stopped.lift()
    del host.machine.facts["usermod"]
    monkeypatch.setattr(layout, "STOPPED", host.machine.root / "missing/stopped")
    with pytest.raises(Failure, match="a reboot would start it"):
        stop.stop()
    assert stopped.since()


def test_a_start_that_is_refused_or_overtaken_leaves_it_stopped(host, monkeypatch):
    stop_it(host)
    start_inhibit.place("config")
    with pytest.raises(Failure, match=r"stays stopped.*cut short"):
        stop.start()
    start_inhibit.lift("config")
    monkeypatch.setattr(verify, "require_a_closed_gate", lambda _: None)
    monkeypatch.setattr(stop, "drop_what_was_cut_off", lambda _: stop.stop())
    os.utime(layout.CONVERGE_LOCK, (1, 1))
    with pytest.raises(Failure, match=r"stays stopped.*meanwhile"):
        stop.start()
    assert stopped.since()


_CHATS = """
import json, sys
from gateway.config import Platform, load_gateway_config
from gateway.session import SessionSource, SessionStore
config = load_gateway_config()
store = SessionStore(config.sessions_dir, config)
"""
_LEAVE_WORK = """
from hermes_cli import kanban_db
from hermesctl.bridge import api
for name, roles in {"answered": ["user", "assistant"], "cut-off": ["user"]}.items():
    chat = store.get_or_create_session(SessionSource(platform=Platform.TELEGRAM, chat_id=name))
    for role in roles:
        store.append_to_transcript(chat.session_id, {"role": role, "content": "text"})
    store.mark_resume_pending(chat.session_key)  # as after a restart just before the stop
api.GoalManager(chat.session_id).set("go on")
with api.connect_closing() as board:
    kanban_db.create_task(board, title="go on", assignee="default")
"""
_LOOK = (
    "print(json.dumps({each.origin.chat_id: [each.resume_pending, each.suspended] for each in store.list_sessions()}))"
)


@pytest.mark.slow
def test_hermes_is_left_nothing_to_take_up(home):
    def in_hermes(code):
        return tools.run("python", "-c", _CHATS + code, env=home.env | {"PYTHONPATH": tools.ROOT / "src"})

    in_hermes(_LEAVE_WORK)
    job = {"id": "a1", "name": "late", "prompt": "missed", "schedule": {"kind": "once", "run_at": "2020-01-01T00:00"}}
    home.write("cron/jobs.json", {"jobs": [job]})
    with closing(sqlite3.connect(home.path / "state.db", isolation_level=None)) as history:
        columns = "delegation_id, origin_session, state, dispatched_at, updated_at"
        history.execute(f"INSERT INTO async_delegations ({columns}) VALUES ('d', 's', 'running', 1, 1)")
    found = Agent(pwd.getpwuid(os.geteuid()), home.path, home.env["HERMES_MANAGED_DIR"], home.venv / "bin/hermes")

    notes = " ".join(stop.drop_what_was_cut_off(found))
    assert [each for each in ("the /goal of", "the kanban task", "are paused: late") if each not in notes] == []
    assert json.loads(in_hermes(_LOOK)) == {"answered": [False, False], "cut-off": [False, True]}
    with closing(sqlite3.connect(home.path / "state.db")) as history:
        assert history.execute("SELECT * FROM async_delegations").fetchall() == []


def test_a_brain_is_not_stale_until_a_day_after_the_start(host, monkeypatch):
    monkeypatch.setattr(brain, "last_sync", lambda _: 1)
    monkeypatch.setattr(brain.working_copy, "brain_of", lambda _: layout.HOME)
    monkeypatch.setattr(brain.working_copy, "oldest_unpushed", lambda *_: 1)
    stop_it(host)
    assert host.minutes() == ""
    stopped.lift()
    host.claim("connected")
    assert host.minutes(2) == ""
    host.now += 86400
    assert "brain.stale" in host.minutes()
