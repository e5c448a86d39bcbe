"""Which model each chat and job is on, and what a new primary does to them."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from hermes_host.commands.try_.fake_services import OWNER
from hermesctl import bridge
from hermesctl.audit.context import AuditContext
from hermesctl.audit.effective.models import FACET
from hermesctl.base import files, yamlfile
from hermesctl.contract import chain, layout, reports
from hermesctl.contract.chain import Route
from hermesctl.hermes import agent, chat_pins, spend
from hermesctl.services.models import chats
from hermesctl.services.models.switch import Switch
from support import findings, running, tools
from support.home import CONFIG, URL
from support.lab import eventually
from support.observed import Observed
from support.releases import on_one_release
from support.running import unit  # noqa: F401
from support.watched import watched

CHAT = f"agent:main:telegram:dm:{OWNER}"
PIN = {"model": "big", "provider": "openrouter"}
NAMED = f"The chat {CHAT} is pinned to big on openrouter (metered) by /model."
LAB = {"provider": "lab", "base_url": f"{URL}/lab/v1"}
FREE, OTHER = (LAB | {"model": name, "price": {"input": 0, "output": 0}} for name in ("free", "other"))
PAID = LAB | {"model": "paid", "price": {"input": 10, "output": 10}}


def session(pin=PIN):
    times = dict.fromkeys(("created_at", "updated_at"), "2030-01-01T00:00:00")
    return {"session_key": CHAT, "session_id": "s1", "platform": "telegram", "model_override": pin, **times}


@pytest.mark.slow
def test_a_new_primary_releases_a_pin_that_the_running_gateway_holds(apart, scripted, monkeypatch):
    bot = Observed(apart, scripted, monkeypatch)
    for name, value in apart.env.items():
        monkeypatch.setenv(name, str(value))
    bot.declare(models=[FREE, OTHER, PAID], spend={"daily_usd": 1e-5})
    running.use_release(interpreter=str(apart.venv / "bin/python"))
    endpoint = {"base_url": LAB["base_url"], "models": {"free": {}, "other": {}, "paid": {}}}
    config = {"model": {"provider": "lab", "default": "free"}, "providers": {"lab": endpoint}}
    fallbacks = {"fallback_providers": [{"provider": "lab", "model": "other"}], "agent": {"api_max_retries": 1}}
    bot.start(config | fallbacks)

    def pinned():
        return [(each.chat, each.model, each.billing) for each in chats.pinned(bot.agent, apart.config())]

    def answering():
        bot.ask("hi")
        return bot.history().last_turn.model

    def command(text):
        since = bot.telegram.say(text, OWNER)
        eventually(lambda: "switched" in str(bot.telegram.sent(since)), instead=lambda: bot.telegram.sent(since))

    def pin():
        command("/model paid --session")
        assert pinned() == [(CHAT, "paid", "metered")]

    def switch(*names):
        (switch := Switch(bot.agent, may_probe=False)).to([Route("lab", name) for name in names])
        assert switch.notes == [f"The chat {CHAT} was pinned to paid on lab (metered), and now follows the primary."]
        assert (switch.warnings, pinned()) == ([], [])

    assert answering() == "free on lab"
    pin()
    assert answering() == "paid on lab"
    eventually(lambda: bot.usage() and spend.reached())
    assert (answering(), bot.history().fallback) == ("other on lab", None)  # the cap holds the pin, not the primary

    bot.declare(models=[FREE, OTHER, PAID])
    switch("other", "free")
    pin()  # the same pin, made anew, stays
    assert answering() == "paid on lab"
    switch("free", "other")
    assert (answering(), chat_pins.stored(apart.path)) == ("free on lab", {})

    command("/model other --global")
    assert ([each.model for each in chain.of(apart.config())], pinned()) == (["other"], [])

    pin()  # for a Hermes that is not ours, nobody can rely on the hook
    chats.release(replace(bot.agent, foreign_launcher=apart.venv / "bin/hermes"), apart.config(), config)
    assert len(pinned()) == 1


def test_the_audit_and_show_name_the_same_chats_and_a_switch_releases_the_pin(home):
    overrides = {"7": {"model": "glm-5.3", "provider": "opencode-go"}, "8": {"system_prompt": "Be brief."}}
    home.write("config.yaml", CONFIG + yamlfile.dump({"telegram": {"channel_overrides": overrides}}))
    home.write("sessions/sessions.json", {CHAT: session()})
    configured = "The chat telegram:7 is pinned to glm-5.3 on opencode-go (subscription) by channel_overrides."
    said = tools.attempt("scripts/hermesctl", "audit", "--json", env=home.env).stdout
    findings.notable(said)
    found = [(each["id"], each["message"]) for each in json.loads(said)["findings"]]
    about_models = [each for each in found if each[0] == "effect.model" or each[1].startswith("The chat")]
    assert about_models == [("model.pinned", NAMED), ("model.side", configured)]
    state = json.loads(said)["effective"]["models"]
    assert (state[f"pin {CHAT}"], state["chat telegram:7"]) == (PIN, overrides["7"])
    assert f"{NAMED}\n{configured}" in home.switch("show").stdout

    result = home.switch("set kimi-k3 --no-probe")
    assert f"The chat {CHAT} was pinned to big on openrouter (metered), and now follows" in result.stdout
    assert [line.partition(" will not")[0] for line in result.stderr.splitlines()] == ["warning: The chat telegram:7"]
    assert chat_pins.stored(home.path) == {}


def test_the_rehearsal_depends_on_the_pins_and_not_on_the_files_that_hold_them(home, monkeypatch):
    def request(**entry):
        home.write("sessions/sessions.json", {CHAT: session() | entry})
        return FACET.request(AuditContext(agent.find(), None, ()), is_baseline=False)

    for name, value in home.env.items():
        monkeypatch.setenv(name, str(value))
    api = {"api_server": {"extra": {"model_routes": {"best": PIN | {"api_key": "own"}}}}}
    home.write("config.yaml", CONFIG + yamlfile.dump({"platforms": api}))
    assert request() == request(total_tokens=5) != request(model_override=PIN | {"model": "bigger"})
    answer = bridge.call(agent.find(), "rehearsal", {"gate": {"people": []}, FACET.part: request()})
    assert not [name for name in answer["inputs"] if name.endswith(("sessions.json", "state.db"))]
    assert answer["parts"][FACET.part]["chat api_server:best"] == PIN
    assert [each.pinned_by for each in chats.pinned(agent.find(), home.config())] == ["/model", "model_routes"]


def test_a_model_that_hermes_does_not_send_as_written_is_named(home, release, monkeypatch):
    fallbacks = [("deepseek", "deepseek-chat"), ("deepseek", "my-tune"), ("anthropic", "anthropic/claude-sonnet-4.6")]
    config = {
        "model": {"default": "${MAIN}"},
        "fallback_providers": [{"provider": provider, "model": model} for provider, model in fallbacks],
        "telegrem": {"channel_overrides": {"7": {"model": "small"}}},
    }
    home.write("config.yaml", yamlfile.dump(config))
    home.write(".env", "MAIN=kimi-k3\nHERMES_INFERENCE_PROVIDER=opencode-go\nOPENCODE_GO_API_KEY=go\n")
    said = tools.attempt("scripts/hermesctl", "audit", "--json", env=home.env).stdout
    findings.notable(said)
    found = [
        (each["severity"], each["message"]) for each in json.loads(said)["findings"] if each["id"] == "effect.model"
    ]
    skipped = ("fail", "The model of the chat telegrem:7. In effect: none. Declared: small.")
    primary = "The model of the primary. In effect: {} on opencode-go. Declared: ${{MAIN}} on auto."
    fallback = "The model of the fallback {}. In effect: {} on deepseek. Declared: {} on deepseek."
    if release == "0.19.0":  # its gateway fills in no variable
        assert found == [
            ("fail", primary.format("${MAIN}")),
            skipped,
            ("warn", fallback.format(2, "deepseek-chat", "my-tune")),
        ]
    else:
        assert found[:2] == [skipped, ("warn", primary.format("kimi-k3"))]


RUN_THE_JOBS = """
import os
from cron import jobs, scheduler
print([scheduler.run_job(job)[3] for job in jobs.list_jobs()], flush=True)
os._exit(0)
"""
MAKE_JOBS = """
from cron.jobs import create_job
create_job('hi', 'every 9d', 'report')
create_job('hi', 'every 9d', 'half', model='glm-5.3')
"""


@on_one_release
def test_the_agents_jobs_keep_running_after_a_switch_which_says_what_they_cost(home, scripted):
    home.write("config.yaml", "model: {provider: opencode-go, default: kimi-k3}\n")
    tools.run("python", "-c", MAKE_JOBS, env=home.env)
    assert json.loads(home.switch("set big --provider openrouter --no-probe --json").stdout)["notes"] == [
        "The agent's cron job report keeps running, on big on openrouter (metered).",
        "The agent's cron job half keeps running, on glm-5.3 on opencode-go (subscription).",
    ]
    assert tools.run("python", "-c", RUN_THE_JOBS, env=home.env).splitlines()[-1] == "[None, None]"
    assert {call["model"] for call in scripted.model.calls()} >= {"big", "glm-5.3"}


def on(*names):
    return running.configuration(models=[{"provider": "openrouter", "model": name} for name in names])


def test_diff_says_what_happens_to_the_jobs_and_up_and_a_rollback_do_it(machine, hermes_venv, loopback_only, release):
    def converge(task):
        run = machine.converge(task, secrets=running.SECRETS)
        assert machine.is_settled(task, secrets=running.SECRETS)
        return [each for each in (*run.said, *run.noted) if "cron job" in each], machine.agent.cron_jobs()[0]

    machine.apply(on("old"), secrets=running.SECRETS)
    running.use_release(interpreter=(python := str(hermes_venv / "bin/python")))
    machine.real.append(python)
    job = {"id": "1", "name": "report", "model_snapshot": "old", "provider_snapshot": "openrouter"}
    files.write_json(layout.HERMES_HOME / "cron/jobs.json", {"jobs": [job]})
    machine.snapshot = dict  # asked for the first time, Hermes makes its folders
    said, job = converge(on("new"))
    if release == "0.19.0":
        assert said[0] == "keep the agent's cron job report running, on new on openrouter (metered)"
        assert (job["model_snapshot"], converge(on("old"))[1]["model_snapshot"]) == ("new", "old")
    else:
        assert said == ["These cron jobs go with the primary to new on openrouter (metered): report."]


def test_diff_and_status_name_a_pin_and_up_releases_it_unless_it_is_rolled_back(machine, unit, monkeypatch):  # noqa: F811
    def pin(value, scope=layout.HERMES_HOME / "sessions"):
        with closing(sqlite3.connect(layout.HERMES_HOME / "state.db")) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS gateway_routing (scope, session_key, entry_json)")
            database.execute("DELETE FROM gateway_routing")
            database.execute(
                "INSERT INTO gateway_routing VALUES (?, ?, ?)", [str(scope), CHAT, json.dumps(session(value))]
            )

    def noted(task):
        return [each for each in machine.apply(task, check=True, secrets=running.SECRETS).noted if CHAT in each]

    with watched(machine, unit, monkeypatch) as host:
        host.declare(models=[{"provider": "openrouter", "model": "old"}])
        pin(PIN, "/an/earlier/home")
        assert host.status()["chats"] == []
        pin(PIN)
        status = host.status()
    assert [(each["chat"], each["billing"]) for each in status["chats"]] == [(CHAT, "metered")]
    assert reports.summary(status)[-1] == "old on openrouter, but 1 chat is pinned"
    assert f"model.pinned: {NAMED}" in "\n".join(reports.details(status))

    machine.apply(on("old"), secrets=running.SECRETS)
    assert noted(on("old")) == noted(on("old", "spare")) == [NAMED]
    before = machine.agent.config_file.read_text()
    run = machine.converge(on("new"), secrets=running.SECRETS)
    assert f"release the chat {CHAT} from its pin to big on openrouter (metered)" in run.said
    assert noted(on("new")) == []
    assert len(chats.pinned(machine.agent, yamlfile.parse(before, machine.agent.config_file))) == 1


def test_a_fallback_that_a_chat_has_made_the_primary_leaves_the_chain(machine, unit):  # noqa: F811
    machine.apply(task := on("free", "x", "paid"), secrets=running.SECRETS)
    config = yamlfile.read(path := machine.agent.config_file)
    path.write_text(yamlfile.dump(config | {"model": config["model"] | {"default": "x"}}))
    assert [each.model for each in chain.of(yamlfile.read(path))] == ["x", "paid"]
    changes = machine.converge(task, secrets=running.SECRETS).changes
    assert [each.is_drift for each in changes if each.what == f"write {path}"] == [False]
    assert [each["model"] for each in yamlfile.read(path)["fallback_providers"]] == ["paid"]
