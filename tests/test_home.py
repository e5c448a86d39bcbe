"""The reconcilers of the agent's configuration, on a scratch home."""

import os
import pwd

import pytest
import yaml

from hermesctl.base import files
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import layout
from hermesctl.hermes.agent import Agent
from hermesctl.hermes.declared import keep
from hermesctl.services.configuration import home
from hermesctl.services.gateway import health, launch, unit
from support import places
from support.declare import OPENROUTER, desired, with_secrets

LAB = {"provider": "custom", "model": "m", "base_url": "http://192.0.2.1/v1", "key_env": "LAB_KEY"}


@pytest.fixture
def agent(tmp_path, monkeypatch):
    places.move(monkeypatch, layout.STATE, tmp_path / "state")
    (tmp_path / "home").mkdir()
    return Agent(pwd.getpwuid(os.geteuid()), tmp_path / "home", tmp_path / "managed")


def converge(agent, check=False, **changes):
    run = Run(check=check)
    home.reconcile(agent, desired(**changes).config, run)
    return run


def config(agent):
    return yaml.safe_load(agent.config_file.read_text())


def test_check_mode_writes_nothing_and_a_second_run_changes_nothing(agent):
    assert converge(agent, check=True).changes
    assert list(agent.home.iterdir()) == []
    assert converge(agent).changes
    assert converge(agent).changes == []


def test_only_keys_in_the_ledger_are_removed_and_a_lost_ledger_removes_nothing(agent):
    agent.config_file.write_text("display:\n  skin: mine  # kept\n")
    converge(agent, config={"display": {"compact": True}, "tts": {"provider": "edge"}, "timezone": "UTC"})
    converge(agent, config={"timezone": "UTC"})
    assert "display:\n  skin: mine  # kept\n" in agent.config_file.read_text()
    assert (config(agent)["display"], config(agent).get("tts")) == ({"skin": "mine"}, None)
    (agent.state_dir / "config.json").unlink()
    converge(agent)
    assert config(agent)["timezone"] == "UTC"


def test_a_server_is_replaced_whole_and_the_agents_own_stays(agent):
    agent.config_file.write_text("mcp_servers:\n  a: {url: 'http://192.0.2.1'}\n  own: {command: own}\n")
    converge(agent, mcp_servers={"a": {"command": "a"}})
    assert config(agent)["mcp_servers"] == {"a": {"command": "a"}, "own": {"command": "own"}}


def test_a_custom_endpoint_is_spelled_for_its_slot_and_leaves_nothing_behind(agent):
    converge(agent, models=[LAB, OPENROUTER], secrets=with_secrets("LAB_KEY"))
    assert config(agent)["model"]["api_key"] == "${LAB_KEY}"
    converge(agent, models=[OPENROUTER, LAB], secrets=with_secrets("LAB_KEY"))
    assert config(agent)["model"] == {"provider": "openrouter", "default": OPENROUTER["model"]}
    assert config(agent)["fallback_providers"] == [LAB]


def test_a_broken_config_is_refused_and_untouched(agent):
    agent.config_file.write_text("a: 1\n b: 2\n")
    with pytest.raises(Failure, match=r"config\.yaml:2"):
        converge(agent)
    assert agent.config_file.read_text() == "a: 1\n b: 2\n"


def test_a_record_from_a_later_release_is_refused(agent):
    files.write(agent.state_dir / "config.json", '{"schema": 2}')
    with pytest.raises(Failure, match="newer hermes-host"):
        converge(agent)


def test_a_held_lock_is_given_up_on(tmp_path):
    with files.locked(tmp_path / "lock"), pytest.raises(Failure, match="Another run"):
        files.locked(tmp_path / "lock", wait=0).__enter__()


@pytest.mark.parametrize(
    ("path", "text", "reason"),
    [
        ("home/config.yaml", "", "is missing or empty"),
        ("managed/config.yaml", "approvals: {mode: 'off'}", "approvals.mode is not as declared"),
        ("home/active_profile", "guest", "a second home"),
    ],
)
def test_the_gateway_refuses_to_start(agent, tmp_path, path, text, reason):
    declared = desired().config
    keep(declared, Run())
    converge(agent)
    files.write(agent.managed_dir / "config.yaml", yaml.safe_dump(declared.managed))
    launch.check_config(agent)
    (tmp_path / path).write_text(text)
    with pytest.raises(Failure, match=reason):
        launch.check_config(agent)


def test_the_waits_for_the_gateway_are_bounded_and_a_dead_gateways_state_is_not_believed(agent, monkeypatch):
    monkeypatch.setattr(unit, "status", lambda: {"ActiveState": "active", "SubState": "running", "MainPID": "7"})
    state = {"pid": 7, "active_agents": 1, "platforms": {"telegram": {"state": "connected"}}}
    files.write_record(agent.home / "gateway_state.json", state)
    assert "still running" in health.wait_for_turns(agent, seconds=0)[0]
    with pytest.raises(Failure, match=r"^discord is not connected.\n.*Message Content Intent"):
        health.require_connected(agent, ["telegram", "discord"], seconds=0)
    files.write_record(agent.home / "gateway_state.json", state | {"pid": 6})
    with pytest.raises(Failure, match=r"^telegram is not connected"):
        health.require_connected(agent, ["telegram"], seconds=0)


def test_a_lost_ledger_is_rebuilt_and_costs_no_switch(agent):
    converge(agent)
    agent.config_file.write_text(agent.config_file.read_text().replace(OPENROUTER["model"], "switched"))
    (agent.state_dir / "config.json").unlink()
    assert converge(agent, check=True).has_stale_records
    home.reconcile(agent, desired().config, run := Run(), earlier_models=[OPENROUTER])
    assert (run.changes, config(agent)["model"]["default"], "is kept" in run.notes[0].text) == ([], "switched", True)
    again = converge(agent, check=True)
    assert (again.changes, again.has_stale_records) == ([], False)
