"""The monitor restarts no gateway that is well, and cuts no turn short unsaid."""

import os
import time

import pytest

from hermesctl.base import files
from hermesctl.contract import layout
from hermesctl.hermes import database, traffic
from hermesctl.services.gateway import health
from support.watched import watched

KILL = f"systemctl kill --signal=KILL {layout.UNIT}"


@pytest.fixture
def host(machine, unit, monkeypatch):
    monkeypatch.setattr(health, "_WAKING_SECONDS", 0)
    with watched(machine, unit, monkeypatch) as host:
        yield host


def note(**changes):
    with traffic.editing(traffic.Live, layout.HERMES_HOME) as live:
        vars(live).update(changes)


def begin_a_turn(host, model="big on lab"):
    note(turns={f"{os.getpid()}.1": traffic.Turn(int(host.now), model, "telegram")})


def beat_on_disk(seconds_ago):
    beat = {"pid": 7, "monotonic": time.monotonic() - seconds_ago}
    files.write_json(layout.HERMES_HOME / "state/gateway.heartbeat", beat)


def test_a_restart_waits_for_a_turn_and_the_fault_is_told_meanwhile(host):
    host.hears = False
    begin_a_turn(host)
    assert ("gateway.disconnected" in host.minutes(6), host.restarts) == (True, [])
    note(turns={})
    assert (host.minutes(), host.restarts) == ("", [host.now])


def test_after_ten_minutes_the_turn_is_cut_short_and_named_once(host):
    host.hears = False
    begin_a_turn(host, "big on lab openrouter-secret-1\x1b")
    assert ("interrupted" in host.minutes(11), host.restarts) == (False, [])
    told = host.minutes(5)  # the next restart waits anew
    assert (told.count("has interrupted a telegram turn (big on lab"), len(host.restarts)) == (1, 1)
    assert ("begun 12 min ago" in told, "secret-1" in told, "\x1b" in told) == (True, False, False)


@pytest.mark.parametrize("event", ["last_in", "last_turn"])
@pytest.mark.parametrize(("hooked", "minutes_ago", "turns"), [(7, 1, ["a turn"]), (7, 3, []), (0, 3, ["a turn"])])
def test_a_job_left_in_hermes_count_is_not_waited_for_as_a_turn(host, event, hooked, minutes_ago, turns):
    files.write_json(layout.HERMES_HOME / "gateway_state.json", {"pid": 7, "active_agents": 1})
    note(pid=hooked)
    at = int(time.time()) - 60 * minutes_ago
    with traffic.editing(traffic.History, layout.HERMES_HOME) as history:
        setattr(
            history, event, traffic.Message(at, "telegram") if event == "last_in" else traffic.Turn(at, "m", "cron")
        )
    assert health.running_turns(host.machine.agent) == turns


def test_a_fault_that_has_passed_does_not_shorten_the_next_wait(host):
    begin_a_turn(host)
    for hears, minutes in ((False, 9), (True, 2), (False, 9)):
        host.hears = hears
        host.minutes(minutes)
    assert host.restarts == []


@pytest.mark.parametrize("is_the_disk_full", [False, True])
def test_a_frozen_gateway_is_not_waited_for_and_its_turn_is_named(host, monkeypatch, is_the_disk_full):
    monkeypatch.setattr(database, "is_the_disk_full", lambda _: is_the_disk_full)
    begin_a_turn(host)
    beat_on_disk(80)
    note(heartbeat=time.monotonic() - 80)
    assert "restart for gateway.frozen has interrupted a telegram turn" in host.minutes()
    assert KILL in host.machine.commands
    assert "Interrupted a telegram turn" in health.wait_for_turns(host.machine.agent)[0]


def test_a_gateway_that_could_not_write_to_a_full_disk_is_not_frozen(host):
    beat_on_disk(900)
    note(heartbeat=time.monotonic() - 20)
    assert (host.minutes(2), host.restarts) == ("", [])


def test_a_gateway_that_wakes_with_its_container_is_not_frozen(host, monkeypatch):
    beat_on_disk(900)
    note(heartbeat=time.monotonic() - 900)
    monkeypatch.setattr(time, "sleep", lambda _: note(heartbeat=time.monotonic()))
    assert (host.minutes(2), host.restarts) == ("", [])


@pytest.mark.parametrize("jump", [-86400, 86400])
def test_a_jump_of_the_clock_restarts_nothing(host, jump):
    beat_on_disk(20)
    host.minutes()
    host.now += jump
    host.hears = False  # its last poll is by the old time
    host.minutes()
    host.hears = True
    assert (host.minutes(2), host.restarts) == ("", [])
