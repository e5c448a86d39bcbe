"""A secret that can be recognised is refused in a setting, and hidden in a diff and in an alert."""

import json
import re

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret

from hermes_host.inventory import fleet
from hermesctl.base import files, redact, yamlfile
from hermesctl.base.run import Change, Run
from hermesctl.services.configuration import home
from support import declare, tools

RANDOM = "Zq81Xw55Lm20Pa77Rt" + "k3Vb9Nc4Hs6Jd2Gf8Y"
WORDS = "correct-horse"


def server(*arguments):
    return {"mcp_servers": {"wiki": {"command": "/bin/wiki", "args": list(arguments)}}}


def address(url):
    return {"mcp_servers": {"wiki": {"url": url}}}


SERVERS = [
    server("--api-key", RANDOM),
    server("--api-key", WORDS),
    server(f"--password={WORDS}"),
    server("run", "-e", f"WIKI_TOKEN={WORDS}"),
    server(f"sk-{RANDOM}"),
    server("--password", f"${WORDS.title().swapcase()}{RANDOM}"),
    server("-u", f"me:{RANDOM}"),
    server(f"Server=db;Pwd={RANDOM}"),
    server("--header", f"Authorization: Bearer {RANDOM}"),
    server(f"postgres://me:{RANDOM}@db.example/a"),
    address(f"https://{RANDOM}@wiki.example/mcp"),
    address(f"https://wiki.example/mcp?apiKey={RANDOM}"),
    address(f"https://mcp.zapier.com/api/mcp/s/{RANDOM}/mcp"),
]
REFUSED = [
    *SERVERS,
    server("--password", 84736251937),
    {"brain": f"https://ghp_{RANDOM}@forge.example/a.git"},
    {"repos": {"wiki": f"https://me:{RANDOM}@forge.example/a.git"}},
    {"env": {"ANNOUNCE": f"https://hooks.slack.com/services/T0A/B0B/{RANDOM}"}},
    {"env": {"FORGE": f"glpat-{RANDOM}"}},
    {"alerts": {"heartbeat": f"https://hc-ping.com/{RANDOM}"}},
    {"cron": {"a": {"schedule": "every 1h", "script": f"curl -H 'Authorization: Bearer {RANDOM}' a.example"}}},
    {"skills": {"a": {"description": "A", "text": f"Log in with hf_{RANDOM}."}}},
    {"config": {"quick_commands": {f"ghp_{RANDOM}": {"type": "exec", "command": "true"}}}},
]
ACCEPTED = [
    server("--api-key", "${OPENROUTER_API_KEY}", "--sort-key", "created_at", "--token-file", "/run/token"),
    server("--api-key", "not-needed", "--no-password", "inventory", "--secret", "wiki-login-2"),
    server("--use-token", "https://wiki.example/mcp", "-c", "wiki --token $wiki_token"),
    server("--rev", "0123456789abcdef" * 2 + "01234567"),
    {"skills": {"a": {"description": "A", "text": f"Set GITHUB_TOKEN=ghp_{'x' * 36}, and pass --token YOUR_TOKEN."}}},
]


def inventory(folder, **settings):
    return tools.write_inventory(folder / "hosts.yaml", hermes=declare.settings(**settings))


@pytest.mark.parametrize("settings", REFUSED, ids=range(len(REFUSED)))
def test_a_key_in_a_setting_is_refused_and_not_repeated(tmp_path, settings):
    problems = fleet.check([inventory(tmp_path, **settings)])[1]
    assert [each for each in problems if not each.is_warning and "a secret" in each.message], problems
    assert not re.search(f"{RANDOM}|{WORDS}", str(problems))


@pytest.mark.parametrize("settings", ACCEPTED, ids=range(len(ACCEPTED)))
def test_what_only_resembles_a_key_is_accepted(tmp_path, settings):
    assert [each for each in fleet.check([inventory(tmp_path, **settings)])[1] if not each.is_warning] == []


def test_render_writes_nothing_while_a_setting_holds_a_key(tmp_path):
    result = tools.attempt(
        "hermes-host", "render", "hermes", "-i", inventory(tmp_path, **SERVERS[0]), "--out", tmp_path / "out"
    )
    assert (result.returncode, RANDOM in result.output, (tmp_path / "out").exists()) == (2, False, False)


@pytest.mark.parametrize("settings", [*SERVERS, server(RANDOM), address(f"https://a.example/{RANDOM}")])
def test_a_diff_hides_a_key_that_was_set_by_hand(settings):
    run = Run(check=True)
    run.report(Change.of_settings("change the config", home._only_in(settings, {}), {}))
    if settings in SERVERS:
        run.change("write the policy", yamlfile.dump(settings))
    assert "wiki" in str(run.changes)
    assert not re.search(f"{RANDOM}|{WORDS}", str(run.changes))


@pytest.mark.parametrize(
    "arguments", [("--password", "horse"), ("--token", 7654321), ("--password", "a horse"), (f"--id={RANDOM}",)]
)
def test_a_diff_hides_an_argument_that_may_be_a_key(arguments):
    shown = str(home._only_in(server("serve", *arguments, "--quiet"), {}))
    assert re.findall(f"serve'|quiet|horse|7654321|{RANDOM}", shown) == ["serve'", "quiet"]


def encrypted(text):
    return VaultLib().encrypt(text, VaultSecret(b"password")).decode()


def inline(text):
    return "!vault " + json.dumps(encrypted(text))


def test_secrets_that_are_not_encrypted_are_warned_of(tmp_path):
    hosts = f"""\
hermes_hosts:
  hosts:
    hermes:
      hermes_models: [{{provider: openai-codex, model: m}}]
      hermes_secrets:
        LITERAL: {WORDS}
        STAND_IN: no-key-needed
        INLINE: {inline(WORDS)}
        LOOKED_UP: "{{{{ lookup('env', 'HOME') }}}}"
        LOCKED: "{{{{ vault_locked }}}}"
        LOCKED_ALONE: "{{{{ vault_inline }}}}"
        OPEN: "{{{{ vault_open }}}}"
        ELSEWHERE: "{{{{ my_key }}}}"
"""
    contents = {
        "hosts.yaml": hosts,
        "ansible.cfg": "[defaults]\nvault_password_file = password\n",
        "password": "password",
        "group_vars/all/locked.yaml": encrypted(f"vault_locked: {WORDS}"),
        "group_vars/all/inline.yaml": f"vault_inline: {inline(WORDS)}",
        "group_vars/all/vault.yaml": f"vault_open: {WORDS}\nvault_unused: {WORDS}",
        "group_vars/all/mine.yaml": f"my_key: {WORDS}",
    }
    for name, text in contents.items():
        files.write(tmp_path / name, text, 0o600)
    result = tools.run("hermes-host", "validate", "--json", "-i", "hosts.yaml", cwd=tmp_path)
    warned = {each["key"]: each["message"] for each in json.loads(result)["problems"] if "encrypted" in each["message"]}
    assert set(warned) == {"hermes_secrets.LITERAL", "vault_open", "my_key"}
    assert warned["vault_open"].endswith("ansible-vault encrypt group_vars/all/vault.yaml")
    assert (WORDS in result, "not checked" in result) == (False, False)


@pytest.mark.parametrize(
    "mention",
    [
        *("<!channel>", "<!here|here>", "<!subteam^S1>", "<@U1>", "<@&123>", "<@!123>", "@everyone", "a@here", "@room"),
        *("@ALL", "_@channel_", "@**all**", "@someone", "@me:chat.example", "<users/all>", '<at user_id="all">'),
        *("tg://user?id=1", "&#64;all", "&lt;!channel&gt;", "MEDIA:/etc/passwd"),
    ],
)
def test_an_alert_mentions_nobody_and_reads_as_before(mention):
    sent = redact.for_chat(f"The job {mention} failed.")
    assert (mention in sent, sent.replace("\u200b", "")) == (False, f"The job {mention} failed.")
    assert not re.search(r"(?i)@(all|channel|\w*\d)|<!", sent)


def test_an_alert_keeps_an_address_fit_to_paste_and_hides_a_key():
    advice = "Run: git clone git@forge.example:me/brain.git && ssh root@192.0.2.1"
    assert redact.for_chat(f"{advice} ghp_{RANDOM}") == f"{advice} [hidden]"
