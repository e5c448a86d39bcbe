import re

import pytest

from hermes_host.declaration import pins
from hermesctl.base import tree
from support import declare
from support.declare import OPENROUTER, desired, problems, with_secrets

LAB = {"provider": "lab", "model": "m", "base_url": "http://192.0.2.1/v1"}
JOB = {"schedule": "every 1h", "script": "true"}
PROMPT = {"schedule": "0 7,17 * * 1-5", "prompt": "p", "caps": {"web_search": 5}}
PLUGIN = {"repo": "host:a", "commit": "a" * 40}
UNSAFE = "browser_run_code_unsafe"
REFUSED = [
    ({"env": {"SLACK_ALLOW_ALL_USERS": "true"}}, "hermes_env.SLACK_ALLOW_ALL_USERS: would let in"),
    ({"env": {"MATRIX_ALLOWED_USERS": "@a:b, *"}}, "hermes_env.MATRIX_ALLOWED_USERS: would let in"),
    ({"config": {"disabled_toolsets": ["web"]}}, "is not read. Write agent.disabled_toolsets"),
    ({"config": {"agent": {"disabled_toolsets": ["termnal"]}}}, "termnal is no toolset. Write terminal"),
    ({"config": {"memory": {"write_approval": "false"}}}, "write_approval: must be true or false"),
    ({"config": {"timezone": "Europe/Berln"}}, "is no time zone"),
    ({"config": {"tts": {"provider": "piper"}}}, "tts.provider: chooses piper, whose Python package"),
    ({"mcp_servers": {"a": {"command": "a", "tools": {"exclude": ["b*"]}}}}, "tools.exclude: has a pattern"),
    ({"mcp_servers": {"a": {"command": "a", "tools": {"include": []}}}}, "tools.include: is empty"),
    ({"cron": {"a": PROMPT | {"skills": ["gone"]}}}, "there is no brain to hold it"),
    ({"cron": {"a": PROMPT | {"schedule": "0 * * * *"}}, "budget": {"web_search": 155}}, "can make 3720 calls"),
    ({"posture": "guests", "env": {"TERMINAL_CWD": "/home/hermes"}}, "TERMINAL_CWD: is pinned by the guests"),
    ({"posture": "guests", "secrets": with_secrets("API_SERVER_KEY")}, "as it turns on api_server"),
    ({"posture": "guests", "config": {"slack": {"enabled": True}}}, "as it turns on slack"),
    ({"posture": "guests", "config": {"gateway": {"media_delivery_allow_dirs": ["/"]}}}, "is pinned by the guests"),
    ({"posture": "guests", "config": {"skills": {"external_dirs": ["~/.hermes/.."]}}}, "holds more than skills"),
    ({"config": {"platforms": {"telegram": {"group_allowed_chats": [-5]}}}}, "disagrees with hermes_chat"),
    ({"config": {"slack": {"allow_from": ["*"]}}}, "slack.allow_from: would let everyone in"),
    ({"secrets": with_secrets("SLACK_ALLOW_ALL_USERS")}, "SLACK_ALLOW_ALL_USERS: can let in"),
    ({"postur": "personal"}, "hermes_postur: is not a setting. Did you mean hermes_posture?"),
    ({"posture": "autonomus"}, "hermes_posture: must be one of: personal, autonomous"),
    ({"version": 0.2}, "hermes_version: reads as a number"),
    ({"version": "0.18.0"}, "hermes_version: is older than 0.19.0"),
    ({"version": "0.20"}, "must have three parts"),
    ({"version": "0.22.1"}, "is not a known release"),
    ({"models": []}, "hermes_models: must not be empty"),
    ({"models": [{"provider": "openrouter"}]}, "hermes_models[0].model: is required"),
    ({"models": [OPENROUTER | {"model": 3.5}]}, "hermes_models[0].model: must be text"),
    ({"models": [OPENROUTER | {"provider": "openruoter"}]}, "Did you mean openrouter?"),
    ({"models": [OPENROUTER, OPENROUTER]}, "hermes_models[1]: repeats"),
    ({"models": [OPENROUTER | {"base_url": "http://192.0.2.1"}]}, "base_url: Hermes ignores it for openrouter"),
    ({"models": [{"provider": "opencode-go", "model": "m"}]}, "needs the secret OPENCODE_GO_API_KEY"),
    ({"models": [{"provider": "custom", "model": "m"}]}, "needs its base_url"),
    ({"models": [LAB | {"key_env": "LAB_KEY"}]}, "key_env: needs the secret LAB_KEY"),
    ({"models": [LAB | {"key_env": "sk-or-v1"}]}, "must be the name of a variable"),
    ({"models": [LAB | {"base_url": "192.0.2.1/v1"}]}, "must be a URL"),
    ({"models": [LAB | {"base_url": "http://me:pw@192.0.2.1/v1"}]}, "looks like a secret"),
    ({"models": [LAB, LAB | {"model": "n", "base_url": "http://192.0.2.2"}]}, "a different endpoint"),
    ({"broken_models": [OPENROUTER | {"reason": "no plan"}]}, "is in hermes_broken_models (no plan)"),
    ({"chat": {"discord": {"owners": [1]}}}, "hermes_chat.discord: needs the secret DISCORD_BOT_TOKEN"),
    ({"chat": {"telegram": None}}, "hermes_chat.telegram.owners: is required"),
    ({"chat": {"telegram": {"owners": []}}}, "owners: must not be empty"),
    ({"chat": {"telegram": {"owners": ["*"]}}}, "owners[0]: must be one numeric user id"),
    ({"chat": {"telegram": {"owners": [1], "guests": [2]}}}, "guests: the personal posture is for owners only"),
    ({"chat": {"telegram": {"owner": [1]}}}, "Did you mean owners?"),
    ({"chat": {"telegramm": {}}}, "Did you mean telegram?"),
    ({"mcp_servers": {"playwrite": {}}}, "Did you mean playwright?"),
    ({"mcp_servers": {"a": {"command": "a", "url": "http://192.0.2.1"}}}, "Keep one kind"),
    ({"mcp_servers": {"a": {"command": "npx -y a"}}}, "hermes_mcp_servers.a.command: must be one word"),
    ({"mcp_servers": {"a": {"command": "a", "env": {"K": "${NOPE}"}}}}, "refers to ${NOPE}"),
    ({"mcp_servers": {"a": {"command": "a", "env": {"A_TOKEN": "abcdefgh1"}}}}, "looks like a secret"),
    ({"tools": {"tofu": {"version": "1.0.0"}}}, "hermes_tools.tofu.sha256: is required"),
    ({"tools": {"tofu": {"version": "1.0.0", "sha": {}}}}, "hermes_tools.tofu.sha: is not a setting"),
    ({"cron": {"a": JOB | {"schedule": "30m"}}}, "would run only once. Write `every 30m`"),
    ({"cron": {"a": JOB | {"schedule": "daily"}}}, "must be like `every 30m`"),
    ({"cron": {"a": JOB | {"schedule": "0 24 * * *"}}}, "its hour must be"),
    ({"cron": {"a": JOB | {"schedule": "0 0 31 2 *"}}}, "a day that never comes"),
    ({"cron": {"a": JOB | {"deliver": "silent"}}}, "hermes_cron.a.deliver: silent would reach nobody"),
    ({"cron": {"a": JOB | {"deliver": "discord"}}}, "would reach nobody"),
    ({"cron": {"a": {"schedule": "every 1h"}}}, "needs a script, a prompt, or both"),
    ({"cron": {"a": JOB | {"deliver": False}}}, "or local to deliver nowhere"),
    ({"cron": {"a": JOB | {"prompt": "p", "context_from": "b"}}}, "b is no job of hermes_cron"),
    ({"cron": {"a": JOB | {"prompt": "p", "workdir": "wiki"}}}, "must be a full path"),
    ({"cron": {"a": JOB | {"workdir": "~/wiki"}}}, "Begin the script with `cd`"),
    ({"cron": {"a": JOB | {"toolsets": "web"}}}, "a script calls no model"),
    ({"cron": {"a": JOB | {"skills": "s"}}, "config": {"skills": {"disabled": ["s"]}}}, "s is turned off"),
    ({"cron": {"a": JOB | {"script": "#!venv/bin/python\n"}}}, "names no interpreter"),
    ({"cron": {"brain-sync": JOB}}, "the name of a built-in job"),
    ({"brain": "host:a.git", "chat": {}}, "hermes_brain: its failures would reach nobody"),
    ({"brain": "ext::sh"}, "must be a git URL"),
    ({"brain": "--upload-pack=x"}, "must be a git URL"),
    ({"repos": {"a": {"repo": "host:a", "path": "~/hermes-config/a"}}}, "overlaps another clone"),
    ({"repos": {"a": {"repo": "host:a", "path": "~/../a"}}}, "must be a path in the agent's home"),
    ({"opencode": {}}, "hermes_opencode: needs the secret OPENCODE_GO_API_KEY"),
    ({"ssh": {"hosts": {"a": {"host": "a\nProxyCommand x", "host_key": "ssh-ed25519 AAAA"}}}}, "must be a host name"),
    ({"ssh": {"hosts": {"a": {"host": "a"}}}}, "host_key: is required"),
    ({"ssh": {"inbound": ["password"]}}, "must be a public key"),
    ({"ssh": {"inbound": []}}, "a list of public keys, or off"),
    ({"ssh": {"forgejo": {"url": "https://forge.example"}}}, "needs the secret FORGEJO_TOKEN"),
    ({"posture": "guests", "chat": {}}, "guests needs a platform with an owner"),
    ({"posture": "guests", "chat": {"telegram": {"guests": [2]}}}, "owners: is required"),
    ({"posture": "guests", "chat": {"telegram": {"owners": [1], "guests": ["*"]}}}, "guests[0]: must be one numeric"),
    ({"posture": "guests", "toolsets": {"chat": ["terminal"]}}, "terminal is not for guests"),
    ({"posture": "guests", "config": {"platform_toolsets": {"discord": ["file"]}}}, "Narrow it with hermes_toolsets"),
    ({"posture": "guests", "config": {"skills": {"write_approval": False}}}, "write_approval: is pinned by the guests"),
    ({"posture": "guests", "config": {"platforms": {"slack": {"enabled": True}}}}, "enabled: is pinned by the guests"),
    ({"posture": "guests", "config": {"telegram": {"user_allowed_commands": ["yolo"]}}}, "comes from hermes_chat"),
    ({"config": {"gateway": {"platforms": {"discord": {"enabled": True}}}}}, "would shadow platforms.discord"),
    ({"config": {"platform_toolsets": {"cli": '["web"]'}}}, "must be a list, or Hermes gives every tool"),
    ({"toolsets": {"cron": ["termnal"]}}, "Did you mean terminal?"),
    ({"egress": {"private": "open", "allow": ["192.0.2.1"]}}, "does nothing while private is open"),
    ({"egress": {"allow": ["192.0.2.1 accept"]}}, "must be a host, address or network"),
    ({"plugins": {"a": PLUGIN | {"commit": "main"}}}, "must be a full commit id"),
    ({"plugins": {"a": PLUGIN | {"folder": "../a"}}}, "must be a folder inside"),
    ({"plugins": {"hermes_host": PLUGIN}}, "the name of a built-in plugin"),
    ({"posture": "guests", "plugins": {"a": PLUGIN | {"platforms": "discord"}}}, "would add to the tools of guests"),
    ({"swamp": {}}, "needs the secret SWAMP_API_KEY"),
    ({"swamp": {}, "opencode": {}}, "cannot go with"),
    ({"swamp": {"extensions": {"@a/b": "latest"}}}, "must be an exact version"),
    ({"swamp": {}, "toolsets": {"cron": ["delegation"]}}, "delegation is off under hermes_swamp"),
    ({"sandbox": "docker", "config": {"terminal": {"backend": "local"}}}, "comes from hermes_sandbox"),
    ({"cron": {"a": PROMPT}, "budget": {"web_extract": 1}}, "has no cap on web_extract"),
    ({"cron": {"a": PROMPT}, "budget": {"web_search": 229}}, "the jobs can make 230 calls"),
    ({"audit": {"forbidden_secrets": "cms_*"}, "secrets": with_secrets("CMS_KEY")}, "is in hermes_audit.forbidden"),
    ({"cron": {"a": PROMPT | {"caps": {"web_serch": 1}}}}, "nothing would be capped. Did you mean web_search?"),
    (
        {"cron": {"a": PROMPT | {"skills": "factcheck"}}, "skills": {"fact-check": {"description": "d", "text": "t"}}},
        "Did you mean fact-check?",
    ),
    ({"egress": {"allow": ["192.0.2.300:80"]}}, "192.0.2.300 is not an address"),
    ({"tools": {"packages": ["--allow-unauthenticated"]}}, "must be the name of a Debian package"),
    ({"config": {"approvals": {"mode": "off"}}}, "hermes_config.approvals.mode: is pinned by the personal posture"),
    ({"config": {"approvals": {"mode": False}}}, "is pinned by the personal posture"),
    ({"config": {"approvals": "off"}}, "hermes_config.approvals: is pinned"),
    ({"posture": "autonomous", "config": {"approvals": {"mode": "manual"}}}, "pinned by the autonomous posture"),
    ({"config": {"model": {"default": "m"}}}, "comes from hermes_models"),
    ({"config": {"mcp_servers": {"a": {"command": "a"}}}}, "comes from hermes_mcp_servers"),
    ({"config": {"telegram": {"allow_from": ["*"]}}}, "would let in people"),
    ({"config": {"approvals.mode": "off"}}, "Nest it"),
    ({"env": {"GATEWAY_ALLOW_ALL_USERS": "true"}}, "would let in people"),
    ({"env": {"HERMES_HOME": "/x"}}, "is set by hermes-host"),
    ({"env": {"OPENROUTER_API_KEY": "x"}}, "is in hermes_secrets too"),
    ({"env": {"NOTE": "two\nlines"}}, "holds a line break"),
    ({"secrets": with_secrets("TELEGRAM_ALLOWED_USERS")}, "comes from hermes_chat.telegram"),
    ({"secrets": with_secrets("MY KEY")}, "must be the name of a variable"),
]


@pytest.mark.parametrize(("changes", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_refused(changes, message):
    assert message in declare.said(problem for problem in problems(**changes) if not problem.is_warning)


def test_problems_in_different_settings_are_reported_together():
    found = problems(posture="wild", mcp_servers={"nope": {}}, secrets={})
    assert {"hermes_posture", "hermes_mcp_servers", "hermes_models", "hermes_chat"} == {each.key[0] for each in found}


@pytest.mark.parametrize(
    ("changes", "approvals"),
    [
        ({}, {"mode": "smart", "cron_mode": "deny"}),
        ({"config": {"approvals": {"mode": "manual"}}}, {"mode": "manual", "cron_mode": "deny"}),
        ({"posture": "autonomous"}, {"mode": "off", "cron_mode": "approve"}),
        ({"posture": "autonomous", "config": {"approvals": {"mode": False}}}, {"mode": "off", "cron_mode": "approve"}),
    ],
)
def test_postures(changes, approvals):
    config = desired(**changes).config
    assert config.managed["approvals"] == config.home["approvals"] == approvals


def test_all_policy_is_copied_and_no_value_of_a_secret_is_seen():
    state = desired()
    config = state.config
    assert all(tree.get(config.home, path) == value for path, value in tree.leaves(config.managed))
    assert "secret-1" not in repr(state)


def test_owners_are_the_allow_list_and_both_admin_lists_however_ids_are_written():
    config = desired(chat={"telegram": {"owners": [111, "222"]}}).config
    assert (config.env["TELEGRAM_ALLOWED_USERS"], config.env["TELEGRAM_HOME_CHANNEL"]) == ("111,222", "111")
    assert config.managed["platforms"]["telegram"]["extra"] == {
        "allow_admin_from": ["111", "222"],
        "group_allow_admin_from": ["111", "222"],
    }


def test_a_token_without_its_platform_warns_and_stays_off():
    [warning] = problems(chat={})
    assert warning.is_warning
    assert desired(chat={}).config.managed["platforms"]["telegram"] == {"enabled": False}


def test_a_named_endpoint_is_defined_once_here_or_in_hermes_config():
    config = desired(models=[{"provider": "lab", "model": "n"}, LAB]).config
    assert config.home["providers"] == {"lab": {"base_url": LAB["base_url"]}}
    listed = {"custom_providers": [{"name": "lab", "base_url": LAB["base_url"]}]}
    assert problems(models=[{"provider": "custom:lab", "model": "m"}], config=listed) == []


def test_a_blank_setting_takes_its_default():
    state = desired(mcp_servers={"playwright": None}, config=None, tools=None)
    assert list(state.mcp.npm) == ["playwright"]
    assert state.toolchain == desired().toolchain


def test_archives_are_pinned_for_both_architectures_and_follow_the_mirror():
    archives = desired(tools={"mirror": "https://mirror.example/files/"}).toolchain.archives
    assert archives["fj"].sources["arm64"].url == "https://mirror.example/files/forgejo-cli-aarch64-linux.tar.gz"
    assert archives["tofu"].sources["amd64"].sha256 == pins.ARCHIVES["tofu"].sha256["amd64"]
    assert all(set(archive.sources) == {"amd64", "arm64"} for archive in archives.values())


def test_guests_can_be_narrowed_to_nothing_and_lab_credentials_are_warned_of():
    assert problems(posture="guests") == []
    lists = desired(posture="guests", toolsets={"telegram": []}).config.managed["platform_toolsets"]
    assert lists == {"discord": ["web", "vision", "clarify", "todo", "skills", "no_mcp"], "telegram": ["no_mcp"]}
    [warning] = problems(posture="guests", secrets=with_secrets("PROXMOX_TOKEN"))
    assert "(PROXMOX_TOKEN). Keep those in a second container" in warning.message


def test_egress_stays_open_to_the_services_that_are_declared():
    named = {"models": [LAB], "brain": "git@192.0.2.2:a.git", "cron": {"a": JOB | {"script": "http://192.0.2.9"}}}
    opened = desired(egress={"allow": ["192.0.2.3:53", "2001:db8::/64"]}, **named).gateway.egress
    assert [(each.host, each.port) for each in opened] == [
        *(("192.0.2.1", 80), ("192.0.2.2", 22), ("192.0.2.3", 53), ("2001:db8::/64", None))
    ]
    assert desired().gateway.egress is None


def test_opencode_go_on_the_oldest_release_gets_its_header_or_a_warning():
    go = {
        "models": [{"provider": "opencode-go", "model": "qwen3.8-max"}],
        "secrets": with_secrets("OPENCODE_GO_API_KEY"),
    }
    assert "x-opencode-session" in desired(**go).config.home["model"]["default_headers"]
    assert "0.19.0 cannot send" in problems(**go)[0].message
    assert (problems(version="0.21.5", **go), desired(version="v0.21.5").hermes.commit[:7]) == ([], "f97608f")


@pytest.mark.parametrize(
    ("changes", "chosen", "tools"),
    [
        ({}, {}, {"exclude": [UNSAFE]}),
        ({}, {"exclude": ["browser_close"]}, {"exclude": ["browser_close", UNSAFE]}),
        ({}, {"include": [UNSAFE]}, {"include": [UNSAFE]}),
        ({"posture": "autonomous"}, {}, None),
        ({"posture": "autonomous", "sandbox": "docker"}, {}, {"exclude": [UNSAFE]}),
        ({"posture": "autonomous", "code_on_host": False}, {}, {"exclude": [UNSAFE]}),
    ],
)
def test_playwright_runs_any_code_only_where_the_agent_may(changes, chosen, tools):
    servers = desired(mcp_servers={"playwright": {"tools": chosen}}, **changes).config.home["mcp_servers"]
    assert servers["playwright"].get("tools") == tools


def test_a_limit_that_would_not_hold_is_refused_and_an_opening_that_stays_shut_is_warned_of():
    servers = {"playwright": {"tools": {"include": ["browser_*"]}}}
    [code] = problems(mcp_servers=servers, code_on_host=False, version="0.21.5")
    [everyone] = problems(config={"gateway": {"allow_all_users": True}}, version="0.21.5")
    assert ("runs any code" in code.message, "has no effect" in everyone.message) == (True, True)
    assert (code.is_warning, everyone.is_warning) == (False, True)


@pytest.mark.parametrize(
    ("changes", "warning"),
    [
        ({"config": {"agent": {"max_turn": 5}}}, "agent.max_turn: is not read .* is agent.max_turns"),
        ({"config": {"display": {"memory_char_limit": 5}}}, "is not read .* is memory.memory_char_limit"),
        ({"config": {"memory": {"enabled": False}}}, "is not read .* is memory.memory_enabled"),
        ({"config": {"compression": {"enabled": "false"}}}, "compression.enabled: must be true or false"),
        ({"env": {"HERMES_DISABLED_TOOLSETS": "web"}}, "is not read .* is agent.disabled_toolsets"),
        ({"config": {"delegation": {"provider": "deepseek"}}}, "without the secret DEEPSEEK_API_KEY"),
        ({"config": {"delegation": {"provider": "opnrouter"}}}, "Did you mean openrouter"),
        ({"config": {"security": {"approvals": {"mode": "manual"}}}}, "is not read .* is approvals"),
        (
            {"config": {"tts": {"provider": "piper"}}, "version": "0.19.0", "commit": "a" * 40},
            "tts.provider: chooses piper, whose Python package",
        ),
        ({"cron": {"a": JOB | {"script": "echo $GITHUB_TOKEN"}}, "secrets": with_secrets("GITHUB_TOKEN")}, "withholds"),
        ({"cron": {"a": PROMPT | {"skills": ["arxiv"]}}, "version": "0.21.5"}, "unless it comes with Hermes"),
        ({"posture": "guests", "env": {"HTTPS_PROXY": "http://192.0.2.1"}}, "HTTPS_PROXY: may widen"),
        ({"posture": "guests", "config": {"hooks_auto_accept": True}}, "hooks_auto_accept: may widen"),
    ],
)
def test_what_the_audit_would_warn_of_is_a_warning_here_too(changes, warning):
    [problem] = problems(**changes)
    assert problem.is_warning
    assert re.search(warning, declare.said([problem]))


@pytest.mark.parametrize("version", ["0.19.0", "0.21.5", "0.23.5"])
@pytest.mark.parametrize("posture", ["personal", "guests"])
def test_our_own_settings_raise_no_doubt_on_any_release(version, posture):
    untested = [] if version in pins.TESTED else [("hermes_version",)]
    assert [each.key for each in problems(version=version, posture=posture)] == untested


def test_another_platform_with_an_allow_list_keeps_working_and_stays_closed():
    slack = {"secrets": with_secrets("SLACK_BOT_TOKEN"), "env": {"SLACK_ALLOWED_USERS": "U1"}}
    assert desired(**slack).config.env["SLACK_ALLOW_ALL_USERS"] == "false"
    admins = {"allow_admin_from": ["U1"], "group_allow_admin_from": ["U1"]}
    fenced = {"slack": admins, "platform_toolsets": {"slack": ["web", "no_mcp"]}}
    assert "slack" not in desired(**slack, posture="guests", config=fenced).config.managed["platforms"]


def test_context7_gets_its_key_if_there_is_one():
    def entry(*secrets):
        return desired(mcp_servers={"context7": {}}, secrets=with_secrets(*secrets)).config.home["mcp_servers"]

    assert entry("CONTEXT7_API_KEY")["context7"]["env"] == {"CONTEXT7_API_KEY": "${CONTEXT7_API_KEY}"}
    assert "env" not in entry()["context7"]


def test_swamps_extensions_are_named_in_lower_case():
    swamp = desired(swamp={"extensions": {"@Me/Browser": "1"}}, secrets=with_secrets("SWAMP_API_KEY")).config.swamp
    assert swamp.extensions == {"@me/browser": "1"}


def test_a_blank_list_in_hermes_config_has_no_entry():
    blank = {"agent": {"disabled_toolsets": None}, "skills": {"external_dirs": None}}
    config, usual = (
        desired(config=given, opencode={}, secrets=with_secrets("OPENCODE_GO_API_KEY")).config for given in (blank, {})
    )
    assert (config.managed, config.home["skills"]) == (usual.managed, usual.home["skills"])
