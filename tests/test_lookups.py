"""A lookup may be slow, or ask for the touch of a key. So a command makes each one once for a host."""

from collections import Counter

import pytest

from hermes_host.inventory import connection, fleet
from hermes_host.proxmox import planning
from support import tools

INVENTORY = """\
hermes_hosts:
  vars:
    item: "{{ lookup('pipe', 'LOOKUP item ' ~ inventory_hostname ~ '-first,second-value') | split(',') }}"
    hermes_secrets:
      OPENROUTER_API_KEY: "{{ lookup('pipe', 'LOOKUP key sk-' ~ inventory_hostname ~ '-1234') }}"
      FIRST: "{{ item[0] }}"
      SECOND: "{{ item[1] }}"
      TELEGRAM_BOT_TOKEN: "{{ vault_token }}"
      BESIDE: "{{ vault_token }}"
    vault_token: "{{ query('pipe', 'LOOKUP token 100000000:' ~ inventory_hostname ~ '-token')[0] }}"
    hermes_models: [{provider: openrouter, model: deepseek/deepseek-v4-pro}]
    hermes_alerts:
      heartbeat: "{{ lookup('pipe', 'LOOKUP heartbeat https://monitor.example/push') }}"
    hermes_chat: {telegram: {owners: ["{{ lookup('pipe', 'LOOKUP owner 100000001') }}"]}}
    hermes_ignore_vars: "{{ query('pipe', 'LOOKUP ignored hermes_own') }}"
    ansible_host: "{{ lookup('pipe', 'LOOKUP address ' ~ inventory_hostname ~ '.invalid') }}"
    ansible_ssh_executable: /bin/false
  hosts:
    one:
"""
SECRETS, OTHERS = ("item", "key", "token"), ("heartbeat", "owner", "ignored", "address")


@pytest.fixture
def write(tmp_path):
    (tmp_path / "lookup").write_text(f'echo "$1" >>{tmp_path}/calls; echo "$2"; [ "$1" != broken ]\n')

    def write(text):
        (tmp_path / "hosts.yaml").write_text(text.replace("LOOKUP", f"sh {tmp_path}/lookup"))
        return tmp_path / "hosts.yaml"

    return write


def calls(folder):
    return Counter((folder / "calls").read_text().split())


@pytest.mark.parametrize("patterns", [(), ("one", "two")])
def test_each_host_makes_each_lookup_once_and_gets_its_own_answer(write, tmp_path, patterns):
    inventory = [write(INVENTORY + "    two:\n")]
    hosts = fleet.valid(inventory, "required", patterns)
    planning.make(inventory, hosts, is_part=bool(patterns))
    for host in hosts:
        assert f"{host.name}.invalid" in connection.ssh_command(host, lambda _: None, ["true"])
        assert (host.secrets["FIRST"], host.secrets["SECOND"]) == (f"{host.name}-first", "second-value")
        assert host.secrets["BESIDE"] == f"100000000:{host.name}-token"
    assert calls(tmp_path) == dict.fromkeys((*SECRETS, *OTHERS), 2)


def test_a_command_that_needs_no_secret_looks_none_up(write, tmp_path):
    tools.attempt("hermes-host", "status", "-i", write(INVENTORY))
    assert calls(tmp_path) == dict.fromkeys(OTHERS, 1)


def test_a_lookup_that_fails_is_not_tried_again(write, tmp_path):
    _, problems = fleet.check([write(INVENTORY.replace("LOOKUP token", "LOOKUP broken"))], "required")
    failed = [each.key[1] for each in problems if "lookup failed" in each.message]
    assert (failed, calls(tmp_path)["broken"]) == (["TELEGRAM_BOT_TOKEN", "BESIDE"], 1)


def test_the_same_text_in_two_places_is_two_lookups(write):
    random = "\"{{ lookup('pipe', 'od -An -N16 -tx8 /dev/urandom') | trim }}\""
    [host] = fleet.valid(
        [write(INVENTORY.replace('"{{ item[0] }}"', random).replace('"{{ item[1] }}"', random))], "required"
    )
    assert host.secrets["FIRST"] != host.secrets["SECOND"]


def test_extra_variables_win_and_replace_a_lookup(write, tmp_path):
    host = fleet.one([write(INVENTORY)], None, "required", {"ansible_host": "elsewhere.invalid"})
    assert "elsewhere.invalid" in connection.ssh_command(host, lambda _: None, ["true"])
    assert "address" not in calls(tmp_path)


def test_the_playbook_of_a_command_repeats_no_lookup_of_a_setting(write, tmp_path):
    result = tools.attempt("hermes-host", "diff", "-i", write(INVENTORY))
    made = calls(tmp_path)
    assert made.pop("address") > 1, result.output  # the playbook has run, and Ansible resolves its own variables
    assert made == dict.fromkeys({*SECRETS, *OTHERS} - {"address"}, 1)
