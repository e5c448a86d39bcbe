"""init, validate and render, and the playbook's own refusals, on real inventories."""

import json
import re
import textwrap

import pytest
import yaml

from support import declare, tools

INVENTORY = """\
hermes_hosts:
  hosts:
    hermes:
      ansible_ssh_executable: /bin/false  # any attempt to reach the host would fail in other words
      hermes_models:
        - {provider: openrouter, model: deepseek/deepseek-v4-pro}
      hermes_secrets:
        OPENROUTER_API_KEY: plain-secret-1234
"""
VAULT = "inventory/group_vars/hermes_hosts/vault.yaml"
MISTAKES = {
    "misspelt": (INVENTORY + "      hermes_postur: personal\n", "hosts.yaml:9: hermes_postur: is not a setting. Did"),
    "misspelt prefix": (INVENTORY + "      hemres_posture: personal\n", "Did you mean hermes_posture?"),
    "misspelt secrets": (INVENTORY.replace("hermes_secrets", "hermes_secret"), "Did you mean hermes_secrets?"),
    "duplicate": (INVENTORY + "      hermes_models: []\n", "hosts.yaml:9: hermes_models: is a duplicate key"),
    "no secret": (INVENTORY.replace("OPENROUTER", "OTHER"), "hosts.yaml:6: hermes_models[0]: needs the secret"),
    "empty": (INVENTORY + '        OTHER: ""\n', "hosts.yaml:9: hermes_secrets.OTHER: is empty"),
    "blank": (INVENTORY + "        OTHER:\n", "hosts.yaml:9: hermes_secrets.OTHER: is empty"),
    "unset": (INVENTORY + "        OTHER: \"{{ lookup('env', 'NOT_SET') }}\"\n", "hermes_secrets.OTHER: is empty"),
    "number": (INVENTORY + "        PIN: 0123\n", "hermes_secrets.PIN: does not read as text"),
    "braces": (INVENTORY + '        OTHER: "plain-secret-{{ 1234"\n', "put !unsafe before the value"),
    "undefined": (INVENTORY + '      hermes_posture: "{{ nope }}"\n', "hermes_posture: refers to nope"),
    "no braces": (INVENTORY + "        OTHER: vault_key\n", "hermes_secrets.OTHER: is the name of a variable"),
    "near miss": (
        INVENTORY + '        A: "{{ vault_router_key }}"\n      vault_routerr_key: x\n',
        "Did you mean vault_",
    ),
    "locked out": (INVENTORY + "      hermes_ssh: {inbound: off}\n", "is off, but this host is reached by SSH"),
    "exposed": (
        INVENTORY + "      hermes_config: {note: plain-secret-1234}\n",
        "hermes_config.note: holds the value of the secret OPENROUTER_API_KEY",
    ),
    "no group": (INVENTORY.replace("hermes_hosts", "hermes"), "has no host in the group hermes_hosts"),
}


@pytest.fixture
def folder(tmp_path):
    """Outside the checkout, so without its ansible.cfg."""
    (tmp_path / "hosts.yaml").write_text(INVENTORY)
    return tmp_path


def validate(folder, *options):
    return tools.attempt("hermes-host", "validate", "-i", "hosts.yaml", *options, cwd=folder)


@pytest.mark.parametrize(("text", "message"), MISTAKES.values(), ids=MISTAKES)
def test_validate_and_the_playbook_refuse_alike_and_show_no_secret(folder, text, message):
    (folder / "hosts.yaml").write_text(text)
    checked = validate(folder)
    quietly = {"ANSIBLE_DUPLICATE_YAML_DICT_KEY": "ignore"}  # Ansible's own warning quotes the lines above
    command = ("ansible-playbook", "-vvv", "-i", "hosts.yaml", "hermes_host.agent.site")
    played = tools.attempt(*command, cwd=folder, env=quietly)
    assert (checked.returncode, played.returncode) == (2, 2)
    assert "Look for Python" not in played.stdout
    for result in (checked, played):
        assert message in " ".join(result.output.split())
        assert "plain-secret" not in result.output
    assert "Traceback" not in checked.output


def test_a_syntax_error_gives_the_line_and_does_not_quote_it(folder):
    (folder / "hosts.yaml").write_text(INVENTORY + "       OTHER: plain-secret-5678\n")
    result = validate(folder)
    assert result.returncode == 2
    assert "hosts.yaml:9: is not valid YAML" in result.stderr
    assert "plain-secret" not in result.output


@pytest.mark.parametrize("tag", ["!", "!!int ", "!!float ", "!!bool ", "!!timestamp ", "!!binary é", "!!python/name:"])
def test_a_value_that_reads_as_a_tag_is_not_quoted_and_its_vault_is_named(folder, tag):
    (folder / "password").write_text("open sesame")
    (folder / "group_vars").mkdir()
    env = {"ANSIBLE_VAULT_PASSWORD_FILE": folder / "password"}
    vault = ("ansible-vault", "encrypt", "--output", "group_vars/all.yaml")
    tools.run(*vault, cwd=folder, env=env, stdin=f"vault_key: {tag}Hidden-5678\n")
    result = tools.attempt("hermes-host", "validate", "-i", "hosts.yaml", cwd=folder, env=env)
    assert (result.returncode, "group_vars/all.yaml" in result.stderr) == (2, True)
    assert "hidden" not in result.output.lower()


def test_a_problem_in_group_vars_names_that_file(folder):
    (folder / "group_vars").mkdir()
    (folder / "group_vars/all.yaml").write_text("hermes_port: 1\nhermes_mine: 2\nhermes_ignore_vars: [hermes_mine]\n")
    report = json.loads(validate(folder, "--json").stdout)
    assert (report["schema"], report["valid"]) == (1, False)
    assert [(each["place"], each["key"]) for each in report["problems"]] == [("group_vars/all.yaml:1", "hermes_port")]


def test_what_two_hosts_may_not_share(folder):
    shared = "        TELEGRAM_BOT_TOKEN: 1:shared-token\n      hermes_chat: {telegram: {owners: [1]}}\n"
    shared += "      hermes_brain: forge:a.git\n      ansible_host: 192.0.2.1\n    two: *one\n"
    (folder / "hosts.yaml").write_text(INVENTORY.replace("hermes:", "one: &one") + shared)
    found = re.findall(r"two and one use the same (\w+)", validate(folder).stderr)
    assert found == ["bot", "repository", "machine"]


def test_init_gives_a_vault_that_validate_reads_and_can_do_without(tmp_path):
    tools.run("hermes-host", "init", "lab", cwd=tmp_path)
    lab = tmp_path / "lab"
    assert (lab / VAULT).read_text().startswith("$ANSIBLE_VAULT")
    unfilled = tools.attempt("hermes-host", "validate", cwd=lab)
    assert unfilled.returncode == 0
    assert "ansible-vault edit" in unfilled.stderr
    assert unfilled.stderr.count("is still the example") == 2
    hosts = lab / "inventory/hosts.yaml"
    hosts.write_text(hosts.read_text().replace("192.0.2.10", "192.0.2.11").replace('["1"]', '["100"]'))
    assert "is empty" in tools.attempt("ansible-playbook", "hermes_host.agent.site", cwd=lab).stdout

    filled = "vault_openrouter_key: !unsafe 'a{{b}}cdefgh'\nvault_telegram_token: '1:vault-secret'\n"
    tools.run("ansible-vault", "encrypt", "--output", VAULT, cwd=lab, stdin=filled)
    assert tools.attempt("hermes-host", "validate", "-i", lab / "inventory/hosts.yaml", cwd="/").stderr == ""

    tools.run("git", "init", "-q", cwd=lab)
    assert ".vault-password" not in tools.run("git", "status", "--short", cwd=lab)
    (lab / ".vault-password").write_text("wrong")
    refused = tools.attempt("hermes-host", "up", cwd=lab)
    assert (refused.returncode, f"{VAULT} cannot be opened.\n  Check the vault password" in refused.stderr) == (2, True)
    (lab / ".vault-password").unlink()
    locked = tools.attempt("hermes-host", "validate", cwd=lab)
    assert locked.returncode == 0
    assert "was not checked" in locked.stderr
    tools.run("hermes-host", "render", "hermes", "--out", "out", cwd=lab)


def test_an_inline_vault_value_is_read_with_the_password_and_passed_over_without(folder):
    (folder / "password").write_text("open sesame")
    env = {"ANSIBLE_VAULT_PASSWORD_FILE": folder / "password"}
    encrypted = tools.run("ansible-vault", "encrypt_string", "--name", "OTHER", "ends in \\", env=env)
    (folder / "hosts.yaml").write_text(INVENTORY + textwrap.indent(encrypted, " " * 8))
    assert "cannot be decrypted" in validate(folder).stderr
    assert validate(folder).returncode == 0
    opened = tools.attempt("hermes-host", "validate", "-i", "hosts.yaml", cwd=folder, env=env)
    assert "ends in a backslash" in opened.stderr


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "ansible.cfg").write_text("mine")
    result = tools.attempt("hermes-host", "init", tmp_path)
    assert result.returncode == 1
    assert [path.name for path in tmp_path.iterdir()] == ["ansible.cfg"]


def test_render_writes_both_configs_without_secrets(folder):
    tools.run("hermes-host", "render", "hermes", "-i", "hosts.yaml", "--out", "out", cwd=folder)
    assert yaml.safe_load((folder / "out/managed/config.yaml").read_text())["approvals"]["mode"] == "smart"
    assert yaml.safe_load((folder / "out/home/config.yaml").read_text())["model"]["provider"] == "openrouter"
    assert not any("plain-secret" in path.read_text() for path in (folder / "out").glob("*/*"))
    wrong = tools.attempt("hermes-host", "render", "hermez", "-i", "hosts.yaml", "--out", "out", cwd=folder)
    assert (wrong.returncode, wrong.stderr) == (2, "hosts.yaml: has no host hermez. Did you mean hermes?\n")


@pytest.mark.parametrize("path", sorted(tools.ROOT.glob("inventory/**/hosts.yaml")), ids=lambda path: path.parent.name)
def test_the_examples_are_valid(path):
    assert "is valid" in tools.run("hermes-host", "validate", "-i", path)


def test_validate_prints_what_a_month_can_cost():
    said = tools.run("hermes-host", "validate", "-i", "inventory/examples/news-desk/hosts.yaml")
    assert "edition makes up to 62 runs, 496 web_search, 1240 web_extract" in said


@pytest.mark.parametrize(("typed", "offered"), [("va", "validate"), ("ssh h", "hermes")])
def test_the_shell_completes_commands_and_hosts(typed, offered):
    line = {"COMP_WORDS": f"hermes-host {typed}", "COMP_CWORD": len(typed.split())}
    assert tools.run("hermes-host", env=line | {"_HERMES_HOST_COMPLETE": "bash_complete"}) == f"plain,{offered}\n"


@pytest.mark.parametrize(
    ("patterns", "chosen"),
    [
        (["lab*", "!lab2"], ["lab1"]),
        (["lab1,hermes"], ["hermes", "lab1"]),
        (["all", "!lab3"], "has no host lab3. Did you mean lab"),
        (["lab1:&lab2"], "no host of hermes_hosts matches"),
        (["~lab("], "no pattern that Ansible can read"),
        (["~["], "no pattern that Ansible can read"),
        ([""], "no host of hermes_hosts matches"),
    ],
)
def test_patterns_choose_hosts_and_a_mistyped_one_chooses_none(tmp_path, patterns, chosen):
    declared = {"hermes_models": [{"provider": "openai-codex", "model": "m"}], "ansible_ssh_executable": "/bin/false"}
    inventory = tools.write_inventory(tmp_path / "hosts.yaml", hermes=declared, lab1=declared, lab2=declared)
    result = tools.attempt("hermes-host", "status", "--json", "-i", inventory, *patterns)
    if isinstance(chosen, str):
        assert (result.returncode, chosen in result.stderr) == (2, True), result.output
    else:
        assert [each["host"] for each in json.loads(result.stdout)["hosts"]] == chosen


def test_an_error_of_ssh_stands_below_the_table_and_a_fix_on_a_line_of_its_own(folder):
    (folder / "ssh").write_text("#!/bin/sh\necho 'ssh: No route to host' >&2\nexit 255\n")
    (folder / "ssh").chmod(0o755)
    (folder / "hosts.yaml").write_text(INVENTORY.replace("/bin/false", str(folder / "ssh")))
    status, audit = (tools.attempt("hermes-host", name, "-i", "hosts.yaml", cwd=folder) for name in ("status", "audit"))
    _, row, _, error = status.stdout.splitlines()
    assert (row.split()[1:], error) == (
        ["-", "-", "unknown", "-", "-"],
        "hermes cannot be asked: ssh: No route to host",
    )
    _, cause, fix = audit.stdout.splitlines()
    assert (cause.endswith("No route to host"), fix.strip().startswith("Fix: ")) == (True, True)
    assert (status.returncode, audit.returncode) == (1, 1)


def test_validate_puts_the_advice_on_a_line_of_its_own(tmp_path):
    inventory = tools.write_inventory(tmp_path / "hosts.yaml", hermes=declare.settings() | {"hermes_postur": "guests"})
    cause, advice = tools.attempt("hermes-host", "validate", "-i", inventory).stderr.splitlines()
    assert (cause.endswith("is not a setting."), advice.startswith("  Did you mean hermes_posture?")) == (True, True)


@pytest.mark.parametrize(
    "changes",
    [
        {"chat": {"telegram": {"owners": ["@me"]}}},
        {"api": {"listen": "8642"}, "secrets": declare.with_secrets("API_SERVER_KEY")},
    ],
)
def test_a_wrong_setting_is_not_also_reported_as_missing(tmp_path, changes):
    inventory = tools.write_inventory(tmp_path / "hosts.yaml", hermes=declare.settings(**changes))
    problems = json.loads(tools.attempt("hermes-host", "validate", "--json", "-i", inventory).stdout)["problems"]
    assert [each["severity"] for each in problems] == ["fail"], problems
