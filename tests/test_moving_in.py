"""init --from."""

import json
import os
import subprocess
from contextlib import suppress

import pytest
import yaml

from hermes_host.commands.init.import_home import Import
from hermes_host.commands.init.vault import Secrets
from hermes_host.commands.old_machine import OldHome
from hermesctl.base import envfile, files
from hermesctl.base.errors import BadInput, Failure
from hermesctl.contract import chain
from support import tools
from support.configs import AS_PEOPLE_KEEP_THEM

CONFIG = """\
_config_version: 33
model: {provider: custom, default: big, base_url: "http://192.0.2.1/v1", api_key: literal-1, context_length: 90000}
fallback_model: {provider: openrouter, model: a/b, base_url: "https://openrouter.ai/api/v1"}
approvals: {mode: off, timeout: 60}
agent: {max_turns: 7, system_prompt: "Say {{ hi }}", disabled_toolsets: '["web"]'}
delegation: {max_iterations: 250}
security: {allow_lazy_installs: "yes"}
stt: {openai: {api_key: literal-2}}
platforms: {telegram: {enabled: true, token: "1:literal-3", extra: {allow_from: [11, 12], allow_admin_from: "11"}}}
mcp_servers:
  a: {url: "https://mcp.example/?api_key=literal-4&x=1", headers: {Authorization: Bearer literal-5}, sampling: 1}
  b: {command: npx, args: [b, --api-key, literal-6], env: {B_TOKEN: "${B_TOKEN}"}}
  d: {command: d, args: ["Authorization: Bearer literal-8", "GH_PAT=literal-9"]}
  e: {url: "https://e.example/s/literal-10000000000000/mcp"}
  c: {command: c, enabled: false}
"""


def moved_in(config, folder):
    report = tools.run("hermes-host", "init", folder, "--from", config)
    tools.run("hermes-host", "render", "hermes", "--out", "out", cwd=folder)
    return report, yaml.safe_load((folder / "out/home/config.yaml").read_text())


def test_a_config_becomes_a_short_inventory_without_a_secret(tmp_path):
    (tmp_path / "config.yaml").write_text(CONFIG)
    (tmp_path / ".env").write_text(
        "DISCORD_BOT_TOKEN=literal-7\nDISCORD_ALLOWED_USERS=21\nDISCORD_HOME_CHANNEL=22\nOTHER=1\n"
        "TELEGRAM_ALLOWED_USERS=11,12\n"
    )
    report, home = moved_in(tmp_path / "config.yaml", tmp_path / "lab")
    inventory = (tmp_path / "lab/inventory/hosts.yaml").read_text()
    assert "literal-" not in report + inventory
    assert ("timeout: 60" in inventory, "max_iterations" in inventory) == (True, False)  # defaults then, and now
    assert (
        tools.run("ansible-vault", "view", "inventory/group_vars/hermes_hosts/vault.yaml", cwd=tmp_path / "lab").count(
            "literal-"
        )
        == 9
    )
    for line in (
        "Fill in: vault_b_token",
        "Fill in: vault_openrouter_api_key",
        "Dropped: mcp_servers.c",
        "Dropped: security.allow_lazy",
        "not owners (12)",
        "from .env: OTHER.",
        "That approves cron jobs too",
        "hermes_mcp_servers.b.command",
    ):
        assert line in report
    assert chain.describe(chain.of(home)) == "big on custom, then a/b on openrouter"
    assert (home["model"]["context_length"], home["approvals"]["mode"]) == (90000, "off")
    assert (home["agent"]["system_prompt"], home["agent"]["disabled_toolsets"]) == (
        "Say {{ hi }}",
        ["web", "connections"],
    )
    assert [home["platforms"][name]["extra"]["allow_admin_from"] for name in ("telegram", "discord")] == [
        ["11"],
        ["21"],
    ]


def test_an_alias_gets_its_proper_name_and_a_wish_to_prune_is_kept(tmp_path):
    (tmp_path / "config.yaml").write_text("model: {provider: google, default: m}\nsessions: {auto_prune: true}\n")
    report, home = moved_in(tmp_path / "config.yaml", tmp_path / "lab")
    assert (home["model"]["provider"], home["sessions"], "Renamed: " in report) == (
        "gemini",
        {"auto_prune": True},
        True,
    )


@pytest.mark.parametrize("text", AS_PEOPLE_KEEP_THEM.values(), ids=AS_PEOPLE_KEEP_THEM)
def test_configs_as_people_keep_them(text, tmp_path):
    files.write(path := tmp_path / "config.yaml", text)
    before, after = chain.of(yaml.safe_load(text)), chain.of(moved_in(path, tmp_path / "lab")[1])
    assert [route.model for route in after] == [route.model.removeprefix("openrouter/") for route in before]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("model: {provider: opencode-go, default: m, base_url: 'https://chatgpt.com/x'}", "base_url of openai-codex"),
        (
            "model: {provider: a, default: m, base_url: 'http://b'}\nproviders: {a: {base_url: 'http://a'}}",
            "another base_url",
        ),
        ("model: {provider: nowhere, default: m}", "not a provider that Hermes knows"),
        ("mcp_servers: {a: {command: a, url: 'http://a'}}", "both a command and a url"),
        ("telegram: {allow_from: [1]}\nplatforms: {telegram: {extra: {allow_from: [2]}}}", "is set twice"),
        ("a: 1\na: 2", "duplicate key"),
    ],
)
def test_a_contradiction_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(BadInput, match=cause):
        Import(tmp_path / "config.yaml")


def test_pairings_side_routes_and_what_cannot_work_are_named(tmp_path):
    config = {"model": {"provider": "openrouter", "default": "a/b"}, "disabled_toolsets": ["terminal"]}
    config |= {"delegation": {"provider": "deepseek"}, "tts": {"provider": "piper"}}
    files.write(tmp_path / "old/config.yaml", yaml.safe_dump(config))
    files.write(tmp_path / "old/.env", "HERMES_DISABLED_TOOLSETS=terminal\n")
    files.write_json(tmp_path / "old/pairing/telegram-approved.json", {"777": {}})
    report = " ".join(
        tools.run("hermes-host", "init", tmp_path / "lab", "--from", tmp_path / "old/config.yaml").split()
    )
    for text in ("were paired (777)", "DEEPSEEK_API_KEY", "chooses piper", "HERMES_DISABLED_TOOLSETS is not read"):
        assert text.lower() in report.lower()
    assert "disabled_toolsets: is not read" in report


def started_from(home, folder, *options):
    """The report, the host's settings, and the vault."""
    report = tools.run("hermes-host", "init", folder, "--from", home, *options)
    tools.run("hermes-host", "validate", cwd=folder)
    vault = tools.run("ansible-vault", "view", "inventory/group_vars/hermes_hosts/vault.yaml", cwd=folder)
    text = (folder / "inventory/hosts.yaml").read_text()
    assert "SECRET9" not in report + text
    return report, yaml.safe_load(text.replace("!unsafe", ""))["hermes_hosts"]["hosts"]["hermes"], vault


def test_a_home_as_people_keep_it(tmp_path):
    config = {"model": {"provider": "openrouter", "default": "a/b"}, "TELEGRAM_HOME_CHANNEL": "-77"}
    config |= {"auxiliary": {"vision": {"provider": "nvidia", "model": "c/d"}}, "web": {"backend": "firecrawl"}}
    config |= {"browser": {"camofox": {"session_key": "tab"}}}
    config["mcp_servers"] = {
        "bank": {"url": "https://mcp.example/", "auth": "oauth"},
        "wiki": {"command": "/bin/true", "tools": {"resources": False}},
    }
    job = {"prompt": "Look.", "schedule": {"kind": "cron", "expr": "0 6 * * *"}, "enabled": True, "deliver": "telegram"}
    files.write(tmp_path / "old/config.yaml", yaml.safe_dump(config))
    files.write(tmp_path / "old/.env", "TELEGRAM_BOT_TOKEN=1:SECRET9-token\nTELEGRAM_ALLOWED_USERS=5\n")
    files.write(tmp_path / "old/SOUL.md", "Terse.")
    files.write_json(tmp_path / "old/cron/jobs.json", {"jobs": [job | {"id": "a", "name": "dawn"}]})
    report, host, vault = started_from(tmp_path / "old", tmp_path / "lab")
    assert (host["hermes_chat"]["telegram"]["home_channel"], list(host["hermes_cron"])) == ("-77", ["dawn"])
    bank, wiki = host["hermes_mcp_servers"].values()
    assert (bank["auth"], wiki["tools"]["resources"]) == ("oauth", False)
    assert (host["hermes_config"]["browser"]["camofox"]["session_key"], "SECRET9" in vault) == ("tab", False)
    for words in ("vault_nvidia_api_key", "vault_firecrawl_api_key", "SOUL.md"):
        assert words in report


@pytest.mark.parametrize(
    "text",
    [
        "model: {provider: custom, default: m, base_url: 'http://a', key_env: sk-4444333322221111abcd}",
        "model: a/b\ntelegram: {token: 44443333, allow_from: [5]}",
        "model: a/b\nmcp_servers: {a: {url: 'https://a.example', headers: {X-Who: x44443333}}}",
        "model: a/b\ndiary: {2026-05-05: {clientSecret: x44443333}}",
    ],
)
def test_an_odd_config_shows_no_secret(tmp_path, text):
    files.write(tmp_path / "config.yaml", text)
    imported = Import(tmp_path / "config.yaml")
    assert "44443333" not in str([imported.settings, imported.to_fill, list(imported.secrets.values)])


@pytest.mark.parametrize(
    "setting",
    [
        *(
            {name: "hunter-two"}
            for name in ("apiKey", "API-KEY", "authToken", "db_pwd", "passphrase", "secretValue", "sessionKey")
        ),
        *({"passwords": ["hunter-two"]}, {"tokens": {"me": "hunter-two"}}, {"extra_headers": {"X-Who": "hunter-two"}}),
        *({"dsn": "redis://:hunter-two@a"}, {"run": "a --passwd='hunter-two'"}, {"key_env": "hunter-two"}),
        *(
            {"whatever": "hunter2abcdefghijklmnop"},
            {"note": "log in with hunter2abcdefghijklmnop now"},
            {"copy": "a from-env-hunter"},
        ),
        *(
            {"args": [text]}
            for text in ('{"apiKey":"hunter-two"}', "Uid=me;Password=hunter;", "pg://u:a/hunter@db", "-phunter-two")
        ),
        *({"args": words} for words in (["--password", "-hunter"], ["--user", "me:hunter"])),
        *({"run": line} for line in ("curl -u me:hunter a", "sshpass -p hunter ssh a", "a --token hunter")),
    ],
)
def test_no_spelling_lets_a_secret_through(setting):
    secrets = Secrets({"ANY": "from-env-hunter"})
    assert "hunter" not in str(secrets.replaced({"section": setting}, ())).lower()
    assert "hunter" in str(secrets.all())


def test_plain_settings_stay_plain():
    plain = {
        "max_tokens": 65536,
        "model": "Qwen3Coder30BA3BInstruct",
        "voice": "en-US-AriaNeural",
        "record_key": "ctrl+b",
    }
    plain |= {"headers": {"Accept": "application/json"}, "args": ["--auth", "--verbose"], "cwd": "/srv/a"}
    assert Secrets({}).replaced(plain, ("a",)) == plain


def test_jobs_presets_and_the_env_of_a_home(tmp_path):
    home, daily = tmp_path / ".hermes", {"schedule": {"kind": "interval", "minutes": 1440}, "deliver": "telegram"}
    servers = {
        "browser": {"command": "npx", "args": ["-y", "@playwright/mcp@latest", "--browser", "firefox", "--caps=pdf"]}
    }
    files.write(
        home / "config.yaml",
        yaml.safe_dump({"model": {"provider": "openrouter", "default": "a/b"}, "mcp_servers": servers}),
    )
    variables = {"OPENROUTER_API_KEY": "SECRET9-a", "TELEGRAM_BOT_TOKEN": "1:SECRET9-b", "TELEGRAM_ALLOWED_USERS": "11"}
    variables |= {"WIKI_LOGIN": 'SECRET9 {{ c }}"', "LAB_ID": "SECRET9abcdefghijklmnop", "LAB_HOST": "nas"}
    variables |= {"DOOR_PIN": "991313", "SEARXNG_URL": "http://192.0.2.30:8080"}
    files.write(
        home / ".env", envfile.render(variables | {"HASS_TOKEN": "SECRET9-d", "GATEWAY_ALLOW_ALL_USERS": "true"})
    )
    files.write(home / "scripts/disk.py", "print('{{ full }}')\n")
    jobs = [
        daily
        | {
            "name": "Daily news!",
            "prompt": "Two\nlines ",
            "deliver": "origin",
            "origin": {"platform": "telegram", "chat_id": -5},
        },
        daily | {"name": "disk", "script": "disk.py", "no_agent": True, "enabled": False},
        daily | {"name": "once", "prompt": "a", "schedule": {"kind": "once"}},
        daily | {"name": "watch", "prompt": "a", "monitor_url": "https://a.example"},
        daily | {"name": "elsewhere", "prompt": "a", "deliver": "slack"},
        daily | {"name": "Use SECRET9-a", "prompt": "Use SECRET9-a"},
    ]
    files.write_json(home / "cron/jobs.json", {"jobs": jobs})
    report, host, vault = started_from(tmp_path, tmp_path / "lab", "--with-secrets")

    script = "#!/usr/bin/env python3\nprint('{{ full }}')\n"
    assert host["hermes_cron"] == {
        "Daily-news": {"schedule": "every 1440m", "prompt": "Two\nlines ", "deliver": "telegram:-5"},
        "disk": {"schedule": "every 1440m", "script": script, "deliver": "telegram", "paused": True},
        "elsewhere": {"schedule": "every 1440m", "prompt": "a", "deliver": "local"},
    }
    assert (host["hermes_mcp_servers"], host["hermes_env"]) == (
        {"playwright": {"args": ["--caps=pdf"]}},
        {"SEARXNG_URL": "http://192.0.2.30:8080"},
    )
    assert 'vault_lab_host: "nas"' in vault
    assert (vault.count("SECRET9"), "from .env: HASS_TOKEN, GATEWAY_ALLOW_ALL_USERS" in report) == (4, True)
    for why in (
        "once, as it runs only once",
        "its own monitor_url",
        "does not deliver to slack",
        "[hidden], as it may hold a secret",
    ):
        assert why in report


@pytest.mark.parametrize("source", ["nowhere", "http://old", "ssh://me:secret@old", "ssh://old:port"])
def test_what_is_no_home_is_bad_input(tmp_path, source):
    result = tools.attempt("hermes-host", "init", "lab", "--from", source, cwd=tmp_path)
    assert (result.returncode, "secret" in result.output, list(tmp_path.iterdir())) == (2, False, []), result.output


def test_a_running_gateway_is_seen_by_its_lock_its_process_or_its_beat(tmp_path):
    def is_refused():
        with suppress(Failure):
            return OldHome.at(str(tmp_path)).require_a_stopped_gateway()
        return True

    files.write(tmp_path / "config.yaml", "{}")
    with files.locked(tmp_path / "gateway.lock"):
        assert is_refused()
    with subprocess.Popen(["sh", "-c", "read line", "hermes", "gateway"], stdin=subprocess.PIPE) as gateway:
        files.write(tmp_path / "gateway.pid", json.dumps({"pid": gateway.pid}))
        assert is_refused()
    files.write_json(tmp_path / "gateway_state.json", {"gateway_state": "running"})
    files.write(beat := tmp_path / "state/gateway.heartbeat", "{}")
    assert is_refused()
    os.utime(beat, (1, 1))
    assert not is_refused()
    (tmp_path / "skills").symlink_to("unmounted")
    with pytest.raises(Failure, match="lead nowhere: skills"):
        OldHome.at(str(tmp_path)).require_no_broken_link(["*.db", "skills"])


@pytest.mark.parametrize("server", ["{command: [npx, a]}", "{command: npx, args: 1.5}"])
def test_a_config_whose_only_server_is_dropped(tmp_path, server):
    files.write(tmp_path / "config.yaml", f"mcp_servers: {{x: {server}}}")
    assert "mcp_servers" not in str(Import(tmp_path / "config.yaml").settings)


def test_platforms_the_api_the_time_zone_and_a_jobs_own_means_are_taken_over(tmp_path):
    config = {
        "model": {"provider": "openrouter", "default": "a/b"},
        "timezone": "Europe/Oslo",
        "signal": {"account": 15555550100},
        "tts": {"provider": "edge"},
        "platforms": {"mattermost": {"enabled": True, "token": "literal-1", "extra": {"url": "https://chat.example/"}}},
        "platform_toolsets": {"api_server": ["web", "no_mcp"]},
        "mcp_servers": {"own": {"command": "own"}},
    }
    variables = {
        "SLACK_BOT_TOKEN": "literal-2",
        "SLACK_ALLOWED_USERS": "U00000001,*",
        "SLACK_HOME_CHANNEL": "C00000002",
        "MATRIX_PASSWORD": "literal-3",
        "MATRIX_HOMESERVER": "https://m.example",
        "MATRIX_ENCRYPTION": "true",
        "SIGNAL_HTTP_URL": "http://127.0.0.1:8080",
        "SIGNAL_GROUP_ALLOWED_USERS": "YWJj",
        "SIGNAL_ALLOWED_USERS": "+15555550101",
        "WHATSAPP_ENABLED": "false",
        "WEIXIN_TOKEN": "literal-4",
        "API_SERVER_KEY": "literal-5-0123456789",
        "API_SERVER_HOST": "192.0.2.3",
        "API_SERVER_PORT": "80",
        "HERMES_DASHBOARD_BASIC_AUTH_PASSWORD": "literal-6",
    }
    job = {"name": "news", "prompt": "Report.", "schedule": {"kind": "cron", "expr": "0 7 * * *"}, "deliver": "slack"}
    job |= {"provider": "openrouter", "model": "a/small", "enabled_toolsets": ["web"]}
    files.write(tmp_path / "config.yaml", yaml.safe_dump(config))
    files.write(tmp_path / ".env", envfile.render(variables))
    files.write_json(tmp_path / "cron/jobs.json", {"jobs": [job]})
    found = Import(tmp_path / "config.yaml", with_secrets=True)
    settings, report = found.settings, "\n".join(found.report())
    assert settings["hermes_chat"] == {
        "slack": {"owners": ["U00000001"], "home_channel": "C00000002"},
        "matrix": {"homeserver": "https://m.example", "owners": ["@me:change.example"]},
        "mattermost": {"url": "https://chat.example/", "owners": ["0" * 26]},
        "signal": {"url": "http://127.0.0.1:8080", "account": "+15555550100", "owners": ["+15555550101"]},
        "weixin": {"owners": ["nobody@nowhere.invalid"]},
    }
    assert (settings["hermes_api"], settings["hermes_toolsets"]) == (
        {"listen": "127.0.0.1:8642"},
        {"api_server": ["web"]},
    )
    assert (settings["hermes_timezone"], settings["hermes_tools"]) == ("Europe/Oslo", {"security_updates": True})
    assert settings["hermes_cron"]["news"]["toolsets"] == ["web", "own"]
    assert settings["hermes_cron"]["news"]["model"] == {"provider": "openrouter", "model": "a/small"}
    assert "literal-" not in json.dumps(settings) + report
    assert [found.secrets.values[name] for name in ("SLACK_BOT_TOKEN", "MATTERMOST_TOKEN", "SLACK_APP_TOKEN")] == [
        *("literal-2", "literal-1", None)
    ]
    assert settings["hermes_env"]["SIGNAL_GROUP_ALLOWED_USERS"] == "YWJj"
    assert ("port is now 8642" in report, "on loopback, not at 192.0.2.3" in report) == (True, True)
    assert "tts.provider: edge in hermes_config, if you use it" in report
    for words in ("Matrix's encryption", "matrix.owners", "own loopback", "not owners (*)", "hermes_dashboard and"):
        assert words in report
