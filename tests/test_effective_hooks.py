"""A configured hook runs, or the audit says why it does not."""

import json

import pytest
import yaml

from hermesctl.base import files
from hermesctl.base.run import Run
from hermesctl.contract import layout
from hermesctl.services.configuration import hook_consent
from support import declare
from support.findings import expect
from support.home import URL
from support.observed import Observed
from support.releases import on_one_release
from support.running import GATEWAY, SECRETS, STOP, configuration, unit  # noqa: F401

BLOCK = """echo '{"decision": "block", "reason": "Stopped by the guard."}'"""
GUARD = {"hooks": {"pre_tool_call": [{"matcher": "terminal", "command": BLOCK}]}}
CONSENTS = "shell-hooks-allowlist.json"


def test_the_audit_names_each_hook_that_is_not_in_effect(home):
    scripts = {"good": "#!/bin/sh\n", "bare": "true\n", "dos": "#!/bin/sh\r\n", "closed": "#!/bin/sh\n"}
    for name, text in scripts.items():
        home.write(f"guards/{name}.sh", text)
        (home.path / f"guards/{name}.sh").chmod(0o600 if name == "closed" else 0o700)
    folder = home.path / "guards"
    sound = [
        {"command": f"touch {folder}/ran", "matcher": "terminal|write_file"},
        {"command": "${HERMES_HOME}/guards/good.sh"},
        {"command": "sh -c 'cat | grep -q x && echo $HOME'", "matcher": "browser_.*"},
    ]
    faulty = {
        "has no consent": {"command": "true"},
        "has the matcher `Terminal`, which fits no tool": {"command": "cat", "matcher": "Terminal"},
        "has a matcher that is no regular expression": {"command": "cat", "matcher": "*"},
        "has `match`, which this release does not read": {"command": "cat", "match": "terminal"},
        "runs no-such-guard, which is not there": {"command": "no-such-guard"},
        "runs /no/guard.py, which is not there": {"command": "sh /no/guard.py"},
        "runs .*closed.sh, which is not executable": {"command": f"{folder}/closed.sh"},
        "runs .*bare.sh, which has no #! line": {"command": f"{folder}/bare.sh"},
        "runs .*dos.sh, whose interpreter": {"command": f"{folder}/dos.sh"},
        r"has `\|` in its command": {"command": "cat | grep x"},
        "is no entry of a list": {"hooks": [{"command": "cat"}]},
    }
    hooks = {
        "pre_tool_call": [*sound, *faulty.values()],
        "pre_toolcall": [{"command": "cat"}],
        "pre_llm_call": [{"command": "cat", "matcher": "terminal"}],
        "outbound": [{"events": ["on_session_end"]}],
    }
    home.write("config.yaml", yaml.safe_dump(home.config() | {"hooks": hooks}))
    commands = [each.get("command", "").replace("${HERMES_HOME}", str(home.path)) for each in hooks["pre_tool_call"]]
    home.write(
        CONSENTS, {"approvals": [{"event": "pre_tool_call", "command": each} for each in set(commands) - {"true"}]}
    )
    handlers = {
        "sound": ("[agent:start, 'command:*', 'session:*']", "def handle(*_): pass"),
        "writes": ("[agent:end]", f"open('{folder}/ran', 'w')\ndef handle(*_): pass"),
        "raises": ("[agent:end]", "import no_such_package"),
        "early": ("[agent:begin]", "def handle(*_): pass"),
    }
    for name, (events, code) in handlers.items():
        home.write(f"hooks/{name}/HOOK.yaml", f"name: {name}\nevents: {events}\n")
        home.write(f"hooks/{name}/handler.py", code)
    home.write("hooks/half/handler.py", "")

    status, found = home.audit()
    wanted = [rf"hooks.pre_tool_call\[{number}\] .*it {why}" for number, why in enumerate(faulty, len(sound))]
    wanted += [r"hooks.pre_toolcall\[0\] .* no event", r"hooks.pre_llm_call\[0\] .* ignores", "hooks.outbound"]
    wanted += ["hooks/raises .*no_such_package", "hooks/early .*agent:begin", "hooks/half .*no HOOK.yaml"]
    expect(found, *(f"effect.hook: {each}" for each in wanted))
    assert (status, len([each for each in found if each.startswith("effect.hook")])) == (1, len(wanted)), found
    assert not (folder / "ran").exists()


@on_one_release
def test_a_variable_can_accept_all_hooks_or_turn_them_off(home):
    home.write("config.yaml", yaml.safe_dump(home.config() | GUARD | {"hooks_auto_accept": True}))
    assert not [each for each in home.audit()[1] if each.startswith(("effect.", "audit."))]
    home.env["HERMES_SAFE_MODE"] = "1"
    expect(home.audit()[1], "effect.hook: .* is skipped")


@pytest.mark.parametrize(
    ("hooks", "problem"),
    [
        ({"PreToolUse": [{"command": "cat"}]}, "no event"),
        ({"pre_tool_call": {"command": "cat"}}, "no entry of a list"),
        ({"pre_tool_call": [{"command": "cat", "matcher": "Bash"}]}, "fits no tool"),
        ({"pre_tool_call": [{"command": "cat", "matcher": "mcp__lab__.*"}]}, "fits no tool"),
        ({"pre_tool_call": [{"command": "cat", "enabled": False}]}, "`enabled`"),
        ({"on_session_end": [{"command": "cat", "matcher": "terminal"}]}, "ignores"),
        ({"post_tool_call": [{"command": "cat >> /tmp/calls"}]}, "`>>`"),
        ({"post_tool_call": [{"command": "python3 ~/guard.py"}]}, "`~/`"),
        ({"post_tool_call": [{"command": "echo 'a"}]}, "quotes"),
        ({"post_tool_call": [{"command": "curl -u ${OPENROUTER_API_KEY} lab"}]}, "$OPENROUTER_API_KEY', without"),
    ],
)
def test_validate_refuses_a_hook_that_cannot_work(hooks, problem):
    [found] = declare.problems(config={"hooks": hooks})
    assert (found.is_warning, problem in found.in_one_line()) == (False, True), found


def test_validate_takes_sound_hooks():
    listed = [{"command": "~/guard.sh", "matcher": "mcp__lab__.*"}, {"command": "curl http://lab/?a=1&b=${HOME}"}]
    config = {"hooks": GUARD["hooks"] | {"post_tool_call": listed}}
    assert not declare.problems(config=config, mcp_servers={"lab": {"url": "http://127.0.0.1:1/mcp"}})


def test_declaring_a_hook_is_consent_to_it_alone(machine, unit):  # noqa: F811
    def consented():
        return [each["command"] for each in files.read_json(path)["approvals"]]

    path = layout.HERMES_HOME / CONSENTS
    files.write_json(path, {"approvals": [{"event": "pre_tool_call", "command": "the-owners"}]})
    task = configuration(config={"hooks": {"pre_tool_call": [{"command": "guard ${MOOD}"}]}}, env={"MOOD": "strict"})
    machine.converge(task, secrets=SECRETS)
    assert consented() == ["the-owners", "guard strict"]
    machine.apply(GATEWAY)
    assert machine.is_settled(task, secrets=SECRETS)

    path.write_text("[")
    run = machine.converge(task, secrets=SECRETS)
    assert (run.said, STOP in run.commands) == (["consent to the declared hooks on pre_tool_call"], True)
    machine.converge(configuration(), secrets=SECRETS)
    assert consented() == []


@pytest.mark.slow
def test_a_declared_guard_blocks_in_a_chat_and_in_a_cron_job(apart, scripted, monkeypatch, release):
    bot, marks = Observed(apart, scripted, monkeypatch), apart.path.parent
    model = {"provider": "custom", "model": "local", "base_url": f"{URL}/local/v1"}
    hook_consent.reconcile(bot.agent, bot.declare(models=[model], config=GUARD).config, Run())
    hooks = {"pre_tool_call": [*GUARD["hooks"]["pre_tool_call"], {"command": f"touch {marks}/the-agents-hook"}]}
    bot.start({"model": {"provider": "custom", "default": "local", "base_url": model["base_url"]}, "hooks": hooks})

    call = f"CALL terminal {json.dumps({'command': f'touch {marks}/unguarded'})}"
    assert "Stopped by the guard." in bot.ask(call)()
    assert "Stopped by the guard." in bot.run_a_job(call)
    assert not [name for name in ("unguarded", "the-agents-hook") if (marks / name).exists()]
    # Without a declaration, the audit cannot count on our patch of a job's process.
    is_named = any(each.startswith("effect.hook: hooks (in cron jobs)") for each in apart.audit()[1])
    assert is_named == (release == "0.21.5")
