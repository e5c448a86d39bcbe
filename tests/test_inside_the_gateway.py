"""What our hook notes and refuses inside the real gateway of each release."""

import json

import pytest

from hermes_host.commands.try_.fake_services import OWNER
from hermesctl.base import files
from hermesctl.hermes import spend
from support import tools
from support.guest.scripted_server import FORMATS
from support.home import URL
from support.lab import eventually
from support.observed import Observed
from support.releases import on_one_release

PAID = {"provider": "lab", "model": "paid", "base_url": f"{URL}/lab/v1", "price": {"input": 1e5, "output": 1e5}}
LOCAL = {"provider": "custom", "model": "local", "base_url": f"{URL}/local/v1"}
NO_WAITS = {"agent": {"api_max_retries": 1}, "plugins": {"enabled": ["hermes_host"]}}
CHAIN = {"model": {"provider": "lab", "default": "paid"}, "providers": {"lab": {"base_url": PAID["base_url"]}}}
REFUSAL = {"status": 401, "body": {"error": {"message": "Invalid API key"}}}


def streamed(finish_reason="stop", **changes):
    first, last, end = FORMATS["/chat/completions"]("paid", "Some words.", None)[1]
    last["choices"][0]["finish_reason"] = finish_reason
    return [first, last | changes, end]


@pytest.fixture
def bot(apart, scripted, monkeypatch):
    return Observed(apart, scripted, monkeypatch)


def test_it_notes_who_writes_which_model_answers_and_every_call(bot):
    bot.declare(models=[PAID, LOCAL])
    bot.start(CHAIN | {"fallback_providers": [LOCAL], "memory": {"nudge_interval": 1}, "agent": NO_WAITS["agent"]})
    bot.telegram.say("let me in", 555)
    assert eventually(lambda: bot.history().refused).user == "555"

    bot.model.script(paid={"delay": 0.5})
    bot.telegram.say("a private word", OWNER)
    [running] = eventually(lambda: bot.live().turns, pause=0.05).values()
    assert (running.model, running.source) == ("paid on lab", "telegram")
    eventually(lambda: bot.history().last_out and any("Review" in call["heard"] for call in bot.model.calls()))
    eventually(lambda: sum(row["calls"] for row in bot.usage()) == bot.calls("paid"))
    [row] = bot.usage()
    assert (row["provider"], row["source"], row["usd"]) == ("lab", "telegram", pytest.approx(0.2 * row["calls"]))
    assert (bot.history().last_turn.reason, bot.history().fallback, bot.live().turns) == ("", None, {})

    for ending in ({"finish_reason": "length"}, {"usage": None}):  # Hermes counts neither
        bot.model.script(paid={"events": streamed(**ending)})
        bot.ask("go on")
        eventually(lambda: sum(row["calls"] for row in bot.usage()) == bot.calls("paid"))
    [row] = bot.usage()
    assert 0 < row["unpriced_calls"] == round(row["calls"] - row["usd"] / 0.2)

    bot.model.script(paid=REFUSAL)
    bot.ask("two")
    assert (bot.history().fallback.model, bot.history().fallback.reason) == ("local on custom", "auth")
    bot.model.script(paid=REFUSAL, local=REFUSAL)
    bot.ask("three")
    assert bot.history().last_turn.reason == "auth"
    bot.model.script()
    eventually(lambda: bot.ask("again") and not bot.history().fallback, pause=1)
    assert bot.history().last_turn.reason == ""
    assert "private" not in (bot.home.path / "hermes-host/traffic.json").read_text()

    assert bot.live().has_polled
    bot.telegram.script(sendMessage=403)
    bot.telegram.say("four", OWNER)
    eventually(lambda: bot.history().unsent)
    bot.telegram.script(getUpdates=409)
    eventually(lambda: bot.history().conflict and not bot.live().polled_at)


def test_at_the_cap_nothing_reaches_a_metered_model_and_whoever_writes_is_told_why(bot):
    bot.declare(models=[PAID], spend={"daily_usd": 0.1})
    bot.start(CHAIN | NO_WAITS | {"compression": {"protect_last_n": 2, "protect_first_n": 0}})
    bot.ask("one")
    eventually(lambda: bot.calls("paid") == 2)  # the chat's title, which the cap would stop once it is counted
    eventually(lambda: bot.usage() and spend.reached())
    said = bot.ask("two")
    eventually(lambda: "The daily spend cap of $0.10 is reached" in said())
    assert ("provider" not in said(), bot.history().last_turn.reason) == (True, "capped")
    assert "spend cap" in bot.run_a_job()
    tools.attempt(*bot.home.inside, "hermes", "-z", "hi", env=bot.home.env)
    assert bot.calls("paid") == 2

    bot.declare(models=[PAID, LOCAL], spend={"daily_usd": 0.1})
    bot.home.write("config.yaml", bot.home.config_file.read_text() + f"fallback_providers: [{LOCAL}]\n")
    said = bot.ask("three")
    eventually(lambda: "scripted model local" in said())
    assert (bot.history().fallback.reason, bot.calls("paid")) == ("capped", 2)
    for _ in range(4):
        bot.ask("and more " * 300)
    bot.telegram.say("/compress", OWNER)
    eventually(lambda: [call for call in bot.model.calls() if call["model"] == "local" and "summar" in call["heard"]])
    assert bot.calls("paid") == 2
    eventually(lambda: "ompress" in said()[-600:])

    bot.declare(models=[PAID, LOCAL], spend={"daily_usd": 100})
    assert "scripted model paid" in bot.run_a_job()
    assert (bot.history().last_turn.source, bot.history().fallback) == ("cron", None)
    eventually(lambda: "cron:report" in [row["source"] for row in bot.usage()])


# As far as the cap is concerned, the timer of Hermes 0.23 that keeps a prompt cache warm.
WARMER = """
class PromptCacheWarmer:
    def _send(self, run):
        return "sent"
"""
KEEPING_WARM = """
import agent, json, sys, types
agent.__path__.append(sys.argv[1])
from hermesctl.bridge import missing
from hermesctl.bridge.resident import patches, turns
patches.wrap(turns.PATCHES)
from agent.prompt_cache_lifecycle.warmer import PromptCacheWarmer

def send(**route):
    warmer = PromptCacheWarmer()
    warmer.agent = types.SimpleNamespace(**route)
    try:
        return warmer._send(None)
    except ValueError as error:
        return str(error)

said = [send(**route) for route in json.loads(sys.argv[2])]
del PromptCacheWarmer._send
print(json.dumps([*said, missing.answer({"parts": ["spend"]})]))
"""


@on_one_release
def test_at_the_cap_no_metered_cache_is_kept_warm_and_a_warmer_that_we_cannot_stop_is_named(bot, tmp_path):
    files.write(tmp_path / "later/prompt_cache_lifecycle/warmer.py", WARMER)
    bot.declare(models=[PAID, LOCAL], spend={"daily_usd": 0.1})
    bot.home.write("config.yaml", CHAIN | NO_WAITS)
    tools.run(*bot.home.inside, "hermes", "-z", "hi", env=bot.home.env)
    assert bot.usage()
    command = ("python", "-c", KEEPING_WARM, tmp_path / "later", json.dumps([PAID, LOCAL]))
    said = tools.run(*bot.home.inside, *command, env=bot.home.env | {"PYTHONPATH": tools.ROOT / "src"})
    paid, local, without_its_method = json.loads(said.splitlines()[-1])
    assert ("spend cap of $0.10 is reached" in paid, local) == (True, "sent")
    assert without_its_method["missing"] == {"spend": ["agent.prompt_cache_lifecycle.warmer.PromptCacheWarmer._send"]}


def test_a_primary_without_a_login_is_a_fallback_and_no_model_at_all_is_no_answer(bot):
    (bot.home.path / "auth.json").unlink()
    bot.start({"model": {"provider": "openai-codex", "default": "gpt-6-luna"}})
    bot.ask("one")
    assert bot.history().last_turn.reason == "login"
    bot.home.write("config.yaml", bot.home.config_file.read_text() + f"fallback_providers: [{LOCAL}]\n")
    bot.ask("two")
    assert (bot.history().last_turn.reason, bot.history().fallback.reason) == ("", "login")
