"""The first two parts of the rehearsal against a declaration, and the launcher that acts on them."""

import os
import pwd
import textwrap
import time

import pytest
import yaml

from hermes_host.declaration import pins
from hermesctl import audit
from hermesctl.audit import access
from hermesctl.audit.monitoring import sendable
from hermesctl.base import envfile, files, tree
from hermesctl.base.errors import Failure
from hermesctl.contract import layout, providers
from hermesctl.engine import verify
from hermesctl.hermes import approvals, host_name
from hermesctl.hermes.agent import Agent
from hermesctl.hermes.declared import Declared
from hermesctl.services.gateway import launch, unit
from hermesctl.services.rehearsal import Rehearsal
from support import declare, places, releases
from support.findings import expect, note
from support.releases import on_one_release

MATTERMOST = {"MATTERMOST_URL": "http://127.0.0.1:1", "MATTERMOST_ALLOWED_USERS": "abc"}
LINE_USER = "U" + "a" * 32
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
    places.move(monkeypatch, layout.STATE, home.path.parent / "state")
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


def test_the_launcher_refuses_a_profile_only_where_hermes_would_serve_it(home, agent, release):
    home.write("profiles/Not a profile/notes.txt", "")
    verify.require_a_closed_gate(agent)
    home.write("profiles/other/config.yaml", "")
    if release == pins.PYPI_RELEASE:
        verify.require_a_closed_gate(agent)
    else:
        with pytest.raises(Failure, match=r"serves the profiles other, .*\nMove them out of"):
            verify.require_a_closed_gate(agent)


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


def with_code_before_hermes(home, code):
    """In a Hermes that someone has edited, or that upstream has changed."""
    home.write("plugins/change/plugin.yaml", "name: change")
    home.write("plugins/change/__init__.py", f"import sys\ndef register(_):\n{textwrap.indent(code, '    ')}\n")
    home.write("config.yaml", yaml.safe_dump(tree.merged(home.config(), {"plugins": {"enabled": ["change"]}})))


@on_one_release
@pytest.mark.parametrize(
    ("code", "is_tried_again"),
    [
        ("import gateway.slash_access as m; del m.policy_from_extra", False),
        ("import gateway.pairing as m; del m.PairingStore._approved_path", False),
        ("import gateway.slash_access as m; m.policy_from_extra = lambda: None", False),
        ("import gateway.slash_access as m; m.policy_from_extra = lambda *_: bytes(2**62)", True),
    ],
    ids=["a function is gone", "a method is gone", "other arguments", "no memory"],
)
def test_a_release_that_does_not_fit_is_not_taken_for_a_busy_machine(home, agent, code, is_tried_again):
    with_code_before_hermes(home, code)
    with pytest.raises(Failure) as refusal:
        verify.require_a_closed_gate(agent)
    assert isinstance(refusal.value, launch.Unrehearsed) == is_tried_again, refusal.value


MOVED = """import tools.send_message_tool as old
del sys.modules["tools"].send_message_tool
sys.modules["gateway.outbound.send"], sys.modules["tools.send_message_tool"] = old, None"""
GONE = """sys.modules["tools.send_message_tool"] = None"""
LYING = """import tools.send_message_tool as m; m.send_message_tool = lambda _: '{"success": true}'"""


@pytest.mark.parametrize(
    ("release", "code", "alerts", "expected"),
    [
        *(pytest.param(name, "pass", {}, None, marks=releases.marks(name)) for name in releases.LOCKS),
        ("0.19.0", MOVED, {}, None),
        ("0.19.0", GONE, {}, "warn audit.incompatible: .*has no gateway.outbound.send.*no alert reaches"),
        ("0.19.0", LYING, {"notify": "json://a.example"}, "warn alert.unsendable: .* on telegram"),
        ("0.19.0", LYING, {}, "fail alert.unsendable: .* without a call to the platform"),
    ],
    ids=[*releases.LOCKS, "0.19.0-moved", "0.19.0-gone", "0.19.0-lying-beside-apprise", "0.19.0-lying"],
    scope="session",
)
def test_the_audit_runs_the_sender_of_alerts_up_to_its_first_call(home, agent, monkeypatch, code, alerts, expected):
    monkeypatch.setattr(Declared, "gateway", lambda _: declare.desired(alerts=alerts).gateway)
    monkeypatch.setattr(Declared, "required", lambda self, _: self.config())
    with_code_before_hermes(home, code)
    found = audit.run(agent, checks=[sendable], parts=["gate", "alerts"])
    note(each.id for each in found)
    assert len(found) == (1 if expected else 0), found
    expect(list(map(str, found)), *filter(None, [expected]))


def test_the_sender_of_each_of_several_home_channels_gets_that_far(home, agent, monkeypatch):
    secrets = declare.with_secrets(
        "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "DISCORD_BOT_TOKEN", "LINE_CHANNEL_ACCESS_TOKEN", "LINE_CHANNEL_SECRET"
    )
    chat = {
        "discord": {"owners": [111], "home_channel": 111},
        "line": {"owners": [LINE_USER], "home_channel": LINE_USER},
        "slack": {"owners": ["U0123456789"], "home_channel": "C0123456789"},
        "telegram": {"owners": [111]},
    }
    declared = declare.desired(chat=chat, secrets=secrets)
    home.write("../managed/.env", envfile.render(declared.config.env | secrets))
    home.write("../managed/config.yaml", yaml.safe_dump(declared.config.managed))
    monkeypatch.setattr(Declared, "gateway", lambda _: declared.gateway)
    monkeypatch.setattr(Declared, "required", lambda *_: declared.config)
    assert sorted(declared.gateway.watch.platforms) == list(chat)
    assert audit.run(agent, checks=[sendable], parts=["gate", "alerts"]) == []


@pytest.mark.parametrize(("refusal", "status"), [(Failure, launch.EX_CONFIG), (launch.Unrehearsed, 1)])
def test_systemd_tries_again_only_if_the_rehearsal_could_not_run(machine, monkeypatch, refusal, status):
    def refuse(_):
        raise refusal("No.")

    for module, name in ((launch, "check_config"), (launch.policy_copy, "restore"), (launch.loaded_digest, "record")):
        monkeypatch.setattr(module, name, lambda _: None)
    with pytest.raises(SystemExit) as ended:
        launch.main(refuse)
    assert ended.value.code == status


def test_the_launchers_refusal_is_read_back_with_its_lines_and_the_hosts_name(machine, monkeypatch, capsys):
    def refuse(_):
        raise Failure("It is open.\nRun: hermes-host audit HOST")

    host_name.keep("attic")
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
