"""The platforms that start, and their settings, against what is declared."""

import json

import yaml

from hermes_host.compile import platforms_off
from hermes_host.declaration import pins
from hermesctl import audit
from hermesctl.audit import access
from hermesctl.audit.effective.platforms import FACET
from hermesctl.base import envfile, tree
from hermesctl.contract.access_variables import SWITCHES
from hermesctl.contract.platforms import PLATFORMS
from support import declare, tools
from support.findings import expect, note
from test_against_a_declaration import agent  # noqa: F401 - a fixture

MAIL = {"EMAIL_ADDRESS": "a@example.org", "EMAIL_IMAP_HOST": "127.0.0.1", "EMAIL_SMTP_HOST": "127.0.0.1"}
PLACES = (("platforms",), (), ("gateway",), ("gateway", "platforms"))


def effects(hosted):
    parts = ["gate", FACET.part, "declared", FACET.baseline_part]
    found = audit.run(hosted, checks=[FACET, access.declared_people], parts=parts)
    note(each.id for each in found)
    return [" ".join(str(each).split()) for each in found if each.severity != "info"]


def test_a_platform_or_a_setting_that_is_outranked_is_named_with_what_outranks_it(home, release):
    config = {
        "platforms": {
            "email": {"enabled": False},
            "mattermost": {"extra": {"enabled": False}},
            "telegram": {"reply_to_mode": "all", "home_channel": {"platform": "telegram", "chat_id": "5"}},
            "discord": {"extra": {"channel_prompts": {"1": "Be brief;"}}},
        },
        "telegram": {
            "require_mention": True,
            "free_response_chats": [-2, -1],
            "allowed_chats": "",
            "notice_delivery": "Private",
        },
        "discord": {"auto_thread": False, "reactions": False, "channel_prompts": {"1": "Be long;"}},
        "slack": {},
    }
    variables = MAIL | dict.fromkeys(("EMAIL_PASSWORD", "MATTERMOST_TOKEN", "DISCORD_BOT_TOKEN"), "${LAB_KEY}")
    variables |= {"MATTERMOST_URL": "http://127.0.0.1:1", "TELEGRAM_BOT_TOKEN": "1:${LAB_KEY}"}
    variables |= {"TELEGRAM_REPLY_TO_MODE": "off", "TELEGRAM_HOME_CHANNEL": "6", "TELEGRAM_REQUIRE_MENTION": "no"}
    variables |= {"DISCORD_AUTO_THREAD": "true", "DISCORD_REACTIONS": "0", "TELEGRAM_ALLOWED_CHATS": "-3"}
    variables |= {"TELEGRAM_FREE_RESPONSE_CHATS": "-1,-2"}
    home.write("config.yaml", yaml.safe_dump(home.config() | config))
    home.write(".env", (home.path / ".env").read_text() + "".join(f"{a}={b}\n" for a, b in variables.items()))
    result = tools.attempt("scripts/hermesctl", "audit", "--json", env=home.env)
    report, is_old = json.loads(result.stdout), release == pins.PYPI_RELEASE
    note(each["id"] for each in report["findings"])
    found = [f"{each['message']} {each['fix']}" for each in report["findings"] if each["id"] == "effect.platform"]
    wanted = [
        "platforms.mattermost.extra.enabled. In effect: true. Declared: false.",
        "platforms.telegram.reply_to_mode. In effect: false. Declared: all. TELEGRAM_REPLY_TO_MODE outranks it.",
        "platforms.telegram.home_channel. In effect: 6. Declared: 5. TELEGRAM_HOME_CHANNEL outranks it.",
        "discord.auto_thread. In effect: true. Declared: false. DISCORD_AUTO_THREAD outranks it.",
        r"\S*discord\S*.channel_prompts. In effect: a value with the digest .*channel_prompts outranks it.",
    ]
    if is_old:
        wanted += [
            "platforms.email.enabled. In effect: true. Declared: false. Remove EMAIL_IMAP_HOST,",
            "TELEGRAM_REQUIRE_MENTION. In effect: true. Declared: false. telegram.require_mention outranks it.",
            "TELEGRAM_ALLOWED_CHATS. In effect: none. Declared: -3.",
        ]
    else:
        wanted += ["telegram.require_mention. In effect: false. Declared: true. TELEGRAM_REQUIRE_MENTION outranks it."]
    expect(found, *wanted)
    assert (result.returncode, len(found)) == (1, len(wanted)), found
    assert ("email.enabled" in report["effective"]["platforms"]) == is_old


def test_a_declared_platform_that_the_agent_has_turned_off_fails(home, agent):  # noqa: F811
    assert effects(agent) == []
    home.write("config.yaml", yaml.safe_dump(home.config() | {"mattermost": {"enabled": False}}))
    [found] = effects(agent)
    assert found.startswith("fail effect.platform: mattermost.enabled. In effect: false. Declared: true."), found


def test_nobody_is_advised_to_list_users_for_a_platform_that_is_to_be_off(home, agent):  # noqa: F811
    declared = agent.declared.config()
    declared.home["slack"] = {"extra": {"enabled": False}}
    home.write("config.yaml", yaml.safe_dump(declared.home))
    managed = home.path.parent / "managed/.env"
    more = MAIL | {"EMAIL_PASSWORD": "mail-" + "secret-1"}
    managed.write_text(managed.read_text() + envfile.render(more))
    expect(effects(agent), "warn access.refused: On email, Hermes would answer nobody")
    declared.home["email"] = {"extra": {"enabled": False}}
    [found] = effects(agent)
    assert found.startswith("fail effect.platform: email.extra.enabled. In effect: true"), found


ASK = """
import json, os, sys
from gateway.config import load_gateway_config
for variables, config in json.load(sys.stdin):
    os.environ.update(variables)
    json.dump(config, open(os.environ["HERMES_HOME"] + "/config.yaml", "w"))
    print(json.dumps([each.value for each, settings in load_gateway_config().platforms.items() if settings.enabled]))
"""


def test_validate_knows_where_each_release_heeds_enabled_false(home, release):
    names = [name for row in PLATFORMS.values() for name in (*row.secrets, *row.needs, *row.settings.values())]
    names += [name for switches in SWITCHES.values() for name in switches]
    variables = {
        name: "true" if "ENABLED" in name else "8000" if "PORT" in name else "a1b2c3d4e5" * 4 for name in names
    }
    off = {name: {"enabled": False} for name in (*PLATFORMS, *SWITCHES)}
    configs = [{}, *(tree.nested(place, off) if place else off for place in PLACES)]
    # From 0.21.5 a relay turns the others off.
    asked = [(each, config) for each in (variables | {"GATEWAY_RELAY_URL": ""}, variables) for config in configs]
    said = tools.run(*home.inside, home.venv / "bin/python", "-c", ASK, env=home.env, stdin=json.dumps(asked))
    answers = [set(json.loads(line)) for line in said.splitlines() if line.startswith("[")]
    on, *still_on = (answers[at] | answers[at + len(configs)] for at in range(len(configs)))
    assert len(on) > 25
    for place, found in zip(PLACES, still_on, strict=True):
        assert found == {name for name in on if not platforms_off.is_heeded(release, name, (*place, name, "enabled"))}


def test_validate_refuses_an_enabled_false_that_is_not_in_effect():
    def said(config, env=MAIL, version=pins.PYPI_RELEASE):
        secrets = declare.with_secrets("EMAIL_PASSWORD")
        found = declare.problems(config=config, env=env, secrets=secrets, version=version)
        return declare.said(each for each in found if each.key[-1] == "enabled")

    off = {"platforms": {"email": {"enabled": False}}}
    assert "platforms.email.enabled: is not in effect: Hermes 0.19.0 starts email anyway" in said(off)
    assert said(off, version="0.21.5") == said(off, env={}) == ""
    assert "or write platforms.email.enabled" in said({"email": {"extra": {"enabled": False}}}, version="0.21.5")
    assert "disagrees with email.enabled" in said(off | {"email": {"enabled": True}}, version="0.21.5")
