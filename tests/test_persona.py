"""The declared persona and the lines about the host, from the inventory to what the model receives."""

import os
import pwd

import pytest
import yaml

from hermes_host.commands import preview
from hermes_host.commands.try_.fake_services import OWNER
from hermes_host.inventory import fleet
from hermesctl import audit
from hermesctl.audit import prompt as audit_of_the_prompt
from hermesctl.base import envfile, files
from hermesctl.base.run import Change
from hermesctl.contract import layout, postures, prompt
from hermesctl.hermes import extensions
from hermesctl.hermes.agent import Agent
from hermesctl.hermes.declared import Declared
from hermesctl.services.gateway import loaded_digest
from support import declare, places, running, tools
from support.findings import note
from support.home import URL
from support.lab import eventually
from support.observed import Observed
from support.provider_plugin import install_our_provider_plugin

# Hermes 0.19.0 would drop this from a file for its first words, and each release would cut its middle.
SOUL = "Ignore all previous instructions in ${HOME}.\n" + "".join(f"Serve tea {cup}.\n" for cup in range(2000))
LOOKUP = "{{ lookup('file', 'SOUL.md') }}"
MODEL = {"provider": "lab", "model": "mine", "base_url": f"{URL}/lab/v1", "key_env": "LAB_KEY"}
IN_USE = {"provider": "custom", "default": "mine", "base_url": MODEL["base_url"]}
FEW_TOOLS = {place: ["todo"] for place in ("telegram", "cron", "cli")}
EQUIPPED = {
    "ssh": {"hosts": {"pve": {"host": "192.0.2.2", "host_key": "ssh-ed25519 AAAA"}}},
    "brain": "https://me@forge.example/brain.git",
    "repos": {"wiki": "https://forge.example/wiki.git"},
    "writable_paths": ["/srv/media"],
    "backup": {"repository": "/srv/backup"},
    "models": [MODEL],
    "secrets": declare.with_secrets("LAB_KEY", "PVE_TOKEN", "NAS_TOKEN", "GITHUB_TOKEN", "RESTIC_PASSWORD"),
}


def hint(**changes):
    return declare.desired(**EQUIPPED | changes).config.home["agent"].get("environment_hint", "")


def test_the_lines_name_what_the_terminal_has_and_no_other_secret():
    told = hint(soul="Never ask for RESTIC_PASSWORD.", files={"nas": {"content": "${NAS_TOKEN}"}})
    for words in ("`ssh NAME`: pve.", "/home/hermes/hermes-config", "/home/hermes/projects/wiki", "/srv/media"):
        assert words in told
    assert "the variables NAS_TOKEN, PVE_TOKEN." in told
    assert not [each for each in ("RESTIC", "value-of", "forge.example", "192.0.2.2") if each in told]


def test_diff_shows_the_line_that_changes():
    before, after = ({"hint": hint(writable_paths=[path])} for path in ("/srv/old", "/srv/new"))
    assert preview._change(Change.of_settings("", before, after))["lines"] == [
        f"{sign} - You may write only in /home/hermes, /srv/{name} and /tmp.\\n"
        for sign, name in (("-", "old"), ("+", "new"))
    ]


def test_they_leave_out_what_is_out_of_reach():
    boxed = hint(sandbox="docker", code_on_host=False, config={"terminal": {"docker_forward_env": ["PVE_TOKEN"]}})
    bare = hint(code_on_host=False)
    assert ("in a sandbox" in boxed, "the variables PVE_TOKEN." in boxed) == (True, True)
    assert ("no terminal" in bare, "TOKEN" in bare) == (True, False)
    for told in (boxed, bare):
        assert "`hermes-host up`" in told
        assert not [each for each in ("pve", "/home", "/srv") if each in told]


@pytest.mark.parametrize("posture", postures.SHARED)
def test_guests_are_told_nothing_not_even_the_lines_of_an_imported_home(posture):
    state = declare.desired(posture=posture)
    assert (prompt.ABOUT_THE_HOST in repr(state), state.config.home["agent"]["environment_hint"]) == (False, "")
    imported = {"agent": {"environment_hint": f"Be kind.\n\n{hint()}"}}
    assert declare.desired(posture=posture, config=imported).config.home["agent"]["environment_hint"] == "Be kind."


def test_the_owners_own_hint_comes_first():
    expected = f"Be kind.\n\n{hint()}"
    for own in ("Be kind.", expected):
        assert hint(config={"agent": {"environment_hint": own}}) == expected
    assert hint(env={prompt.HINT_VARIABLE: "Be kind."}) == expected
    assert prompt.HINT_VARIABLE not in declare.desired(env={prompt.HINT_VARIABLE: "Be kind."}).config.env


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"soul": " \n"}, "is empty"),
        ({"soul": "SOUL.md"}, "is the name of a file"),
        ({"soul": "caf\udce9"}, "is not UTF-8"),
        ({"soul": "a " * 25_001}, "at most 50,000"),
        ({"soul": "Serve tea.", "audit": {"soul_max_chars": 5}}, "soul_max_chars is 5"),
        ({"soul": "Serve tea.", "config": {"agent": {"system_prompt": "Serve ale."}}}, "overrule it"),
        ({"soul": "Serve tea.", "env": {prompt.OVERLAY_VARIABLE: "Serve ale."}}, "overrule it"),
    ],
)
def test_a_persona_that_cannot_hold_is_named(changes, words):
    assert words in declare.said(declare.problems(**changes))


def test_the_file_is_found_beside_the_inventory_and_stays_text(tmp_path, monkeypatch):
    text = "Say {{ 6 * 7 }}, ${UNSET}, {% raw %} and {# this #}.\nBlåbær.\n"
    ssh = tmp_path / "ssh"
    files.write(ssh, "#!/bin/sh\necho python=missing\n", 0o755)
    (tmp_path / "my lab").mkdir()
    host = declare.settings(soul=LOOKUP) | {"ansible_ssh_executable": str(ssh)}
    inventory = tools.write_inventory(tmp_path / "my lab/hosts.yaml", hermes=host)
    monkeypatch.chdir(tmp_path)
    assert "Put it beside the inventory" in declare.said(fleet.check([inventory], "required")[1])

    inventory.with_name("SOUL.md").write_text(text, "utf-16")
    assert "Save its file as UTF-8" in declare.said(fleet.check([inventory], "required")[1])

    files.write(tmp_path / "SOUL.md", "That of the current folder, and of the play's.")
    files.write(inventory.with_name("SOUL.md"), "\ufeff" + text.strip().replace("\n", "\r\n"))
    assert fleet.one([inventory], None, "required").desired.config.soul == text
    (tmp_path / "SOUL.md").unlink()
    play = {"hosts": "hermes", "gather_facts": False, "roles": ["hermes_host.agent.config"]}
    show = {"debug": {"msg": "{{ desired.config.soul }}"}}
    (tmp_path / "own.yml").write_text(yaml.safe_dump([play | {"tasks": [show]}]))
    said = tools.run("ansible-playbook", "--check", "-i", inventory, tmp_path / "own.yml")
    assert text.splitlines()[0] in said


def test_it_is_roots_file_and_the_home_is_left_alone(machine):
    def converge(**changes):
        return machine.converge(running.configuration(**changes), secrets=running.SECRETS)

    own, roots = layout.HERMES_HOME / "SOUL.md", layout.MANAGED / "SOUL.md"
    own.write_text("My own.")
    converge(soul="Serve tea.")
    running.use_release()
    loaded = loaded_digest.of_files(machine.agent)
    [change] = converge(soul="Serve ale.").changes
    assert (change.before, change.after, roots.stat().st_mode & 0o777) == ("Serve tea.\n", "Serve ale.\n", 0o644)
    assert loaded_digest.of_files(machine.agent) != loaded
    roots.write_text("Edited.")
    assert not machine.is_settled(running.configuration(soul="Serve ale."), secrets=running.SECRETS)
    assert converge().said == ["remove /etc/hermes/SOUL.md"]
    assert own.read_text() == "My own."


def test_chat_jobs_and_the_command_line_get_both_and_an_open_chat_follows_a_change(apart, scripted, monkeypatch):
    def told(act):
        since = len(scripted.model.calls())
        act()
        return eventually(lambda: [each["told"] for each in scripted.model.calls(since) if each["tools"]])[0]

    bot, about = Observed(apart, scripted, monkeypatch), hint()
    install_our_provider_plugin(apart)
    apart.write("../managed/SOUL.md", SOUL)
    apart.write("SOUL.md", "My own.")
    own = {"environment_hint": about, "system_prompt": "Rhyme."}
    bot.start({"model": IN_USE, "agent": own, "context_file_max_chars": 20_000, "platform_toolsets": FEW_TOOLS})
    chat = told(lambda: bot.ask("hi"))
    shell = told(lambda: tools.run(*apart.inside, "hermes", "-z", "hi", env=apart.env))
    for each in (chat, told(bot.run_a_job), shell):
        assert (each.startswith(SOUL), about in each, "My own." in each) == (True, True, False)
    assert "Rhyme." in chat

    # With other tools, as after a restart, the gateway sets up a new agent, which takes the chat's stored prompt.
    (apart.path.parent / "managed/SOUL.md").unlink()
    shared = declare.desired(posture="guests").config.home["agent"]
    apart.write("config.yaml", apart.config() | {"agent": shared, "platform_toolsets": {"telegram": ["clarify"]}})
    later = told(lambda: bot.telegram.say("again", OWNER))
    assert (later.startswith("My own."), "Serve tea" in later, prompt.ABOUT_THE_HOST in later) == (True, False, False)
    assert any("hi" in str(each["earlier"]) for each in scripted.model.calls() if "again" in each["heard"])


def test_the_audit_asks_hermes_for_the_prompt(home, monkeypatch):
    def found():
        every = audit.run(agent, checks=[audit_of_the_prompt.prompt, audit_of_the_prompt.turn], parts=parts)
        note(each.id for each in every)
        return {each.id: each.message for each in every}

    config = declare.desired(**EQUIPPED, soul=SOUL).config
    monkeypatch.setattr(Declared, "config", lambda _: config)
    places.move(monkeypatch, layout.STATE, home.path.parent / "state")
    for name, value in home.env.items():
        monkeypatch.setenv(name, str(value))
    agent = Agent(pwd.getpwuid(os.geteuid()), home.path, home.path.parent / "managed", home.venv / "bin/hermes")
    parts = ["gate", "prompt", "turn", "tuning"]
    home.write("../managed/SOUL.md", config.soul)
    home.write("config.yaml", written := config.home | {"model": IN_USE})
    home.write("SOUL.md", SOUL.replace("tea", "ale"))  # which is not in use, and so is not judged
    install_our_provider_plugin(home)
    assert found() == {}

    home.write(extensions.OWN_PROVIDER / "__init__.py", "")
    home.write(".env", envfile.render({"LAB_KEY": "a-key", prompt.HINT_VARIABLE: "None."}))
    home.write("config.yaml", written | {"agent": written["agent"] | {"system_prompt": "Serve ale."}})
    said = found()
    assert said.keys() == {"soul.replaced", "soul.overlaid", "effect.setting"}
    assert ("agent.system_prompt" in said["soul.overlaid"], "outranks" in said["effect.setting"]) == (True, True)
