"""A message is answered once, whatever the gateway was doing when it was sent."""

import asyncio
import time
from types import SimpleNamespace

import pytest

from hermes_host.commands.try_.fake_services import OWNER
from hermesctl.bridge.resident import backlog, matrix
from hermesctl.contract import layout
from hermesctl.contract.platforms import PLATFORMS
from support import gateway
from support.home import URL
from support.lab import eventually
from support.observed import Observed
from support.releases import on_one_release

CONFIG = {
    "model": {"provider": "custom", "default": "local", "base_url": f"{URL}/local/v1"},
    "agent": {"restart_drain_timeout": 30},
    "gateway": {"respawn_storm": {"max_starts": 0}},
}


@pytest.fixture
def bot(apart, scripted, monkeypatch):
    bot = Observed(apart, scripted, monkeypatch)
    gateway.hurry(apart)
    return bot


def said(bot):
    return [each["text"] for each in bot.telegram.sent()]


def answered(bot):
    return [text.partition("You said: ")[2] for text in said(bot) if "You said: " in text]


def wait_for(bot, text):
    eventually(lambda: text in answered(bot), instead=lambda: said(bot))


@pytest.mark.slow
def test_each_message_is_answered_once_across_starts_stops_outages_and_conflicts(bot):
    for text in ("before the start", "/restart", "after the command"):
        bot.telegram.say(text, OWNER)
    bot.start(CONFIG)
    gateway.wait_for_its_end(bot.home)
    assert answered(bot) == ["before the start"], said(bot)

    # Hermes' own guard against a repeated /restart lasts five minutes, and needs these.
    for marker in bot.home.path.glob(".restart_*"):
        marker.unlink()
    for receipts in bot.home.path.rglob("telegram_update_receipts_*"):
        receipts.unlink()
    bot.telegram.lose_confirmations()
    gateway.start(bot.home)
    wait_for(bot, "after the command")

    for text, fault in (("in a conflict", {"getUpdates": 409}), ("in an outage", {"any": 0})):
        eventually(lambda: bot.live().polled_at)
        bot.telegram.script(**fault)
        eventually(lambda: not bot.live().polled_at, pause=0.05)
        bot.telegram.say(text, OWNER)
        bot.telegram.script()
        wait_for(bot, text)

    bot.model.script(local={"delay": 1})
    bot.telegram.say("just before the stop", OWNER)
    eventually(lambda: not bot.telegram.pending(), pause=0.01)
    gateway.signal(bot.home, "INT")
    time.sleep(1)
    bot.telegram.say("during the stop", OWNER)
    gateway.wait_for_its_end(bot.home)
    bot.model.script()
    gateway.start(bot.home)
    wait_for(bot, "during the stop")
    assert answered(bot) == [
        *("before the start", "after the command", "in a conflict", "in an outage"),
        *("just before the stop", "during the stop"),
    ]
    assert [text for text in said(bot) if "not accepting" in text] == []


@pytest.mark.slow
@on_one_release
def test_a_message_waits_while_a_converge_has_shut_everyone_out(bot):
    (holder := layout.RUN / layout.LOCK_HOLDER.name).touch()
    bot.start(CONFIG, f"TELEGRAM_ALLOWED_USERS={PLATFORMS['telegram'].nobody}")
    eventually(lambda: bot.agent.gateway_state()["gateway_state"] == "running")
    bot.telegram.say("in between", OWNER)
    time.sleep(3)
    assert bot.telegram.pending() == 1
    holder.unlink()  # the run has ended, and has let nobody in
    eventually(lambda: not bot.telegram.pending())
    assert answered(bot) == []


@pytest.mark.slow
@on_one_release
def test_an_owner_who_asks_for_it_has_the_waiting_messages_dropped(bot):
    bot.telegram.say("stale", OWNER)
    extra = {"base_url": f"{URL}/bot", "drop_pending_on_cold_boot": True}
    bot.start(CONFIG | {"platforms": {"telegram": {"extra": extra}}})
    bot.telegram.say("fresh", OWNER)
    assert eventually(lambda: answered(bot)) == ["fresh"]


@pytest.mark.parametrize(
    ("marker", "due"), [("$read", ["$new"]), ("$scrolled-out", ["$read", "$new"]), ("$new", []), (None, [])]
)
def test_on_matrix_what_follows_the_read_marker_is_due_once(tmp_path, monkeypatch, marker, due):
    def connect():
        """Give the messages that Hermes would take, in a new process."""

        async def take(adapter, _):
            return [each["event_id"] for each in events if each["origin_server_ts"] / 1000 > adapter._startup_ts - 5]

        backlog._dispatched.cache_clear()
        matrix._markers.clear()
        now, ages = time.time(), {"$stale": 90000, "$read": 600, "$new": 60}
        events = [
            {"type": "m.room.message", "sender": "@me:a", "event_id": name, "origin_server_ts": (now - age) * 1000}
            for name, age in ages.items()
        ]
        notes = [{"type": "m.fully_read", "content": {"event_id": marker}}] * bool(marker)
        sync = {"rooms": {"join": {"!a": {"timeline": {"events": events}, "account_data": {"events": notes}}}}}
        return asyncio.run(
            matrix.dispatch_sync(take, SimpleNamespace(_startup_ts=now, _is_self_sender=lambda _: False), sync)
        )

    monkeypatch.setenv("HERMES_HOME", str(tmp_path))
    assert (connect(), connect()) == (due, [])


ASKING = CONFIG | {"approvals": {"mode": "manual", "timeout": 600}, "security": {"tirith_enabled": False}}
RISKY = 'CALL terminal {"command": "rm -rf ~/no-such-folder"}'
OTHER_CHAT = -100200
LONG = 600  # seconds; longer than the test waits for anything
PATIENT = f"""
import os, threading, time
from hermesctl.bridge.resident import backlog
def wait_for_turns_until_told():
    usual, backlog._TURN_SECONDS = backlog._TURN_SECONDS, {LONG}
    while not os.path.exists(os.path.expanduser("~/enough")):
        time.sleep(0.1)
    backlog._TURN_SECONDS = usual / 4
threading.Thread(target=wait_for_turns_until_told, daemon=True).start()
"""


def say_at_once(bot, *texts, last_in=OWNER):
    """Have the gateway fetch these in one answer, as it does after an outage."""
    with bot.telegram._news:
        for text in texts[:-1]:
            bot.telegram.say(text, OWNER)
        return bot.telegram.say(texts[-1], OWNER, last_in)


def hear(bot, word, since):
    eventually(lambda: word in str(bot.telegram.sent(since)).lower(), instead=lambda: said(bot))


@pytest.mark.slow
def test_no_command_waits_for_a_turn_that_it_is_meant_for_or_that_is_anothers(bot):
    with (bot.home.path / "hooks/hermes_host/handler.py").open("a") as handler:
        handler.write(PATIENT)
    bot.start(ASKING | {"agent": {"restart_drain_timeout": LONG}})
    bot.model.script(local={"delay": 3})
    hear(bot, "tier", say_at_once(bot, "hello", "/whoami"))
    assert answered(bot) == ["hello"]  # in its own chat, a command keeps its place
    bot.model.script(local={"delay": LONG})
    hear(bot, "tier", say_at_once(bot, "a long task", "/whoami", last_in=OTHER_CHAT))
    hear(bot, "stopped", say_at_once(bot, "/whoami", "/stop"))
    hear(bot, "stopped", say_at_once(bot, "another long task", "/stop"))
    bot.model.script()

    # The /approve was written before the question, and so is no answer to it.
    since = say_at_once(bot, RISKY, "/approve")
    hear(bot, "pending", since)
    hear(bot, "rm -rf", since)
    bot.home.write("../enough", "")
    eventually(lambda: not bot.telegram.pending())
    assert "The tool said" not in str(said(bot))

    hear(bot, "drain", bot.telegram.say("/restart", OWNER, OTHER_CHAT))
    hear(bot, "the tool said", say_at_once(bot, "this one waits", "/approve"))
    assert bot.telegram.pending() == 2
