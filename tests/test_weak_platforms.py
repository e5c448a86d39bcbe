"""Where anyone can pass for an owner, nobody gets a tool or a command that runs code."""

import pytest

from hermes_host.declaration.problems import errors
from hermesctl.contract import access_variables
from hermesctl.contract.platforms import ADMIN_LISTS, PLATFORMS
from support import declare

WEAK = [name for name, row in PLATFORMS.items() if row.weakness]
SERVER = {"mcp_servers": {"wiki": {"url": "https://wiki.example/mcp"}}}


def declared(name="irc", **more):
    return {"chat": {name: {"owners": ["me"]}}, "env": dict.fromkeys(PLATFORMS[name].needs, "x"), **more}


def by_hand(name="irc", **more):
    return {"env": dict.fromkeys(PLATFORMS[name].needs, "x") | {PLATFORMS[name].allowed_users: "me"}, **more}


def is_refused(settings):
    said = declare.said(errors(declare.problems(**settings)))
    assert not said or "would let a stranger run code" in said
    return bool(said)


@pytest.mark.parametrize("name", WEAK)
@pytest.mark.parametrize("posture", ["personal", "autonomous"])
def test_each_one_is_refused_with_the_default_tools_however_it_is_set_up(name, posture):
    assert is_refused(declared(name, posture=posture))
    assert is_refused(by_hand(name, posture=posture))
    assert not is_refused(declared(name, posture=posture, toolsets={name: ["web", "clarify", "todo"]}))
    assert not is_refused(by_hand(name, config={"platform_toolsets": {name: ["web", "no_mcp"]}}))


@pytest.mark.parametrize("toolset", ["terminal", "file", "code_execution", "cronjob", "browser", "skills"])
def test_one_toolset_that_runs_code_or_leaves_some_behind_is_enough(toolset):
    assert is_refused(declared(toolsets={"chat": ["web", toolset]}))
    assert is_refused(by_hand(config={"platform_toolsets": {"irc": [toolset]}}))


def test_a_server_has_to_be_named_and_a_sandbox_is_no_excuse():
    assert not is_refused(declared(code_on_host=False))
    assert is_refused(declared(code_on_host=False, **SERVER))
    assert is_refused(declared(code_on_host=False, sandbox="docker"))
    assert not is_refused(declared(toolsets={"irc": ["wiki"]}, **SERVER))
    assert is_refused(by_hand(config={"platform_toolsets": {"irc": ["web"]}}, **SERVER))
    assert is_refused(by_hand(config={"platform_toolsets": {"irc": ["hermes-irc"]}}))


def test_nobody_is_an_admin_there():
    policy = declare.desired(**declared(toolsets={"irc": ["web"]})).config.managed["platforms"]["irc"]["extra"]
    assert [policy[key] for key in ADMIN_LISTS] == [[access_variables.NOBODY_ANYWHERE]] * 2
    assert policy["user_allowed_commands"] == ["help", "whoami", "status", "new", "stop"]
    more = declared(toolsets={"irc": ["web"]}, config={"irc": {"user_allowed_commands": ["kanban"]}})
    assert "would give commands to whoever passes for an owner" in declare.said(errors(declare.problems(**more)))


def test_a_server_with_the_name_of_a_toolset_brings_no_other_server_along():
    servers = SERVER["mcp_servers"] | {"memory": {"url": "https://memory.example/mcp"}}
    config = declare.desired(mcp_servers=servers, toolsets={"telegram": ["memory"]}).config
    assert config.managed["platform_toolsets"]["telegram"] == ["memory", "no_mcp"]
