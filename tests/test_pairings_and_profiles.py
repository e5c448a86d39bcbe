"""Two ways in that need no setting: a pairing, and a second home in profiles/."""

import os

import pytest
import yaml

from hermesctl.base import files
from hermesctl.base.errors import Failure
from hermesctl.contract import layout
from support import gateway
from support.home import URL
from support.lab import eventually
from support.observed import Observed
from support.watched import watched

MODEL = {"model": {"provider": "custom", "default": "local", "base_url": f"{URL}/local/v1"}}


@pytest.fixture
def host(machine, unit, monkeypatch):
    with watched(machine, unit, monkeypatch) as host:
        yield host


def pair(name, *users):
    files.write_json(path := layout.HERMES_HOME / name, {user: {} for user in users})
    return path


def test_the_check_takes_a_pairing_away_and_tells_each_once(host):
    host.declare(chat={"telegram": {"owners": [111]}})
    stores = [pair("pairing/telegram-approved.json", "111", "555"), pair("platforms/pairing/slack-approved.json", "U1")]
    told = host.minutes()
    assert [list(files.read_json(path)) for path in stores] == [["111"], []]
    for who in ("555 on telegram", "U1 on slack"):
        assert f"access.stranger: A pairing has let in {who}, whom no list names. The pairing has been taken" in told
    pair("pairing/telegram-approved.json", "556")
    assert host.minutes(3).count("Failure: access.stranger") == 1
    assert (host.minutes(), host.restarts) == ("", [])


def test_neither_an_odd_store_nor_a_full_disk_nor_the_homes_lock_saves_a_pairing(host, monkeypatch):
    def write(path, *arguments):
        if "approved" in path.name:
            raise Failure("No space left on device")
        really_write(path, *arguments)

    store = pair("pairing/telegram-approved.json", "555 \x1b[2J openrouter-secret-1")
    os.mkfifo(store.with_name("a-approved.json"))
    store.with_name("b-approved.json").mkdir()
    store.with_name("c-approved.json").write_text("[" * 100_000)
    really_write = files.write
    monkeypatch.setattr(files, "write", write)
    with files.locked(host.machine.agent.state_dir / "lock"):
        told = host.minutes()
    assert (store.exists(), "let in 555" in told, "\x1b" in told, "secret-1" in told) == (False, True, False, False)


def test_a_pairing_that_cannot_be_taken_away_is_not_said_to_be(host, monkeypatch):
    def refuse(_):
        raise PermissionError

    pair("pairing/telegram-approved.json", "555")
    monkeypatch.setattr("hermesctl.services.gateway.pairing.Store.take_away", refuse)
    told = host.minutes(3)
    assert (told.count("could not be taken away"), "cleared" in told) == (1, False)


def add_a_profile(home, name):
    """It has a bot of its own, which answers anyone."""
    config = MODEL | {"platforms": {"telegram": {"extra": {"base_url": f"{URL}/{name}/bot"}}}}
    home.write(f"profiles/{name}/config.yaml", yaml.safe_dump(config))
    home.write(
        f"profiles/{name}/.env", f"TELEGRAM_BOT_TOKEN=20000000{len(name)}:other\nTELEGRAM_ALLOW_ALL_USERS=true\n"
    )


@pytest.mark.slow
def test_the_running_gateway_serves_no_profile(apart, scripted, monkeypatch):
    asked, handle = [], scripted.model.handle  # a profile's address leads to the model's side of the server
    monkeypatch.setattr(
        scripted.model, "handle", lambda request, body: (asked.append(request.path), handle(request, body))
    )
    bot = Observed(apart, scripted, monkeypatch)
    gateway.hurry(apart)
    add_a_profile(apart, "early")  # after the launcher has looked
    bot.start(MODEL | {"multiplex_profiles": True})
    add_a_profile(apart, "latest")
    bot.ask("hello")
    first = eventually(lambda: bot.live().heartbeat)
    eventually(lambda: bot.live().heartbeat > first + 3)  # Hermes looks at the folder as often as it beats
    assert [path for path in asked if "/bot" in path] == []
    assert bot.agent.gateway_state().get("served_profiles", []) in ([], ["default"])
