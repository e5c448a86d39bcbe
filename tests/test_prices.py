"""Under a spend cap, each metered call has a price and is counted, or it is not made."""

import json
import sys
from types import SimpleNamespace

import pytest

from hermes_host.commands.try_.fake_services import OWNER
from hermesctl import bridge
from hermesctl.base import files, typed
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.bridge.resident import metered
from hermesctl.contract import billing, chain, tasks
from hermesctl.hermes import declared, spend
from hermesctl.services.configuration import proof
from hermesctl.services.models.switch import Switch
from support import declare, tools
from support.guest.scripted_server import FORMATS
from support.home import URL
from support.lab import eventually
from support.machine import Machine
from support.observed import Observed
from support.provider_plugin import install_our_provider_plugin
from support.releases import on_one_release

CAP = {"spend": {"daily_usd": 1000}}
SECRETS = declare.with_secrets("GMI_API_KEY", "ANTHROPIC_API_KEY", "LAB_KEY")
PRICE = {"price": {"input": 1, "output": 2}}
GMI = {"provider": "gmi", "model": "unlisted"}  # a metered provider for which no release lists a price
LOCAL = {"provider": "custom", "model": "local", "base_url": f"{URL}/local/v1"}
VENDOR = {"provider": "vendor", "model": "m", "base_url": "https://api.example.org/v1", "key_env": "LAB_KEY"}
AT_GMI = f"GMI_API_KEY=gmi-secret\nGMI_BASE_URL={URL}/gmi/v1"
PLUGIN = {"agent": {"api_max_retries": 1}, "plugins": {"enabled": ["hermes_host"]}}


def listing(scripted, monkeypatch, **pricing):
    """Have the stand-in give these prices for a token of the model `listed`, and none for `unlisted`."""
    handle = scripted.model.handle

    def with_prices(request, body):
        if request.path.endswith("/gmi/v1/models"):
            models = [{"id": "listed", "pricing": pricing}, {"id": "unlisted"}]
            return request.send_json({"data": [each | {"context_length": 200_000} for each in models]})
        return handle(request, body) if body else request.send_json({}, 404)  # or Hermes takes it for LM Studio

    monkeypatch.setattr(scripted.model, "handle", with_prices)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"models": [GMI]}, ["hermes_models[0]"]),
        ({"models": [GMI], "spend": {}}, []),
        ({"models": [GMI | PRICE, LOCAL, {"provider": "anthropic", "model": "claude-haiku-4.5"}]}, []),
        ({"models": [LOCAL, declare.OPENROUTER]}, ["hermes_models[1]"]),
        ({"models": [VENDOR]}, ["hermes_models[0]"]),
        ({"models": [VENDOR | {"price": {"input": 0, "output": 0}}]}, []),
        ({"models": [VENDOR | {"base_url": "https://llm.lan/v1"}]}, []),
        (
            {"models": [LOCAL], "cron": {"news": {"schedule": "every 9d", "prompt": "hi", "model": GMI}}},
            ["hermes_cron.news.model"],
        ),
        ({"models": [LOCAL], "config": {"auxiliary": {"vision": GMI}}}, ["hermes_config.auxiliary.vision"]),
        ({"models": [GMI | PRICE], "config": {"delegation": {"model": "other"}}}, ["hermes_config.delegation"]),
        ({"models": [LOCAL, GMI | PRICE], "config": {"auxiliary": {"vision": GMI}}}, []),
    ],
)
def test_each_declared_model_that_may_cost_money_needs_a_price(settings, expected):
    unpriced = declare.desired(**CAP | {"secrets": SECRETS} | settings).config.unpriced
    assert [each["setting"] for each in unpriced] == expected


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        *((f"http://{host}:8000/v1", False) for host in ("127.0.0.1", "10.0.0.5", "[fd00::1]", "gpu", "gpu.home.arpa")),
        *((address, False) for address in ("", "${LAB_URL}", "http://[")),
        ("https://api.example.org/v1", True),
    ],
)
def test_only_a_public_address_may_be_a_vendors(address, expected):
    assert billing.is_public(address) == expected


@pytest.fixture
def host(home, tmp_path, monkeypatch):
    """A recorded machine whose questions about prices go to the real Hermes."""
    monkeypatch.setattr(bridge, "call", lambda _, name, request: ask(name, request))

    def ask(name, request):
        command = [home.venv / "bin/python", "-c", bridge._START, tools.ROOT / "src", name]
        return bridge.checked(json.loads(tools.run(*command, env=home.env, stdin=json.dumps(request))))

    return Machine(tmp_path / "machine", monkeypatch)


def test_up_finds_a_price_online_or_stops_before_any_change(host, scripted, monkeypatch):
    listing(scripted, monkeypatch, prompt="0.000001", completion="0.000002")

    def prove(*models, **options):
        state = declare.desired(**CAP, models=list(models), secrets=SECRETS, env={"GMI_BASE_URL": f"{URL}/gmi/v1"})
        task = typed.load(tasks.Configuration, typed.dump(state.config), "test")
        run = Run(secrets=SECRETS, may_probe=False, **options)
        proof.before_the_change(host.agent, task, run)
        return "\n".join(map(str, run.notes))

    prove(GMI | {"model": "listed"})
    with pytest.raises(Failure, match=r"^hermes_models\[1\]: no price is known for unlisted on gmi.*\n.*price: \{"):
        prove(GMI | {"model": "listed"}, GMI)
    assert "would first look up: the price of unlisted on gmi" in prove(GMI, check=True)
    assert scripted.model.calls() == []


@on_one_release
def test_a_switch_to_a_model_without_a_price_is_refused_under_a_cap(host):
    gateway = declare.desired(**CAP, models=[LOCAL, GMI | PRICE], secrets=SECRETS).gateway
    files.write_record(declared.file_of("gateway"), typed.dump(gateway))
    switch, before = Switch(host.agent, may_probe=False), [chain.Route.from_entry(LOCAL)]
    switch._prove(before, chain.applied({}, [chain.Route("gmi", "unlisted")]), None)
    with pytest.raises(Failure, match=r"Refused: no price is known for other on gmi.*\nThe chain is unchanged"):
        switch._prove(before, chain.applied({}, [chain.Route("gmi", "other")]), None)


@pytest.fixture
def bot(apart, scripted, monkeypatch):
    install_our_provider_plugin(apart)
    return Observed(apart, scripted, monkeypatch)


@pytest.mark.slow
def test_the_gateway_refuses_a_call_without_a_price_and_counts_every_other(bot, scripted, monkeypatch):
    listing(scripted, monkeypatch, prompt="0.00001", completion="0.00001")
    bot.declare(**CAP, models=[GMI | {"model": "listed"}], secrets=SECRETS)
    titles = {"auxiliary": {"title_generation": GMI}}
    bot.start(PLUGIN | titles | {"model": {"provider": "gmi", "default": "listed"}}, AT_GMI)

    # The list has no rate for cached tokens, with which Hermes would count the whole call as nothing.
    first, last, end = FORMATS["/chat/completions"]("listed", "Some words.", None)[1]
    usage = {"prompt_tokens": 30, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 20}}
    bot.model.script(listed={"events": [first, last | {"usage": usage | {"total_tokens": 40}}, end]})
    bot.ask("one")
    assert eventually(lambda: [row["usd"] for row in bot.usage()]) == [pytest.approx(0.0004)]

    since = bot.telegram.say("/model unlisted --provider gmi --session", OWNER)
    eventually(lambda: bot.telegram.sent(since))
    said = bot.ask("two")
    eventually(lambda: "No price is known for unlisted on gmi" in said())
    assert bot.history().last_turn.reason == "unpriced"

    bot.home.write("config.yaml", bot.home.config() | {"model": {"provider": "gmi", "default": "unlisted"}})
    assert "No price is known" in bot.run_a_job()
    assert (bot.calls("unlisted"), bot.calls("listed")) == (0, 1)  # nor has the title been asked for


@pytest.mark.slow
def test_an_endpoint_that_reports_no_tokens_reaches_the_cap(bot, monkeypatch):
    encode = FORMATS["/chat/completions"]

    def without_figures(*given):
        whole, events = encode(*given)
        return whole | {"usage": None}, [each | {"usage": None} if isinstance(each, dict) else each for each in events]

    monkeypatch.setitem(FORMATS, "/chat/completions", without_figures)
    title = GMI | {"model": "title"}
    bot.declare(spend={"daily_usd": 0.001}, models=[GMI | PRICE, title | PRICE], secrets=SECRETS)
    config = {"model": {"provider": "gmi", "default": "unlisted"}, "auxiliary": {"title_generation": title}}
    bot.start(PLUGIN | config, AT_GMI)
    bot.ask("one")
    eventually(lambda: bot.calls("title"))
    eventually(lambda: [row["model"] for row in bot.usage() if row["usd"]] == ["title", "unlisted"])
    assert spend.reached()
    said = bot.ask("two")
    eventually(lambda: "spend cap of $0.0010 is reached" in said())
    assert bot.calls("unlisted") == 1


@pytest.mark.slow
@on_one_release
def test_a_call_that_is_interrupted_counts(bot):
    bot.declare(**CAP, models=[GMI | PRICE], secrets=SECRETS)
    bot.start(PLUGIN | {"model": {"provider": "gmi", "default": "unlisted"}}, AT_GMI)
    bot.model.script(unlisted={"delay": 60})
    bot.telegram.say("one", OWNER)
    eventually(lambda: bot.calls("unlisted"))
    bot.telegram.say("/stop", OWNER)
    [row] = eventually(bot.usage)
    assert row["usd"] == pytest.approx(row["input_tokens"] / 1e6, rel=0.01) != 0


@pytest.mark.slow
def test_the_summary_of_a_turn_without_steps_left_counts_and_is_stopped_at_the_cap(bot):
    bot.declare(**CAP, models=[GMI | PRICE], secrets=SECRETS)
    config = {"model": {"provider": "gmi", "default": "unlisted"}, "auxiliary": {"title_generation": LOCAL}}
    bot.start(PLUGIN | config | {"agent": {"max_turns": 1}, "security": {"tirith_enabled": False}}, AT_GMI)
    bot.ask('CALL terminal {"command": "true"}')
    assert bot.calls("unlisted") == 2
    eventually(lambda: [row["calls"] for row in bot.usage() if row["usd"]] == [2], instead=bot.usage)

    bot.model.script(unlisted={"delay": 3})
    since = bot.telegram.say('CALL terminal {"command": "true"}', OWNER)
    eventually(lambda: bot.calls("unlisted") == 3, pause=0.05)
    bot.declare(spend={"daily_usd": 0.000001}, models=[GMI | PRICE], secrets=SECRETS)
    eventually(lambda: "is reached" in str(bot.telegram.sent(since)), instead=bot.telegram.sent)
    assert bot.calls("unlisted") == 3


@pytest.mark.parametrize("before_the_session", [("database",), ("database", "writer")], ids=["0.19", "0.23"])
def test_a_side_call_counts_for_its_session(monkeypatch, before_the_session):
    context = SimpleNamespace(get=lambda: (*before_the_session, "chat"))
    monkeypatch.setitem(sys.modules, "agent.aux_accounting", SimpleNamespace(_EXCLUDED_TASKS=(), _accounting=context))
    monkeypatch.setattr(metered, "_side_call", SimpleNamespace(get=lambda: "a call"))
    monkeypatch.setattr(metered, "_count", lambda *given: counted.append(given))
    counted = []
    metered._count_a_side_call(lambda *_: None, "a reply", "vision")
    assert counted == [("chat", "vision", "a call", "a reply")]
