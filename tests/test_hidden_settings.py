"""Settings that hold a secret or a `${NAME}`: the audit compares them, shows none, and leaves the home as it was."""

import json

import yaml

from hermes_host.declaration import pins
from support import declare, tools
from support.findings import expect, note

MARK = "Hidden"


def secret(number):
    return f"{MARK}{number}x9y8z7w6"


def audited(home, config, **variables):
    home.write("config.yaml", yaml.safe_dump(home.config() | config))
    home.write(".env", (home.path / ".env").read_text() + "".join(f"{a}={b}\n" for a, b in variables.items()))
    before = set(home.path.rglob("*"))
    output = tools.attempt("scripts/hermesctl", "audit", "--json", env=home.env).stdout
    assert MARK not in output
    assert set(home.path.rglob("*")) == before
    found = json.loads(output)["findings"]
    note(each["id"] for each in found)
    return ["{id}: {message} {fix}".format(**each) for each in found if each["id"].startswith("effect.")]


def test_tokens_and_references_are_compared_and_never_shown(home, release):
    config = {
        "timezone": "${MY_ZONE}",
        "approvals": {"mode": "${MY_MODE}"},
        "platforms": {
            "telegram": {"token": f"1:{secret(1)}", "extra": {"require_mention": "${MY_SWITCH}"}},
            "discord": {"token": "${DISCORD_BOT_TOKEN}", "reply_to_mode": "${MY_FIRST}"},
        },
        "gateway": {"platforms": {"telegram": {"token": f"1:{secret(2)}"}, "discord": {"reply_to_mode": "${MY_ALL}"}}},
    }
    variables = {"MY_ZONE": "Europe/Berlin", "MY_MODE": "off", "MY_SWITCH": "true", "MY_FIRST": "first"}
    tokens = {"TELEGRAM_BOT_TOKEN": f"1:{secret(2)}", "DISCORD_BOT_TOKEN": secret(3)}
    found = audited(home, config, MY_ALL="all", **variables, **tokens)
    wanted = [
        r": platforms.telegram.token. In effect: a value with the fingerprint \w+. Declared: a value .* outranks it",
        r": (gateway.)?platforms.discord.reply_to_mode. In effect: a ",
    ]
    if release == pins.PYPI_RELEASE:
        wanted += [
            ": platforms.telegram.extra.require_mention. In effect: a .{NAME} that is not filled in. Declared: true",
            ": platforms.discord.reply_to_mode. In effect: a .{NAME} that is not filled in",
        ]
    expect(found, *(f"effect.platform{each}" for each in wanted))
    assert len(found) == len(wanted), found


def test_no_secret_in_a_command_or_a_url_is_shown_and_a_missing_script_is_found_behind_a_wrapper(home):
    commands = [
        f"/bin/true --token {secret(1)}",
        f"/bin/true -u admin:{MARK}word https://ping.example/{secret(2)}",
        "/usr/bin/env sh -x /nowhere/guard.sh",
        "sh /nowhere/guard",
        "sh -c 'true' /nowhere/name",
    ]
    config = {
        "hooks": {"pre_tool_call": [{"command": each} for each in commands]},
        "command_allowlist": [f"mysql -p{MARK}pass -e 'drop table x'", f"curl -H 'X-Api-Key: {MARK}key' x.example"],
        "telegram": {"webhook_url": f"https://bot.example/{secret(3)}"},
        "providers": {"lab": {"base_url": f"http://127.0.0.1:1/{secret(4)}/v1", "key_env": "LAB_KEY"}},
        "fallback_providers": [{"provider": "custom:lab", "model": "small"}],
    }
    home.write("hooks/greet/HOOK.yaml", "name: greet\nevents: [agent:start]\n")
    home.write("hooks/greet/handler.py", "def handle(*_):\n    pass\n")
    expect(
        audited(home, config, TELEGRAM_BOT_TOKEN="1:${LAB_KEY}"),
        r"effect.hook: .*\(/bin/true --token .hidden.\) is not in effect",
        r"effect.hook: .*runs /nowhere/guard.sh, which is not there",
        r"effect.hook: .*runs /nowhere/guard, which is not there",
        r"effect.hook: .*/nowhere/name\) .* has no consent",
        r"effect.approvals: `mysql -p.hidden. -e 'drop table x'`",
    )


def test_validate_refuses_a_reference_that_the_release_leaves_unfilled():
    def said(version):
        config = {"platforms": {"telegram": {"reply_to_mode": "${MY_MODE}"}}}
        config["command_allowlist"] = [f"deploy --token {MARK}word"]
        return declare.said(declare.problems(config=config, env={"MY_MODE": "all"}, version=version))

    assert "reply_to_mode: Hermes 0.19.0 does not fill in ${MY_MODE}" in said(pins.PYPI_RELEASE)
    assert "fill in" not in said("0.21.5")
    assert MARK not in said("0.21.5")
