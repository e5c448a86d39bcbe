"""What `init --from` writes and says of homes that cannot be carried over one to one."""

import json
import re

import pytest
import yaml

from hermes_host.commands import init
from hermes_host.commands.init import chat, comparison, home
from hermes_host.commands.init import tools as toolsets
from hermes_host.commands.init.import_home import Import
from hermes_host.compile import desired_state
from hermes_host.declaration import pins
from hermes_host.declaration.local_files import LocalFiles
from hermes_host.declaration.parse import parse
from hermes_host.declaration.pins import releases
from hermes_host.declaration.problems import errors
from hermesctl.base import files, tree
from hermesctl.contract.lint import unread
from support import tools

BOT = "TELEGRAM_BOT_TOKEN=1:a-bot-for-tests\nTELEGRAM_ALLOWED_USERS=11\n"
WIKI = {"url": "http://127.0.0.1:9/mcp"}
DAILY = {"schedule": {"kind": "cron", "expr": "0 7 * * *"}, "deliver": "telegram"}


@pytest.fixture
def imported(tmp_path):
    def run(config=None, env="", jobs=(), **options):
        model = {"model": {"provider": "openrouter", "default": "a/b"}}
        files.write(tmp_path / "config.yaml", yaml.safe_dump(model | (config or {})))
        files.write(tmp_path / ".env", BOT + env)
        files.write(tmp_path / "cron/jobs.json", jobs if isinstance(jobs, str) else json.dumps({"jobs": list(jobs)}))
        return Import(tmp_path / "config.yaml", **options)

    return run


def lines(found, title):
    return "\n".join(line for line in found.report() if line.startswith(title))


def test_a_narrow_list_keeps_its_toolsets_and_its_servers(imported):
    servers = {"wiki": WIKI, "off": WIKI | {"enabled": "false"}, "zero": WIKI | {"enabled": 0}, "no name": WIKI}
    servers |= {"pages": {"command": "npx", "args": ["@playwright/mcp"], "sampling": {"enabled": False}}}
    lists = {"telegram": ["web"], "cron": ["todo", "no name"], "cli": ["safe", "pages"]}
    found = imported({"mcp_servers": servers, "platform_toolsets": lists, "agent": {"disabled_toolsets": ["pages"]}})
    assert found.settings["hermes_mcp_servers"] == {"playwright": {"sampling": {"enabled": False}}, "wiki": WIKI}
    assert found.settings["hermes_toolsets"] == {"telegram": ["web", "playwright", "wiki"], "cron": ["todo"]}
    assert found.settings["hermes_config"]["platform_toolsets"] == {"cli": ["safe", "playwright"]}
    assert found.settings["hermes_config"]["agent"]["disabled_toolsets"] == ["playwright", "connections"]
    assert found.to_decide == []


def test_a_refused_server_takes_its_secrets_along_and_hides_no_other_fault(imported):
    servers = {
        "slow": WIKI | {"timeout": -1},
        "listed": {"command": ["a"], "env": {"TOKEN": "a-word"}},
        "bare": {"command": "a", "tools": {"include": []}},
        "wiki": WIKI,
    }
    found = imported({"mcp_servers": servers, "plugins": {"disabled": ["weather"]}})
    assert found.settings["hermes_mcp_servers"] == {"bare": servers["bare"], "slow": WIKI, "wiki": WIKI}
    assert "a-word" not in found.secrets.values.values()
    assert "bare has no tools" in lines(found, "Changed")
    assert "plugins.disabled" not in lines(found, "Fill in")


def test_values_for_a_container_or_in_an_address_are_vaulted_or_listed(imported):
    env = """TERMINAL_DOCKER_ENV={"A":"word1"}\nTERMINAL_DOCKER_EXTRA_ARGS=["-e","B=word2"]\n"""
    env += "TERMINAL_SSH_HOST=me:word3@nas\nOPENAI_BASE_URL=https://proxy.example/v1/mine/openai\n"
    terminal = {"docker_env": {"WIFI": "word4"}, "docker_extra_args": ["-e", "C=mine"], "docker_forward_env": ["D"]}
    found = imported({"terminal": terminal}, env, with_secrets=True)
    assert [word for word in ("word1", "word2", "word3", "word4") if word in json.dumps(found.settings)] == []
    assert found.settings["hermes_config"]["terminal"]["docker_forward_env"] == ["D"]
    assert found.to_review == ["hermes_config.terminal.docker_extra_args[1]", "hermes_env.OPENAI_BASE_URL"]


def test_a_user_of_one_group_becomes_no_owner(imported):
    found = imported({"telegram": {"group_allow_from": [17, 11]}}, "TELEGRAM_GROUP_ALLOWED_USERS=18\n")
    assert found.settings["hermes_chat"] == {"telegram": {"owners": ["11"]}}
    assert "not owners (17, 18)" in lines(found, "Changed")
    assert "telegram" not in found.settings["hermes_config"]
    assert imported({"telegram": {"group_allow_from": [17]}}).settings["hermes_config"]["telegram"] == {
        "allowed_chats": "1"
    }


@pytest.mark.parametrize(
    ("config", "env", "steps"),
    [
        ({}, "", 90),
        ({"_config_version": 33, "agent": {"max_turns": None}}, "", 90),
        ({"_config_version": 46}, "", None),
        ({"_config_version": 46}, "HERMES_MAX_ITERATIONS=30\n", 30),
        ({"agent": {"max_turns": 200}}, "HERMES_MAX_ITERATIONS=30\n", 200),
    ],
)
def test_the_limit_of_steps_is_kept(imported, config, env, steps):
    assert tree.get(imported(config, env).settings, ("hermes_config", "agent", "max_turns"), None) == steps


def test_the_earlier_defaults_are_those_of_the_releases():
    old, new = (releases.known_to(version) for version in (pins.PYPI_RELEASE, releases.FOR_A_NEW_HOST))
    assert new.is_default(("_config_version",), home.CONFIG_VERSION)
    assert all(old.is_default(key, value) for key, value in home.EARLIER_DEFAULTS.items())
    changed = {key for key, was in old.defaults.items() if was.startswith("int") and new.defaults.get(key, was) != was}
    assert changed - set(map(tree.dotted, home.EARLIER_DEFAULTS)) == {  # none of these gives the agent more
        *("_config_version", "approvals.timeout", "curator.backup.keep", "gateway.scale_to_zero.idle_timeout_minutes"),
        *("tools.tool_search.max_search_limit", "tools.tool_search.threshold_pct"),
    }
    assert set(new.toolsets) - set(old.toolsets) == {"connections", "kanban", "stt"}  # only the first is on unasked


def test_limits_in_the_env_come_along_without_its_secrets(imported):
    settings = imported(env="TELEGRAM_ALLOWED_CHATS=-5\nTERMINAL_ENV=docker\nHERMES_WRITE_SAFE_ROOT=/srv\n").settings
    assert settings["hermes_env"] == {"TELEGRAM_ALLOWED_CHATS": "-5", "HERMES_WRITE_SAFE_ROOT": "/srv"}
    assert settings["hermes_sandbox"] == "docker"


@pytest.mark.parametrize(
    ("config", "env", "question"),
    [
        ({"mcp_servers": {"wiki": WIKI | {"trust": "untrusted"}}}, "", "wiki had its own trust"),
        ({"security": {"tirith_fail_open": "false"}}, "", "set security.tirith_fail_open"),
        ({}, "HERMES_WRITE_SAFE_ROOT=${NOTES}\n", "set HERMES_WRITE_SAFE_ROOT"),
        ({"telegram": {"allowed_chats": "-5"}}, "TELEGRAM_ALLOWED_CHATS=-6\n", "disagree"),
        ({"_config_version": 46, "slack": {"allow_from": ["U00000031"]}}, "SLACK_BOT_TOKEN=a\n", "only in direct"),
    ],
)
def test_what_has_no_narrower_form_is_left_to_decide(imported, config, env, question):
    [asked] = imported(config, env).settings["hermes_to_decide"]
    assert question in asked


def test_an_undecided_inventory_is_refused_until_the_entry_goes(imported, tmp_path):
    imported()
    files.write(tmp_path / "gateway.json", '{"max_concurrent_sessions": 1}')
    report = tools.run("hermes-host", "init", lab := tmp_path / "lab", "--from", tmp_path, "--with-secrets")
    assert report.startswith("Decide: The old home has a gateway.json")
    inventory = lab / "inventory/hosts.yaml"
    inventory.write_text(text := inventory.read_text().replace("192.0.2.10", "127.0.0.1\n      ansible_port: 9"))
    for command in ("validate", "up"):
        result = tools.attempt("hermes-host", command, cwd=lab)
        assert result.returncode, result.output
        assert "hermes_to_decide[0]: The old home has a gateway.json" in result.output
    inventory.write_text("".join(line for line in text.splitlines(keepends=True) if "gateway.json" not in line))
    tools.run("hermes-host", "validate", cwd=lab)


@pytest.mark.parametrize(
    ("change", "question"),
    [
        ({"TELEGRAM_ALLOWED_USERS": "11,12"}, "12 had fewer rights on telegram"),
        ({"DISCORD_ALLOWED_CHANNELS": "*"}, "fewer of Discord's channels"),
        ({"DISCORD_REQUIRE_MENTION": "false"}, "only when mentioned"),
        ({"API_SERVER_HOST": "0.0.0.0"}, "did not listen at 0.0.0.0"),
        ({"WEBHOOK_ENABLED": "true"}, "webhook would be on"),
        ({"platform_toolsets": {"telegram": ["web", "terminal", "wiki"]}}, "would gain the tools wiki, terminal"),
        ({"platform_toolsets": {"telegram": None}}, "would gain the tools wiki, hermes-telegram"),
        ({"agent": {"disabled_toolsets": []}}, "file was off everywhere"),
        ({"approvals": {"mode": "smart"}}, "was manual"),
        ({"mcp_servers": {"shell": WIKI}}, "shell was off"),
    ],
)
def test_the_comparison_sees_each_kind_of_widening(change, question):
    config = {"platform_toolsets": {"telegram": ["web", "no_mcp"]}, "agent": {"disabled_toolsets": ["file"]}}
    config |= {"approvals": {"mode": "manual"}, "mcp_servers": {"wiki": WIKI, "shell": WIKI | {"enabled": False}}}
    variables = {"TELEGRAM_ALLOWED_USERS": "11", "DISCORD_ALLOWED_CHANNELS": "5", "API_SERVER_KEY": "a"}
    policy = {"platforms": {name: {"enabled": True} for name in ("telegram", "discord", "api_server")}}
    before = home.Home(config, variables)
    is_a_variable = next(iter(change)).isupper()
    after = (
        home.Home(config, variables | change) if is_a_variable else home.Home(tree.merged(config, change), variables)
    )
    assert list(comparison.widenings(before, before, policy, {})) == []
    assert question in " ".join(comparison.widenings(before, after, policy, {}))


def test_a_mistake_of_the_import_itself_leaves_the_inventory_invalid(imported, monkeypatch):
    monkeypatch.setattr(toolsets, "take", lambda new: new.config.pop("platform_toolsets"))
    monkeypatch.setattr(chat, "_owners", lambda *_: ["12"])
    asked = " ".join(imported({"platform_toolsets": {"telegram": ["web"]}}).settings["hermes_to_decide"])
    assert ("12 had fewer rights" in asked, "telegram would gain" in asked) == (True, True)


def test_a_platform_that_cannot_be_declared_is_turned_off(imported):
    env = "IRC_SERVER=irc.example\nIRC_NICKNAME=bot\nIRC_CHANNEL=lab\nIRC_ALLOWED_USERS=me\n"
    found = imported({"platforms": {"webhook": {"enabled": True}}}, env, with_secrets=True)
    assert list(found.settings["hermes_chat"]) == ["telegram"]
    assert found.settings["hermes_config"]["platforms"] == {"webhook": {"enabled": False}}
    assert ("irc is off" in lines(found, "Changed"), "webhook is off" in lines(found, "Changed")) == (True, True)
    assert "IRC_SERVER" not in str([found.settings, found.secrets.values])


def test_only_what_hermes_knows_as_a_setting_stays_out_of_the_vault(imported):
    private = {
        "GATE_CODE": "2580",
        "SHED_URL": "https://push.example/my-shed",
        "SHARE_LOGIN": "/a+b",
        "DISK_ID": "red fox",
    }
    plain = {"SEARXNG_URL": "http://192.0.2.30:8080", "SEARCH_HOST": "192.0.2.30"}  # the second is in the first
    found = imported(env="".join(f"{name}={value}\n" for name, value in (private | plain).items()), with_secrets=True)
    assert found.settings["hermes_env"] == plain
    assert private.items() <= found.secrets.values.items()


def test_arguments_and_prompts_go_to_the_vault_or_are_listed(imported):
    word = "Winter" + "1999!"
    servers = {"db": {"command": "db", "args": ["-a", word]}, "nas": {"command": "nas", "args": ["--as", "me", "plum"]}}
    servers |= {"door": {"url": "https://door.example/mcp/back-gate"}, "wiki": WIKI}
    prompts = {"router": f"Use the password {word} there", "shop": "Log in as me with plum", "milk": "Buy milk"}
    found = imported({"mcp_servers": servers}, jobs=[DAILY | {"name": k, "prompt": v} for k, v in prompts.items()])
    assert (word in str([found.settings, found.report()]), word in found.secrets.values.values()) == (False, True)
    assert found.to_review == ["hermes_mcp_servers.door.url", "hermes_mcp_servers.nas.args", "hermes_cron.shop.prompt"]
    assert "router, as it may hold a secret" in lines(found, "Left for")


def test_nothing_comes_from_the_workstation(imported, monkeypatch):
    for name in ("HOME", "WORK", "BASE"):
        monkeypatch.setenv(name, "of-the-workstation")
    env = "BASE=lab\nA_DIR=${HOME}/${BASE}\nA_TOKEN=${WORK}\nB_TOKEN=x${A_TOKEN}\nA_MODE=${WORK:-slow}\n"
    found = imported(env=env + "DISCORD_BOT_TOKEN=a\nDISCORD_ALLOWED_USERS=${WORK}\n", with_secrets=True)
    assert [found.secrets.values[name] for name in ("A_DIR", "A_TOKEN", "B_TOKEN", "A_MODE")] == [
        *("/home/hermes/lab", None, None, "slow")
    ]
    assert found.settings["hermes_chat"]["discord"]["owners"] == ["1"]
    assert "of-the-workstation" not in str([found.settings, found.secrets.values, found.report()])
    assert "A_TOKEN: its value in .env refers to a variable" in lines(found, "Fill in")


def test_a_job_keeps_its_text_or_is_left_with_the_true_cause(imported, tmp_path):
    scripts = {"latin": "echo déjà\n".encode("latin-1"), "windows": b"echo a\r\n", "fine": "echo déjà\n".encode()}
    for name, content in scripts.items():
        files.write(tmp_path / f"scripts/{name}.sh", content)
    jobs = [DAILY | {"name": name, "script": f"{name}.sh", "no_agent": True} for name in scripts]
    jobs += [DAILY | {"id": "a1", "name": "Сводка 2", "prompt": "a"}]
    for name, minutes in (("whole", 360.0), ("half", 0.5)):
        jobs += [DAILY | {"name": name, "prompt": "a", "schedule": {"kind": "interval", "minutes": minutes}}]
    found = imported(jobs=jobs)
    declared = found.settings["hermes_cron"]
    assert (list(declared), declared["whole"]["schedule"]) == (["windows", "fine", "job-a1", "whole"], "every 360m")
    assert [declared[name]["script"] for name in ("windows", "fine")] == ["echo a\n", "echo déjà\n"]
    for cause in ("latin, as its script is not UTF-8", "half, as its interval"):
        assert cause in lines(found, "Left for")


@pytest.mark.parametrize(
    ("stored", "declared"),
    [
        ({"script": "/home/me/.hermes/scripts/a.sh"}, {"script": "date"}),
        ({"deliver": "local"}, {"deliver": "local"}),
        ({"deliver": "origin"}, {}),
        *(({"deliver": each}, {}) for each in ("ALL", "Telegram", "telegram,")),
        ({"deliver": "origin", "origin": {"platform": "cli", "chat_id": "1"}}, {"deliver": "local"}),
        ({"origin": {"platform": "telegram", "chat_id": -9}}, {"deliver": "telegram:-9"}),
        ({"deliver": ["origin", "telegram"], "origin": {"platform": "api_server", "chat_id": "api"}}, {}),
        ({"deliver": "origin", "origin": {"platform": "telegram", "chat_id": 7}}, {"deliver": "telegram:7"}),
        ({"deliver": "slack"}, {"deliver": "local"}),
        ({"model": "c/d"}, {"model": {"provider": "openrouter", "model": "c/d"}}),
        ({"base_url": "https://openrouter.ai/api/v1"}, {"model": {"provider": "openrouter", "model": "a/b"}}),
        ({"workdir": "/srv/wiki", "state": "paused"}, {"workdir": "/srv/wiki", "paused": True}),
        ({"context_from": ["2", "self"]}, {"context_from": ["Meteo", "self"]}),
    ],
)
def test_a_job_that_repeats_is_declared(imported, tmp_path, stored, declared):
    files.write(tmp_path / "scripts/a.sh", "date")
    jobs = [
        DAILY | {"id": "1", "name": "a", "prompt": "Hi"} | stored,
        DAILY | {"id": "2", "name": "Météo", "prompt": "b"},
    ]
    found = imported(env="TELEGRAM_HOME_CHANNEL=11\n", jobs=jobs)
    assert (
        found.settings["hermes_cron"]["a"]
        == {"schedule": "0 7 * * *", "prompt": "Hi", "deliver": "telegram"} | declared
    )
    assert ("does not deliver to" in lines(found, "Changed")) == any(
        each in str(stored) for each in ("slack", "api_s", "cli")
    )


def test_a_job_that_is_left_takes_along_only_those_that_need_its_output(imported):
    own = {
        "1": {"name": "same"},
        "2": {"name": "same"},
        "3": {"base_url": "http://192.0.2.9"},
        "4": {"context_from": "3"},
    }
    own |= {"5": {"context_from": "4"}, "6": {"model": "a", "provider": "anthropic"}, "7": {"skills": 7}}
    own |= {"8": {"deliver": "bot-chat"}, "9": {"prompt": ""}}
    found = imported(jobs=[DAILY | {"id": key, "prompt": "a"} | each for key, each in own.items()])
    assert list(found.settings["hermes_cron"]) == ["same-1", "same-2", "job-6"]
    assert sorted(re.findall(r"the job (\d), as", lines(found, "Left for"))) == list("345789")


@pytest.mark.parametrize(
    ("holder", "secret"),
    [("notes.md", "It is plum-and-pear."), (".token", "quince"), ("a.py", "login(password='Quince-77')")],
)
def test_the_skills_that_jobs_name_come_along_unless_one_holds_a_secret(imported, tmp_path, holder, secret):
    for folder, name in (("mail/triage", "triage"), ("Feeds", "rss"), ("nas", "nas"), (".archive/triage", "triage")):
        files.write(tmp_path / "skills" / folder / "SKILL.md", f"---\r\nname: {name}\r\n---\r\nDo it.")
    files.write(tmp_path / "skills/unnamed/SKILL.md", "No job names this one.")
    files.write(tmp_path / "skills/mail/triage/scripts/fetch", "#!/bin/sh\nls ~/.hermes/skills/Feeds", 0o700)
    files.write(tmp_path / "skills/nas" / holder, secret)
    named = {
        "a": {"skills": ["mail/triage", "Feeds"], "prompt": "Run /home/me/.hermes/skills/mail/triage/scripts/fetch."},
        "b": {"skill": "rss", "prompt": ""},
        "c": {"skills": ["nas"]},
        "d": {"skill": "gone"},
    }
    found = imported(
        env="NAS_PASSWORD=plum-and-pear\n", jobs=[DAILY | {"name": k, "prompt": "a"} | v for k, v in named.items()]
    )
    assert f"the job c, as its skill nas may hold a secret in {holder}" in lines(found, "Left for")
    assert "the skill gone, which is not in the old home" in lines(found, "Fill in")

    init.write(new := tmp_path / "new", str(tmp_path))
    settings = yaml.safe_load((new / init.INVENTORY).read_text())["hermes_hosts"]["hosts"]["hermes"]
    settings = {name: value for name, value in settings.items() if name.startswith("hermes_")}
    assert [job["skills"] for job in settings["hermes_cron"].values()] == [["triage", "rss"], ["rss"], ["gone"]]
    state, problems = desired_state(parse(settings)[0], LocalFiles(new / "inventory"))
    assert (errors(problems), sorted(path.name for path in new.glob("skills/*"))) == ([], ["rss", "triage"])
    assert state.skills.local["triage"].executables == ["scripts/fetch"]
    assert (new / "skills/triage/scripts/fetch").read_text().endswith("ls /opt/hermes/skills/rss")
    a, b = (state.cron.jobs[name].fields for name in "ab")
    assert (a["prompt"], b["no_agent"]) == ("Run /opt/hermes/skills/triage/scripts/fetch.", False)
    assert "the folder skills/rss" in lines(found, "Review")


def test_a_server_keeps_a_command_that_the_host_has(imported):
    found = imported({"mcp_servers": {"a": {"command": "uvx", "args": ["a"]}, "b": {"command": "python"}}})
    assert [each["command"] for each in found.settings["hermes_mcp_servers"].values()] == ["uvx", "python3"]
    assert found.settings["hermes_tools"] == {"pip": ["uv"], "security_updates": True}


@pytest.mark.parametrize("depth", [500, 100_000])
def test_very_deep_json_is_named(imported, tmp_path, depth):
    deep = "[" * depth + "]" * depth
    files.write(tmp_path / "pairing/telegram-approved.json", deep)
    assert "jobs.json: it is nested deeper" in lines(imported(jobs=f'[{{"name": "a", "prompt": {deep}}}]'), "Dropped")


def test_odd_characters_reach_the_inventory_and_the_vault(imported, tmp_path):
    prompt, secret = "one\u2028two\nthree \U0001f600", "caf\u00e9 \U0001f600 au lait"
    imported({"agent": {"system_prompt": prompt}}, f"A_WORD={secret}\n")
    tools.run("hermes-host", "init", lab := tmp_path / "lab", "--from", tmp_path, "--with-secrets")
    vault = tools.run("ansible-vault", "view", "inventory/group_vars/hermes_hosts/vault.yaml", cwd=lab)
    host = yaml.safe_load((lab / "inventory/hosts.yaml").read_text())["hermes_hosts"]["hosts"]["hermes"]
    assert (host["hermes_config"]["agent"]["system_prompt"], yaml.safe_load(vault)["vault_a_word"]) == (prompt, secret)


def test_keys_without_effect_share_one_line_and_a_lost_reset_stands_out(imported):
    config = {"storage": {"path": "a"}, "memory": {"flush_min_turns": 6}, "session_reset": {"mode": "idle"}}
    found = imported(config, "HERMES_OF_MY_OWN=1\n")
    assert found.report()[0].startswith("Changed: chats no longer start afresh")
    assert lines(found, "Left out").endswith(": memory.flush_min_turns, storage, HERMES_OF_MY_OWN")
    assert (found.to_fill, found.to_decide, found.problems()) == ([], [], [])
    assert "afresh" not in str(imported({"session_reset": {"mode": "none"}}).changed)


def test_an_import_turns_the_broker_on_and_names_the_keys_to_rotate(imported):
    found = imported()
    assert (found.settings["hermes_broker"], found.problems()) == ({}, [])
    assert "hides OPENROUTER_API_KEY, TELEGRAM_BOT_TOKEN from the agent. Rotate them" in lines(found, "Changed")


@pytest.mark.parametrize(
    ("env", "reason"),
    [("HTTPS_PROXY=http://192.0.2.8:3128\n", "past the broker"), ("OPENROUTER_API_KEY=none\n", "too short")],
)
def test_an_import_says_why_it_leaves_the_broker_off(imported, env, reason):
    found = imported(env=env, with_secrets=True)
    assert ("hermes_broker" in found.settings, errors(found.problems())) == (False, [])
    assert [line for line in found.report() if "hermes_broker: {}" in line and reason in line]


def test_a_key_is_not_its_own_nearest():
    [remark] = unread.keys({"storage": 1}, releases.known_to(releases.FOR_A_NEW_HOST).known_keys)
    assert remark.text == "is not read by this release."
