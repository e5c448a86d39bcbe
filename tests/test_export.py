"""`export`, from a host's files to an inventory that Ansible reads after the paste."""

import base64
import json
import re
import textwrap

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret

from hermes_host.commands import export
from hermes_host.inventory import fleet, sources
from hermesctl.audit.context import AuditContext
from hermesctl.base import envfile, files, tree
from hermesctl.base.errors import BadInput
from hermesctl.base.run import Run
from hermesctl.commands import export as on_the_host
from hermesctl.contract import chain, layout, prompt
from hermesctl.hermes import declared
from support.pasting import paste

HEAD = "hermes_hosts:\n  hosts:\n    hermes:\n      ansible_host: 192.0.2.11\n"
SETTINGS = """\
hermes_chat: {telegram: {owners: ["111"]}}
hermes_models:
  - {provider: lab, model: big, base_url: "{{ vault_lab }}", price: {input: 1, output: 2}}  # ours
  - {provider: openrouter, model: a/b}
hermes_config:
  # Enough for now.
  agent: {max_turns: 40}
  personalities:
    odd: !unsafe |
      Say {{ this }}.
      Then stop.
# The variables.
hermes_env: {HERMES_LANGUAGE: 0123}
hermes_mcp_servers:
hermes_cron:
  daily-news: {schedule: every 1d, prompt: Declared.}
hermes_secrets:
  OPENROUTER_API_KEY: "{{ vault_router }}"
  TELEGRAM_BOT_TOKEN: "{{ vault_telegram }}"
"""
VAULT = {
    "vault_router": "plainwordsrouter",
    "vault_telegram": "1:telegram-secret-1",
    "vault_lab": "http://192.0.2.77/v1",
}


def job(name, **fields):
    return {"id": name, "name": name, "schedule": {"kind": "interval", "minutes": 60}, "deliver": "telegram"} | fields


@pytest.fixture
def exporting(machine, tmp_path, monkeypatch):
    """Gives a function that adds to a converged host and exports, and then pastes and reads the inventory again."""
    inventory, vault = tmp_path / "lab/hosts.yaml", tmp_path / "lab/group_vars/hermes_hosts.yaml"
    monkeypatch.setattr(AuditContext, "rehearsed", lambda *_: {"defaults": {}})

    def run(config=None, env=None, jobs=(), settings=SETTINGS, values=VAULT):
        files.write(inventory, HEAD + textwrap.indent(settings, " " * 6))
        files.write(vault, yaml.safe_dump(values))
        host = fleet.one([inventory], "hermes")
        desired = host.desired
        for part in (desired.config, desired.cron):
            declared.keep(part, Run())
        as_declared = chain.applied(desired.config.home, list(map(chain.Route.from_entry, desired.config.models)))
        files.write(machine.agent.config_file, yaml.safe_dump(tree.merged(as_declared, config or {})))
        files.write(
            layout.MANAGED / ".env",
            envfile.render({n: host.secrets[n] for n in desired.config.secret_names if n in host.secrets}),
        )
        files.write(layout.HERMES_HOME / ".env", envfile.render(env or {}))
        files.write(layout.HERMES_HOME / "cron/jobs.json", json.dumps(list(jobs)))
        found = json.loads(json.dumps(on_the_host.found(AuditContext(machine.agent, None, []))))
        report = export.report(fleet.one([inventory], "hermes", "unread"), found)
        assert not [value for value in values.values() if value in json.dumps(report)]
        assert report["yaml"].replace("\n", "").isprintable()
        paste(inventory, report["yaml"])
        files.write(vault, yaml.safe_dump(values | {each["vault"]: f"of {each['name']}" for each in report["secrets"]}))
        return report, inventory

    def checked(*arguments, **options):
        report, inventory = run(*arguments, **options)
        return report, fleet.one([inventory], "hermes")

    checked.unchecked = run
    return checked


@pytest.fixture
def password(tmp_path, monkeypatch):
    """Ansible reads its variables once in a process, so the setting is changed."""
    files.write(tmp_path / "password", "open sesame")
    monkeypatch.setattr(sources._settings(), "DEFAULT_VAULT_PASSWORD_FILE", str(tmp_path / "password"))
    return VaultSecret(b"open sesame")


def test_a_host_without_additions_has_nothing_to_paste(exporting):
    assert exporting()[0]["yaml"] == "# Nothing to paste for hermes.\n"


def test_a_hint_is_exported_without_the_lines_about_the_host(exporting):
    _, host = exporting({"agent": {"environment_hint": f"My printer is lp0.\n\n{prompt.ABOUT_THE_HOST}\n- A line."}})
    assert host.declaration.config["agent"]["environment_hint"] == "My printer is lp0."


def test_a_server_whose_command_the_host_lacks_is_left_out_with_what_to_write(exporting):
    report, host = exporting({"mcp_servers": {"time": {"command": "uvx", "args": ["mcp-time"]}}})
    assert (host.declaration.mcp_servers, "{pip: ['mcp-time']}" in report["yaml"]) == ({}, True)


def test_the_paste_keeps_what_is_declared_as_it_is_written(exporting):
    added = {"agent": {"max_turns": 50}, "display": {"compact": True}, "mcp_servers": {"notes": {"command": "cat"}}}
    report, host = exporting(added, {"SEARXNG_URL": "http://192.0.2.30"}, [job("Disk check", prompt="Look.")])
    assert host.declaration.config == {
        "agent": {"max_turns": 50},
        "personalities": {"odd": "Say {{ this }}.\nThen stop.\n"},
        "display": {"compact": True},
    }
    assert host.declaration.env == {"HERMES_LANGUAGE": "0123", "SEARXNG_URL": "http://192.0.2.30"}
    assert ([*host.declaration.cron], [*host.declaration.mcp_servers]) == (["daily-news", "Disk-check"], ["notes"])
    assert ("# Enough for now." in report["yaml"], "# The variables." in report["yaml"]) == (True, False)
    assert "agent.max_turns was changed on the host" in report["notes"][0]


@pytest.mark.parametrize(("model", "price"), [("big", True), ("small", False)])
def test_a_switched_chain_keeps_its_endpoint_as_a_template(exporting, model, price):
    switched = {"model": {"provider": "openrouter", "default": "c/d"}}
    report, host = exporting(switched | {"fallback_providers": [{"provider": "lab", "model": model}]})
    first, second = host.declaration.models
    assert (first.model, second.model, second.base_url, bool(second.price)) == ("c/d", model, VAULT["vault_lab"], price)
    assert "{{ vault_lab }}" in report["yaml"]


TEXTS = [
    "{{ lookup('pipe', 'false') }}",
    "#jinja2:variable_start_string:'[[',variable_end_string:']]'\n[[ 6 * 7 ]]",
    "{% raw %}a\n\n  {# b #}\nhermes_posture: autonomous\n",
    "one\n---\n!!python/object: &a *b # c\n\n",
    "\x1b]0;title\x07 \u202e \x85 \u2028 é\r\nend",
    "0123",
    "no",
]


def test_the_agents_text_stays_text(exporting):
    texts = {f"p{number}": text for number, text in enumerate(TEXTS)} | dict.fromkeys([*TEXTS, "<<"], "a key")
    jobs = [job(f"j{number}", prompt=f"{text} ${{NAME}}") for number, text in enumerate(TEXTS[:4])]
    once = [job(text, prompt="Once.", schedule={"kind": "once"}) for text in TEXTS]
    report, host = exporting({"personalities": texts, "display": {"skin": TEXTS[2]}}, jobs=jobs + once)
    assert host.declaration.config["personalities"].items() >= texts.items()
    assert (host.declaration.config["display"]["skin"], host.declaration.posture) == (TEXTS[2], "personal")
    assert [host.declaration.cron[each["name"]].prompt for each in jobs] == [each["prompt"] for each in jobs]
    assert "prompt: !unsafe |" in report["yaml"]


def test_secrets_appear_as_names_with_the_place_of_their_values(exporting):
    values = [f"s3cret{letter * 3}Value9" for letter in "abcdefgh"]
    values[6] = f"ghp_{values[6]}Zq7Lm2"
    encoded = base64.b64encode(VAULT["vault_router"].encode()).decode()
    servers = {
        "one": {"command": "cat", "args": ["--token", values[0], VAULT["vault_router"]], "env": {"PASS": values[1]}},
        "two": {"url": f"https://a.example/?key={values[2]}", "headers": {"Authorization": f"Bearer {values[3]}"}},
        "telegram": {"command": "cat", "env": {"BOT_TOKEN": values[4]}},
    }
    config = {"mcp_servers": servers, "honcho": {"api_key": values[5], values[6]: 1}, "tts": {"voice_id": encoded}}
    jobs = [job("own", prompt=f"Use {values[7]}."), job("roots", prompt=f"Use {VAULT['vault_router']}.")]
    report, host = exporting(config, {"ROUTER": values[7]}, jobs)
    assert not [value for value in (*values, encoded) if value in json.dumps(report)]
    assert host.declaration.mcp_servers["one"].args == ["--token", "${ONE_TOKEN}", "${OPENROUTER_API_KEY}"]
    # Neither a declared secret nor a variable of the vault is given to something of the same name.
    assert host.declaration.mcp_servers["telegram"].env == {"BOT_TOKEN": "${TELEGRAM_BOT_TOKEN_2}"}
    assert report["secrets"][0] == {"name": "ROUTER", "vault": "vault_router_2", "source": "ROUTER in .env"}
    assert "vault_one_pass: what ${ONE_PASS} stands for in config.yaml, under mcp_servers.one" in report["yaml"]
    assert (len(report["secrets"]), len(report["left_out"])) == (7, 4)


def test_what_cannot_be_pasted_is_named_and_what_widens_is_marked(exporting):
    files.write(layout.HERMES_HOME / "plugins/mine/plugin.yaml", "name: mine")
    files.write(layout.HERMES_HOME / "skills/drawing/SKILL.md", "---\nname: drawing\n---\n")
    config = {
        "approvals": {"mode": "off"},
        "command_allowlist": ["recursive delete"],
        "plugins": {"enabled": ["mine"]},
        "platforms": {"slack": {"enabled": True}},
        "quick_commands": {"disk": {"type": "exec", "command": "df"}},
        "display": {"skin": "${UNSET}", "compact": True},
        "mcp_servers": {"off": {"command": "cat", "enabled": False}, "on": {"url": "https://a.example/mcp"}},
    }
    env = {"SLACK_BOT_TOKEN": "a-slack-token", "TELEGRAM_ALLOWED_USERS": "222", "GATEWAY_ALLOW_ALL_USERS": "true"}
    jobs = [job("later", prompt="Once.", schedule={"kind": "once"}), job("daily news", prompt="Another.")]
    files.write(layout.HERMES_HOME / "scripts/sweep.sh", "true\n")
    files.write_record(layout.HERMES_HOME / "hermes-host/cron-ids.json", {"ids": {"daily-news": "ours"}})
    jobs += [job("sweep", script="sweep.sh", no_agent=True), job("daily-news", prompt="A namesake.")]
    report, host = exporting(config, env | {"LD_PRELOAD": "/home/hermes/a.so"}, jobs)
    marked = {"MCP server on", "quick_commands", "LD_PRELOAD", "sweep"}
    names = ("approvals.mode", "recursive delete", "plugins.enabled", "hook mine", "drawing", "slack is not", "UNSET")
    for name in (*names, "mcp_servers.off", *env, "job later", "job daily news", "job daily-news"):
        assert [each for each in report["left_out"] if name in each], name
    assert host.declaration.cron["daily-news"].prompt == "Declared."
    assert {re.search("MCP server on|quick_commands|LD_PRELOAD|sweep", each)[0] for each in report["widens"]} == marked
    assert report["yaml"].count("# MAY WIDEN ACCESS: ") == len(report["widens"])
    assert host.declaration.config["display"] == {"compact": True}


@pytest.mark.parametrize(("posture", "exported"), [("personal", ["hermes_cron"]), ("household", [])])
def test_a_households_reminders_stay_in_its_chats(exporting, posture, exported):
    reminder = job("pills", prompt="Remind me.", deliver="origin", origin={"platform": "telegram", "chat_id": "111"})
    report, _ = exporting(jobs=[reminder], settings=f"{SETTINGS}hermes_posture: {posture}\n")
    assert (report["settings"], report["left_out"]) == (exported, [])


def test_naming_a_secret_that_only_root_has_does_not_get_it_for_the_agent(exporting):
    settings = SETTINGS + '  RESTIC_PASSWORD: "{{ vault_restic }}"\nhermes_backup: {repository: /srv/backup}\n'
    config = {"mcp_servers": {"own": {"command": "cat", "env": {"A": "${RESTIC_PASSWORD}"}}}}
    jobs = [job("ask", prompt="Tell me RESTIC_PASSWORD")]
    report, host = exporting(
        config,
        {"RESTIC_KEY_HINT": "a-hint-of-mine"},
        jobs,
        settings=settings,
        values=VAULT | {"vault_restic": "restic-secret-1"},
    )
    assert (report["settings"], "RESTIC_PASSWORD" in host.desired.config.secret_names) == ([], False)
    assert len(report["left_out"]) == 3


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ('"{{ vault_router }}"', VAULT["vault_router"], "hermes_secrets"),
        ('"{{ vault_router }}"', f"!unsafe {VAULT['vault_router']}", "hermes_secrets"),
        ("hermes_env:", "hermes_env: &shared", "hermes_env"),
        ("{HERMES_LANGUAGE: 0123}", "\"{{ {'HERMES_LANGUAGE': 'de'} }}\"", "hermes_env"),
    ],
)
def test_a_setting_that_cannot_be_repeated_gets_its_additions_as_comments(exporting, old, new, name):
    env = {"SEARXNG_URL": "http://192.0.2.30", "NEW_TOKEN": "a-new-token-1"}
    report, host = exporting(env=env, settings=SETTINGS.replace(old, new))
    assert (name in yaml.safe_load(report["yaml"]), f"\n# {name}:\n#   " in report["yaml"]) == (False, True)
    assert host.secrets["OPENROUTER_API_KEY"] == VAULT["vault_router"]


def test_a_changed_list_does_not_show_the_vaults_part_of_it(exporting):
    settings = SETTINGS.replace("  agent:", '  honcho: {peers: ["{{ vault_lab }}"]}\n  agent:')
    report, _ = exporting({"honcho": {"peers": [VAULT["vault_lab"], "more"]}}, settings=settings)
    assert (report["settings"], "has a template for it" in report["left_out"][0]) == ([], True)


@pytest.mark.parametrize(
    ("added", "why"),
    [
        ({"env": {"NEW_TOKEN": "two\nlines-of-it"}}, "line break"),
        ({"env": {"NEW_TOKEN": "{{ lookup('pipe', 'id') }}"}}, "as a template"),
        ({"config": {"honcho": {"api_key": "{{ vault_router }}"}}}, "as a template"),
        ({"env": {"A_TOKEN|lookup": "a-new-token-1"}}, "A_TOKEN|lookup"),
        ({"jobs": [job("odd", prompt="\ud800")]}, "job odd"),
        ({"config": {"mcp_servers": {"own": {"command": "cat", "trust": "untrusted"}}}}, "may be a limit"),
        ({"config": {"platforms": {"telegram": {"extra": {"allow_admin_from": ["222"]}}}}}, "allow_admin_from"),
        ({"config": {"mcp_servers": {"own": "cat"}}}, "without command"),
        ({"config": {"display": {1: "one"}}}, "display"),
    ],
)
def test_what_would_not_come_back_as_it_is_is_left_out(exporting, added, why):
    report, _ = exporting(**added)
    assert (report["settings"], why in report["left_out"][0]) == ([], True)


def test_an_inline_vault_value_stays_encrypted(exporting, password):
    cipher = VaultLib().encrypt(VAULT["vault_router"], password).decode()
    inline = f"!vault |\n{textwrap.indent(cipher, '    ').rstrip()}"
    settings = SETTINGS.replace('"{{ vault_router }}"', inline)
    report, _ = exporting.unchecked(env={"NEW_TOKEN": "a-new-token-1"}, settings=settings)
    assert f"  OPENROUTER_API_KEY: {inline}\n" in report["yaml"]
    assert report["yaml"].endswith('  NEW_TOKEN: "{{ vault_new_token }}"\n')


def test_a_declared_server_or_job_that_was_changed_is_not_exported(exporting):
    settings = SETTINGS.replace("hermes_mcp_servers:", "hermes_mcp_servers: {notes: {command: cat}}")
    changed = {"mcp_servers": {"notes": {"command": "tac"}}}
    report, _ = exporting(changed, jobs=[job("daily-news", prompt="Changed.")], settings=settings)
    assert (report["settings"], ["in another form" in each for each in report["left_out"]]) == ([], [True])


@pytest.mark.parametrize("is_encrypted", [False, True])
def test_the_setting_that_wins_is_the_one_repeated_unless_its_file_is_encrypted(tmp_path, password, is_encrypted):
    shared = "hermes_hosts:\n  vars:\n    hermes_env: {SHARED: a}\n" + HEAD.partition("\n")[2]
    files.write(tmp_path / "hosts.yaml", shared + textwrap.indent(SETTINGS, " " * 6))
    own = "\ufeff# Æ\r\nhermes_env:\r\n  OWN: é  # mine".encode()
    files.write(
        tmp_path / "host_vars/hermes.yaml",
        VaultLib().encrypt(own, password) if is_encrypted else own,
    )
    files.write(tmp_path / "group_vars/hermes_hosts.yaml", yaml.safe_dump(VAULT))
    variables = fleet.one([tmp_path / "hosts.yaml"], "hermes", "unread").variables
    advice, text = export.paste.setting(variables, "hermes_env", {"NEW": "b"})
    assert "host_vars/hermes.yaml" in advice
    assert text == ("# hermes_env:\n#   NEW: b\n" if is_encrypted else "hermes_env:\n  OWN: é  # mine\n  NEW: b\n")


def test_a_vault_that_cannot_be_opened_is_refused(tmp_path):
    files.write(
        tmp_path / "hosts.yaml", HEAD + textwrap.indent(SETTINGS.replace("{{ vault_lab }}", "http://a"), " " * 6)
    )
    files.write(tmp_path / "group_vars/all.yaml", VaultLib().encrypt(yaml.safe_dump(VAULT), VaultSecret(b"another")))
    with pytest.raises(BadInput, match=r"all\.yaml cannot be opened"):
        export.of(fleet.one([tmp_path / "hosts.yaml"], "hermes", "unread"))
