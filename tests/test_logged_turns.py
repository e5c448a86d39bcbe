"""What the real Hermes of each release sends to the action log."""

import sys

import pytest

from hermes_host.commands.try_.fake_services import OWNER
from hermesctl.contract import actions, layout
from support import tools
from support.action_log import Listener
from support.home import URL
from support.lab import call, eventually
from support.observed import Observed
from support.provider_plugin import install_our_provider_plugin

PAID = {"provider": "lab", "model": "paid", "base_url": f"{URL}/lab/v1", "price": {"input": 1e5, "output": 1e5}}
SECRET = "plain" + "-words-in-a-row"
CONFIG = {
    "model": {"provider": "lab", "default": "paid"},
    "providers": {"lab": {"base_url": PAID["base_url"]}},
    "agent": {"api_max_retries": 1},
    "approvals": {"mode": "manual"},
    "security": {"tirith_enabled": False},
    "mcp_servers": {
        "lab": {"command": sys.executable, "args": [str(tools.ROOT / "tests/support/guest/mcp_server.py")]}
    },
    "plugins": {"enabled": ["no_search"], "disabled": ["hermes_host"]},
}
NO_SEARCH = """
def register(context):
    block = lambda tool_name, **_: {"action": "block", "message": "No."} if tool_name == "search_files" else None
    context.register_hook("pre_tool_call", block)
"""
JOBS = """
from cron.jobs import create_job, trigger_job
trigger_job(create_job({prompt!r}, "every 9d", "report", deliver="local")["id"])
trigger_job(create_job("", "every 9d", "tidy", deliver="local", script="tidy.sh", no_agent=True)["id"])
"""


@pytest.fixture
def bot(apart, scripted, monkeypatch):
    return Observed(apart, scripted, monkeypatch)


def ending(log, turn):
    [end] = eventually(lambda: log.events(event="end", turn=turn.turn), pause=0.05, instead=log.events)
    return end.status, end.usd


def told(log, turn):
    """Wait for a turn's end, and give each of its calls with the outcome."""
    ending(log, turn)
    outcomes = {each.call: (each.status, each.exit_code) for each in log.events(event="outcome", turn=turn.turn)}
    return [(each.tool, *outcomes[each.call]) for each in log.events(event="call", turn=turn.turn)]


def begun(log, **wanted):
    return eventually(lambda: log.events(event="turn", **wanted), pause=0.05, instead=log.events)[-1]


def test_chat_delegates_jobs_and_the_command_line_are_logged_whatever_the_config_says_of_plugins(bot):
    log = Listener(layout.RUN / actions.SOCKET.relative_to("/run")).listen()
    install_our_provider_plugin(bot.home)
    bot.home.write("plugins/no_search/plugin.yaml", "name: no_search\n")
    bot.home.write("plugins/no_search/__init__.py", NO_SEARCH)
    bot.home.write("scripts/tidy.sh", "echo tidied; exit 1\n")
    bot.declare(models=[PAID])
    bot.start(CONFIG, f"LAB_PHRASE={SECRET}")
    bot.model.script(paid={"status": 400, "body": {"error": {"message": "No."}}})
    bot.ask("hi")
    assert ending(log, begun(log, source="telegram")) == ("error", None)
    bot.model.script()

    orders = [
        call("terminal", command=f"echo {SECRET}; exit 3"),
        call("search_files", pattern="x"),
        call("mcp__lab__word"),  # a release offers it either so, or behind tool_call
        call("tool_call", name="mcp__lab__word", arguments={}),
        call("execute_code", code="from hermes_tools import terminal; terminal('echo inner')"),
        call("terminal", command=f"rm -rf {bot.home.path}/none"),
        call("delegate_task", goal=call("terminal", command="pwd"), context="a private word"),
    ]
    since = bot.telegram.say("a private word\n" + "".join(orders), OWNER)
    for asked, answer in (("echo inner", "/approve"), ("rm -rf", "/deny")):
        eventually(lambda asked=asked: asked in str(bot.telegram.sent(since)), pause=0.05, instead=log.events)
        chat = log.events(event="turn")[1]
        bot.telegram.say(answer, OWNER)
    assert told(log, chat) == [
        *(("terminal", "error", 3), ("search_files", "blocked", None), ("mcp__lab__word", "ok", None)),
        *(("execute_code", "ok", 0), ("terminal", "ok", 0), ("terminal", "blocked", None)),
        ("delegate_task", "ok", None),
    ]
    assert (chat.source, chat.user, chat.model, ending(log, chat)) == ("telegram", str(OWNER), "paid", ("ok", 1.6))
    calls = log.events(event="call", turn=chat.turn)
    assert calls[0].arguments == {"command": "echo [hidden]; exit 3"}
    approvals = [(each.call, each.status) for each in log.events(event="approval")]
    assert approvals == [(calls[3].call, "once"), (calls[5].call, "deny")]
    delegate = begun(log, parent=chat.turn)
    assert (delegate.source, delegate.user, told(log, delegate)) == ("telegram", str(OWNER), [("terminal", "ok", 0)])

    tools.run(*bot.home.inside, "python", "-c", JOBS.format(prompt=call("terminal", command="id")), env=bot.home.env)
    tools.run(*bot.home.inside, "hermes", "-m", "other", "-z", call("terminal", command="id"), env=bot.home.env)
    for source, end in (("cli", ("ok", None)), ("cron:report", ("ok", 0.4))):
        turn = begun(log, source=source)
        assert (turn.user, told(log, turn), ending(log, turn)) == (None, [("terminal", "ok", 0)], end)
    assert told(log, begun(log, source="cron:tidy")) == [("script", "error", None)]
    assert log.events(event="call", tool="script")[0].arguments["text"] == "echo tidied; exit 1\n"

    numbers = [each.number for each in log.events(process=chat.process)]
    assert numbers == list(range(1, len(numbers) + 1))
    assert not [each for each in log.datagrams if b"private" in each or SECRET.encode() in each]
