"""The first two parts of the rehearsal against a declaration, and the launcher that acts on them."""

import os
import pwd
import time

import pytest
import yaml

from hermesctl import audit
from hermesctl.audit import access
from hermesctl.base import envfile, files, tree
from hermesctl.base.errors import Failure
from hermesctl.commands import verify
from hermesctl.contract import layout, providers
from hermesctl.hermes import approvals, naming
from hermesctl.hermes.agent import Agent
from hermesctl.hermes.declared import Declared
from hermesctl.services.gateway import launch, unit
from hermesctl.services.rehearsal import Rehearsal
from support import declare
from support.findings import expect, note
from support.releases import on_one_release

MATTERMOST = {"MATTERMOST_URL": "http://127.0.0.1:1", "MATTERMOST_ALLOWED_USERS": "abc"}
SLACK = {"SLACK_BOT_TOKEN": "token-of-slack", "SLACK_ALLOWED_USERS": "U1"}


@pytest.fixture
def agent(home, monkeypatch):
    """With Telegram from hermes_chat, and Mattermost from hermes_env."""
    secrets = declare.with_secrets("MATTERMOST_TOKEN")
    config = declare.desired(env=MATTERMOST, secrets=secrets).config
    home.write("../managed/.env", envfile.render(config.env | secrets))
    home.write("../managed/config.yaml", yaml.safe_dump(config.managed))
    home.write("config.yaml", yaml.safe_dump(config.home))
    monkeypatch.setattr(Declared, "config", lambda _: config)
    monkeypatch.setattr(layout, "STATE", home.path.parent / "state")
    for name, value in home.env.items():
        monkeypatch.setenv(name, str(value))
    return Agent(pwd.getpwuid(os.geteuid()), home.path, home.path.parent / "managed", home.venv / "bin/hermes")


def who_gets_in(agent):
    found = audit.run(agent, checks=[access.gate, access.declared_people], parts=["gate", "declared"])
    note(each.id for each in found)
    return [f"{each.severity} {each.id}: {each.message}" for each in found]


def test_only_what_was_declared_or_approved_gets_in(home, agent):
    own = {"telegram": {"group_allowed_chats": [-5], "allow_from": [7]}, "webhook": {"enabled": True}}
    home.write("config.yaml", yaml.safe_dump(tree.merged(home.config(), own)))
    home.write(".env", envfile.render(SLACK | {"MATTERMOST_ALLOW_ALL_USERS": "true"}))
    home.write("pairing/mattermost-approved.json", {"xyz": {}})
    approvals.write(agent, {"env": {name: files.digest(value) for name, value in SLACK.items()}})
    found = who_gets_in(agent)
    expect(
        found,
        "fail access.platform: The agent's own files turn on webhook",
        "fail access.stranger: On telegram, everyone in the chat -5 gets in",
        "fail access.stranger: On mattermost, a pairing lets in xyz",
        "fail access.refused: On telegram, Hermes would not answer 111",
        "info access.effective: slack: U1",
    )
    assert len([each for each in found if each.startswith("fail")]) == 4, found


@on_one_release
def test_the_launcher_lets_a_declared_platform_start_and_no_other(home, agent):
    verify.require_a_closed_gate(agent)
    home.write(".env", envfile.render(SLACK))
    home.write("config.yaml", yaml.safe_dump(home.config() | {"multiplex_profiles": True}))
    home.write("profiles/other/config.yaml", "")
    with pytest.raises(Failure, match=r"(?s)turn on slack.*serves the profiles other"):
        verify.require_a_closed_gate(agent)
    home.write(".env", "HERMES_MANAGED_DIR=/elsewhere\n")
    with pytest.raises(Failure, match="HERMES_MANAGED_DIR would lead Hermes away"):
        launch.check_config(agent)


@pytest.mark.parametrize(("refusal", "status"), [(Failure, launch.EX_CONFIG), (launch.Unrehearsed, 1)])
def test_systemd_tries_again_only_if_the_rehearsal_could_not_run(machine, monkeypatch, refusal, status):
    def refuse(_):
        raise refusal("No.")

    for module, name in ((launch, "check_config"), (launch.mirror, "restore"), (launch.stamp, "record")):
        monkeypatch.setattr(module, name, lambda _: None)
    with pytest.raises(SystemExit) as ended:
        launch.main(refuse)
    assert ended.value.code == status


def test_the_launchers_refusal_is_read_back_with_its_lines_and_the_hosts_name(machine, monkeypatch, capsys):
    def refuse(_):
        raise Failure("It is open.\nRun: hermes-host audit HOST")

    naming.keep("attic")
    monkeypatch.setattr(launch, "check_config", refuse)
    with pytest.raises(SystemExit):
        launch.main(refuse)
    machine.facts |= {"systemctl show": "InvocationID=1", "journalctl": capsys.readouterr().err + "A line of Hermes."}
    assert unit.why_down() == "The gateway stays down: It is open.\nRun: hermes-host audit attic"


def test_a_check_that_hangs_fails_and_is_named(machine, monkeypatch):
    def stuck(_):
        time.sleep(600)

    monkeypatch.setattr(audit, "_SECONDS_FOR_A_CHECK", 1)
    [found] = audit.run(machine.agent, checks=[stuck], parts=())
    assert (found.id, found.message) == ("audit.incomplete", "The check of stuck hung for 1 s.")


def test_each_provider_that_has_its_key_resolves_without_a_network(home, agent):
    # Azure needs an address too.
    keyed = {
        name: each.keys[0] for name, each in providers.IN_EVERY_RELEASE.items() if each.keys and "azure" not in name
    }
    home.write(".env", envfile.render(dict.fromkeys(keyed.values(), "gho_" + "a" * 36)))
    routes = [{"provider": name, "model": "m"} for name in (*keyed, "lmstudio")]
    home.write(
        "config.yaml",
        yaml.safe_dump({"model": {"provider": "lmstudio", "default": "big"}, "fallback_providers": routes}),
    )
    answer = Rehearsal(agent, {"routes": {"jobs": routes}}).part("routes")  # a job's is resolved as a primary is
    assert len(answer["routes"]) > 2 * len(keyed)
    assert [each for each in answer["routes"] if each["problem"]] == []
