"""init --from."""

import pytest
import yaml

from hermes_host.commands.starter.moving_in import Import
from hermesctl.base import files
from hermesctl.base.errors import BadInput
from hermesctl.contract import chain
from support import tools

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
    assert (home["agent"]["system_prompt"], home["agent"]["disabled_toolsets"]) == ("Say {{ hi }}", ["web"])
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


def test_configs_as_people_keep_them(shared, tmp_path):
    for path in sorted((shared / "configs").glob("*.yaml")):
        before, after = chain.of(yaml.safe_load(path.read_text())), chain.of(moved_in(path, tmp_path / path.stem)[1])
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
    config |= {"delegation": {"provider": "deepseek"}, "web": {"backend": "exa"}}
    files.write(tmp_path / "old/config.yaml", yaml.safe_dump(config))
    files.write(tmp_path / "old/.env", "HERMES_DISABLED_TOOLSETS=terminal\n")
    files.write_json(tmp_path / "old/pairing/telegram-approved.json", {"777": {}})
    report = " ".join(
        tools.run("hermes-host", "init", tmp_path / "lab", "--from", tmp_path / "old/config.yaml").split()
    )
    for text in ("were paired (777)", "DEEPSEEK_API_KEY", "chooses exa", "HERMES_DISABLED_TOOLSETS is not read"):
        assert text.lower() in report.lower()
    assert "disabled_toolsets: is not read" in report
