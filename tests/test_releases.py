"""What differs from one release of Hermes to the next."""

import os
import pwd

import pytest
import yaml

from hermesctl.base import files, tree
from hermesctl.base.run import Run
from hermesctl.contract import layout, managed
from hermesctl.hermes import agent, declared
from hermesctl.hermes.agent import Agent
from hermesctl.services.configuration import home
from hermesctl.services.gateway import policy_copy
from hermesctl.services.monitor import notifiers
from hermesctl.services.monitor.outbox import Outbox
from hermesctl.services.releases import defaults
from support import places, releases, tools
from support.declare import desired, problems, with_secrets
from support.running import use_release


@pytest.fixture
def on(tmp_path, monkeypatch):
    """The same home, under a release of the test's choice."""
    places.move(monkeypatch, layout.STATE, tmp_path / "state")
    monkeypatch.setenv("HERMES_MANAGED_DIR", str(tmp_path / "managed"))
    (tmp_path / "home").mkdir()
    return lambda version: Agent(
        pwd.getpwuid(os.geteuid()), tmp_path / "home", tmp_path / "managed", releases.venv(version) / "bin/hermes"
    )


@pytest.fixture(scope="module")
def oldest():
    """Its wider scope has it installed before `loopback_only` takes the network away."""
    releases.venv("0.19.0")
    return "0.19.0"


def converged(hermes, **changes):
    config = desired(**changes).config
    files.write(hermes.managed_dir / "config.yaml", managed.config_text(config.managed))
    home.reconcile(hermes, config, Run())
    return config


@pytest.mark.parametrize(
    "written", ["", "_config_version: 33\nagent: {max_turns: 90}\ndelegation: {max_iterations: 50}"]
)
def test_an_upgrade_keeps_each_number_and_switch_that_is_not_declared(on, oldest, release, loopback_only, written):
    old, new = on(oldest), on(release)
    files.write(old.config_file, written)
    config = converged(old, posture="guests", config={"approvals": {"timeout": 7}, "sessions": {"auto_prune": True}})
    before = defaults.in_effect(old)
    notes = " ".join(defaults.carry_over(new, before, config))
    assert [each for each in defaults.differences(before, defaults.in_effect(new)) if each.is_kept] == []
    assert ("delegation.max_iterations 50 (now 250)" in notes) == (release != "0.19.0")
    assert "approvals.timeout" not in notes
    home.reconcile(new, config, again := Run(check=True))
    assert again.changes == []


def test_what_hermes_says_of_its_settings_holds_no_secret(on, release, loopback_only):
    converged(hermes := on(release))
    files.write(hermes.config_file, "auxiliary: {vision: {api_key: own-secret}}\n")
    assert "own-secret" not in str(defaults.in_effect(hermes))


def test_a_config_that_hermes_has_saved_is_no_drift_but_a_changed_value_is(on, release, loopback_only):
    config = converged(hermes := on(release), posture="guests")
    save = hermes.python("from hermes_cli import config; config.save_config(config.load_config())")
    tools.run(*save, env=hermes.environment())
    saved = yaml.safe_load(hermes.config_file.read_text())
    assert tree.get(saved, ("approvals", "cron_mode")) is tree.MISSING
    home.reconcile(hermes, config, run := Run(check=True))
    assert ([each.is_drift for each in run.changes], run.reloads) == ([False], [])

    changed = tree.merged(saved, {"approvals": {"mode": "off"}})
    assert policy_copy.completed(changed, config.managed)["approvals"] == {"mode": "off", "cron_mode": "deny"}
    files.write(hermes.config_file, yaml.safe_dump(changed))
    home.reconcile(hermes, config, run := Run(check=True))
    assert [each.is_drift for each in run.changes] == [True]


def test_an_alert_goes_whole_to_the_declared_chat_at_the_declared_address(on, release, scripted, monkeypatch):
    address = {"platforms": {"telegram": {"extra": {"base_url": "http://127.0.0.1:18080/bot"}}}}
    config = converged(hermes := on(release), config=address)
    declared.keep(config, Run())
    monkeypatch.setattr(Agent, "declared", declared.Declared())
    files.write(hermes.home / ".env", "TELEGRAM_HOME_CHANNEL=666\n")
    files.write(hermes.managed_dir / ".env", "TELEGRAM_BOT_TOKEN=1:rejected\n")
    assert notifiers.begin(hermes, "telegram", Outbox(["lost"])).result().error
    files.write(hermes.managed_dir / ".env", "TELEGRAM_BOT_TOKEN=1:token\n")
    rest = Outbox(["word " * 1000])
    for _ in range(3):
        rest = notifiers.begin(hermes, "telegram", rest).result()
    assert rest == Outbox()
    sent = scripted.telegram.sent()
    assert ([each["chat"] for each in sent], str(sent).count("word")) == ([111, 111, 111], 1000)


@pytest.mark.parametrize(("named", "is_hosted"), [("hosted", True), ("other", False)])
def test_the_hosted_agent_is_known_by_its_home_whichever_hermes_leads(tmp_path, monkeypatch, named, is_hosted):
    places.move(monkeypatch, layout.STATE, tmp_path)
    monkeypatch.setattr(layout, "HERMES_HOME", tmp_path / "hosted")
    monkeypatch.setattr(layout, "USER", pwd.getpwuid(os.geteuid()).pw_name)
    use_release()
    files.write(tmp_path / "other/hermes", "", 0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "other"))
    monkeypatch.setenv("HERMES_HOME", str(tmp_path / named))
    assert agent.find().is_hosted == is_hosted


@pytest.mark.parametrize(
    ("alias", "name", "key"),
    [
        ("google", "gemini", "GEMINI_API_KEY"),
        ("kimi", "kimi-coding", "KIMI_API_KEY"),
        ("Claude", "anthropic", "ANTHROPIC_API_KEY"),
        ("glm", "zai", "GLM_API_KEY"),
        ("github-copilot", "copilot", "GH_TOKEN"),
    ],
)
def test_an_alias_is_its_provider_unless_it_names_an_endpoint(alias, name, key):
    entry = {"provider": alias, "model": "m"}
    assert desired(models=[entry], secrets=with_secrets(key)).config.models == [entry | {"provider": name}]
    assert "needs the secret" in str(problems(models=[entry])[0])
    own = desired(models=[entry | {"base_url": "http://192.0.2.1/v1"}]).config
    assert list(own.home["providers"]) == [alias]


def test_providers_and_toolsets_are_those_of_the_declared_release():
    meta = {"models": [{"provider": "meta-ai", "model": "m"}], "secrets": with_secrets("META_API_KEY")}
    assert "Hermes 0.21.5 has it" in problems(**meta)[0].message
    [untested] = problems(commit="a" * 40, **meta)
    assert (problems(version="0.21.5", **meta), untested.key) == ([], ("hermes_commit",))
    assert problems(version="0.21.5", toolsets={"cron": ["spotify"]}) == []
    found = problems(version="0.22.5", toolsets={"cron": ["spotify"]})
    [gone] = [each for each in found if each.key != ("hermes_version",)]  # which is untested
    assert (gone.is_warning, "no longer part of Hermes" in gone.message) == (True, True)
    gemini = {"models": [{"provider": "gemini", "model": "m"}], "secrets": with_secrets("GEMINI_API_KEY")}
    assert [len(problems(version=version, **gemini)) for version in ("0.23.3", "0.23.5")] == [1, 2]  # untested too


def test_chats_are_kept_unless_the_inventory_says_otherwise():
    assert desired(version="0.21.5").config.home["sessions"] == {"auto_prune": False}
    assert desired(config={"sessions": {"auto_prune": True}}).config.home["sessions"] == {"auto_prune": True}
