"""What looks like a fault and is none, each beside the real fault that it resembles."""

import os
import subprocess
from contextlib import contextmanager

import pytest
import yaml

from hermesctl.base import redact
from support import declare, tools
from support.findings import expect
from support.releases import on_one_release


@contextmanager
def gateway(home, hermes_home):
    command = [*home.inside, "/usr/bin/python3", "-c", "print(flush=True); input()", "hermes", "gateway", "run"]
    env = {"HERMES_HOME": hermes_home, "HOME": home.env["HOME"], "PATH": os.environ["PATH"]}
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield
        process.stdin.write(b"\n")


@on_one_release
def test_another_agents_gateway_counts_only_for_the_home_that_the_cli_takes_by_itself(home, apart, tmp_path):
    home.write("../other/config.yaml", "{}")
    with gateway(home, tmp_path / "other"):
        assert [each.partition(":")[0] for each in home.audit()[1]] == ["gateway.absent"]
        home.env["HERMES_HOME"] = home.path.rename(tmp_path / ".hermes")
        expect(home.audit()[1], "gateway.elsewhere: The gateway's home is .*other")


@pytest.mark.parametrize(
    ("path", "value", "is_one"),
    [
        ("skills config key", "homeassistant", False),
        ("plugins notes key", "daily-notes", False),
        ("plugins notes key", "k3J9" + "xQ2mLp0w", True),
        ("plugins notes key", "xkqjwh" + "dnvbzp", True),
        ("plugins notes key", "correct-horse" + "-battery", True),
        ("plugins notes api_key", "homeassistant", True),
        ("platforms api_server key", "homeassistant", True),
        ("platforms api_server extra key", "homeassistant", True),
    ],
)
def test_a_plain_word_under_key_is_no_secret(path, value, is_one):
    assert redact.is_credential_at(tuple(path.split()), value) == is_one


@on_one_release
def test_a_skill_may_have_the_word_under_key_but_not_the_secret(home):
    secret = "k3J9" + "xQ2mLp0w"
    config = {"skills": {"config": {"wiki": {"key": "obsidian"}, "shop": {"key": secret}}}}
    home.write("config.yaml", yaml.safe_dump(home.config() | config))
    for name, text in (("obsidian", "Take notes."), ("shop", secret)):
        home.write(f"skills/{name}/SKILL.md", f"---\nname: {name}\ndescription: A skill.\n---\n{text}\n")
    found = [each for each in home.audit()[1] if each.startswith("secrets.misplaced")]
    assert len(found) == 2, found
    expect(found, ".* a credential at skills.config.shop.key.$", ".*shop/SKILL.md")
    said = declare.said(declare.problems(config=config))
    assert ("shop.key: looks like a secret" in said, "wiki.key: looks like a secret" in said) == (True, False)


def test_the_adapters_own_filter_is_asked_who_gets_in(home, release):
    telegram = {"allow_from": [1, 2], "group_allow_from": [1, 2], "group_allowed_chats": [-7]}
    wecom = {"dm_policy": "disabled", "group_policy": "disabled"}
    variables = "TELEGRAM_BOT_TOKEN=1:${LAB_KEY}\nTELEGRAM_ALLOWED_USERS=1\n"
    variables += "WECOM_BOT_ID=b\nWECOM_SECRET=${LAB_KEY}\nWECOM_ALLOWED_USERS=ann\n"
    home.write(".env", (home.path / ".env").read_text() + variables)
    config = home.config()

    def who():
        home.write("config.yaml", yaml.safe_dump(config | {"telegram": telegram, "wecom": wecom}))
        lines = tools.attempt("scripts/hermesctl", "audit", env=home.env).stdout.splitlines()
        return sorted(each.partition(": ")[2] for each in lines if each.startswith("info access.effective"))

    assert who() in (["telegram: 1, 2"], ["telegram: 1, 2 in groups"])  # later gates read allow_from too
    telegram = {"group_allowed_chats": [-7, -8], "allowed_chats": [-7]}
    wecom = {"dm_policy": "disabled", "group_policy": "open"}
    assert who() == ["telegram: 1, everyone in -7", "wecom: ann in groups"]
