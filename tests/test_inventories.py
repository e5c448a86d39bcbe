"""Ansible repositories as people keep them, and inventories with slips."""

import shlex

import pytest

from hermes_host.declaration.problems import errors
from hermes_host.inventory import fleet
from hermesctl.base import files
from support import tools

SECRET = "Zq81Xw55Lm20Pa77Rt"
MODELS = "hermes_models: [{provider: openai-codex, model: m}]\n"
HOST = "hermes_hosts:\n  hosts:\n    h:\n      " + MODELS
INI = "[nodes]\npve\n[hermes_hosts]\nh ansible_host=192.0.2.99\n[guests:children]\nhermes_hosts\n"
LXC = "lxc: {node: pve, vmid: 209, ip: dhcp}\n"
REPOSITORIES = {
    "INI": ({"lab.ini": INI, "group_vars/guests.yml": MODELS}, "-i lab.ini", "lab.ini is valid: h"),
    "INI without a suffix": ({"hosts": INI, "host_vars/h": MODELS}, "-i hosts -i other,", "is valid: h"),
    "a folder that ansible.cfg names": (
        {"ansible.cfg": "[defaults]\ninventory = ./lab/\n", "lab/a.ini": INI, "lab/b.yml": HOST + "      " + LXC}
        | {"lab/notes.pem": "no inventory", "lab/cloud.yml": "plugin: not.installed.here\n"},
        "",
        "lab is valid: h",
    ),
    "several": ({"a": INI, "b/c.yml": HOST}, "-i a -i b/c.yml", "a, b/c.yml is valid: h"),
    "the default first": (
        {"ansible.cfg": "[defaults]\ninventory = other\n", "other": "[", "inventory/hosts.yaml": HOST},
        "",
        "inventory/hosts.yaml is valid",
    ),
    "old line ends and odd names": (
        {"a.yml": f"{HOST}      80: a\n      on: b\n".replace("\n", "\r")},
        "-i a.yml",
        "valid",
    ),
    "a slip in ansible.cfg": ({"ansible.cfg": f"a = {SECRET}\n"}, "", "error: ansible.cfg: Ansible cannot read its"),
    "lxc set twice": (
        {"a.yml": f"{HOST}      {LXC}", "host_vars/h/main.yml": LXC},
        "-i a.yml",
        "error: a.yml:5: lxc: must stand in a.yml at hermes_hosts.hosts.h and nowhere else",
    ),
    "none": ({}, "", "error: inventory/hosts.yaml: is not a file or a folder"),
    "broken INI": ({"a.ini": f"{INI}[x]\nh token {SECRET}\n"}, "-i a.ini", "error: a.ini:8: Ansible cannot read it"),
    "INI from Windows": ({"a.ini": "\ufeff" + INI}, "-i a.ini", "error: a.ini: begins with a byte order mark"),
    "broken YAML in a folder": ({"a/b.yml": HOST, "a/c.yml": "a: ["}, "-i a", "error: a/c.yml:2: is not valid YAML"),
    "lxc in host_vars": (
        {"a.ini": INI, "host_vars/h.yml": MODELS + LXC},
        "-i a.ini",
        "error: host_vars/h.yml:2: lxc: must stand in hermes.yaml at hermes_hosts.hosts.h",
    ),
    "lxc in two files": (
        {"a/b.yml": f"{HOST}      {LXC}", "a/c.yml": f"{HOST}      {LXC}".replace(" h:", " i:").replace("209", "210")},
        "-i a",
        "error: a/c.yml:5: lxc: must stand in a/b.yml",
    ),
    "variables beside other playbooks": (
        {"inventory/hosts.yaml": HOST, "group_vars/all.yml": "hermes_posture: personal\n"},
        "",
        "error: group_vars/all.yml:1: hermes_posture: is where only playbooks of this folder see it",
    ),
}
SLIPS = {
    f"hermes_secrets: {{A_KEY={SECRET}}}": "5: hermes_secrets.A_KEY=[hidden]: must be the name",
    f"hermes_secrets: {{{SECRET.lower()}}}": "5: hermes_secrets.[hidden]: is empty",
    "hermes_env: {PIN:tea-for-two}": "5: hermes_env.PIN:[hidden]",
    f"hermes_secrets: {{A_KEY: 'a{{{{{SECRET}}}}}b'}}": "5: hermes_secrets.A_KEY: holds braces",
    f"hermes_opencode: {{key_env: {SECRET.lower()}}}": "and not the key",
    f"hermes_mcp_servers: {{a: {{url: 'http://a/${{{SECRET}}}'}}}}": "refers to ${[hidden]}",
    f"hermes_secrets: {{A: {SECRET}}}\n      hermes_config: {{a: !!set {{b}}}}": "6: hermes_config.a: has the tag",
    "hermes_chat: {telegram: {owners: [0100000001]}}": "as if it were in quotes",
    "hermes_audit: {minutes: 1:30}": "as if it were in quotes",
    "hermes_egress: {allow: ['a.example:99999']}": "not from 1 to 65535",
    "hermes_secrets: {A_KEY: tea,tea-for-two}": "5: hermes_secrets.[hidden]: is empty",
    "hermes_secrets: {A_KEY: 'a-{{ pin }}'}\n      pin: 0123": "refers to pin, which YAML reads as another number",
    "hermes_brain: 'ssh://git@a:b/c.git'": "has a broken host or port",
    "hermes_mcp_servers: {a: {url: 'http://[::1/v1'}}": "has a broken host or port",
    "hermes_posture: '{{ hermes_posture }}'": "5: hermes_posture: ",
    "a: 1\n  children: {hermes_hosts: }": "a group is among its own children",
    "a: 1\n  children: {a: {children: {hermes_hosts: }}}": "a group is among its own children",
    "a: 1\n    h[1:99999999]:": "more than the limit of 10,000 hosts",
    "a: 1\n    h[1:999]x[1:999]:": "more than the limit of 10,000 hosts",
    "a: 1\n    h[1:9999]:": "hermes_hosts has more than the limit of 1,000 hosts",
    "a: 1" + "".join(f"\n    {n}h[1:9999]:" for n in range(300)): "together have more than the limit of 30,000",
    "a: 1\n    h[b:a]:": "hosts.yaml: ",
    "a: 1\n  children: 5": "Ansible cannot read it",
    f"hermes_mcp_servers: {{a: {{command: /a, args: [--api-key, {SECRET}]}}}}": "args[1]: looks like a secret",
    f"hermes_mcp_servers: {{a: {{command: /a, args: [--token={SECRET}]}}}}": "args[0]: looks like a secret",
    f"hermes_cron: {{a: {{schedule: every 1h, script: 'curl -H \"Bearer {SECRET}\"'}}}}": "script: looks like a secret",
    f"hermes_brain: https://ghp_{SECRET}@forge.example/a.git": "hermes_brain: looks like a secret",
}
DOUBTS = {
    f"OTHER_API_KEY: {SECRET}": "OTHER_API_KEY: stands beside hermes_secrets",
}


def check(folder, lines):
    (folder / "hosts.yaml").write_text(f"{HOST}      {lines}\n")
    return fleet.check([folder / "hosts.yaml"])


@pytest.mark.parametrize(("contents", "options", "said"), REPOSITORIES.values(), ids=REPOSITORIES)
def test_what_ansible_takes(tmp_path, contents, options, said):
    for name, text in contents.items():
        files.write(tmp_path / name, text, 0o644)
    result = tools.attempt("hermes-host", "validate", *options.split(), cwd=tmp_path)
    assert (said in result.output, result.returncode) == (True, 2 * said.startswith("error")), result.output
    assert SECRET not in result.output
    if "playbooks" in said:
        assert tools.attempt("hermes-host", "diff", cwd=tmp_path).returncode == 2


@pytest.mark.parametrize(("lines", "said"), SLIPS.items(), ids=lambda text: text[:70])
def test_a_slip_is_refused_and_shows_no_secret(tmp_path, capfd, lines, said):
    problems = check(tmp_path, lines)[1]
    assert said in "\n".join(map(str, errors(problems))), problems
    everything = f"{problems} {capfd.readouterr()}".lower()
    assert (SECRET.lower() in everything, "tea-for-two" in everything) == (False, False)


@pytest.mark.parametrize(("lines", "said"), DOUBTS.items())
def test_a_doubt_is_a_warning_that_names_the_place_and_not_the_value(tmp_path, lines, said):
    chat = "hermes_chat: {telegram: {owners: [5]}}\n      hermes_secrets: {TELEGRAM_BOT_TOKEN: '1:a'}"
    [problem] = check(tmp_path, f"{lines}\n      {chat}")[1]
    assert (problem.is_warning, said in str(problem), SECRET in str(problem)) == (True, True, False), problem


def test_a_number_is_what_was_typed(tmp_path):
    lines = "hermes_env: {A: 0123, B: 12:30, C: 1.10, D: +47, E: 0x1F, F: '{{ own }}'}\n      own: 007\n"
    hosts, problems = check(tmp_path, lines + "      hermes_audit: {minutes: 010, ports: [0x50, 8_080]}")
    declared = hosts["h"].declaration
    assert (problems, list(declared.env.values())) == ([], ["0123", "12:30", "1.10", "+47", "0x1F", "007"])
    assert (declared.audit.minutes, declared.audit.ports) == (10, [80, 8080])


def test_a_command_gives_ssh_what_the_playbook_gives_it(tmp_path):
    files.write(tmp_path / "ssh", f'#!/bin/sh\nssh -G "$@" >>{tmp_path}/seen 2>/dev/null\nexit 255\n', 0o755)
    settings = "[defaults]\ninventory = a.ini\nprivate_key_file = /own/key\nremote_port = 2200\nremote_user = unused\n"
    files.write(tmp_path / "ansible.cfg", f"{settings}timeout = 7\n[ssh_connection]\nssh_executable = {tmp_path}/ssh\n")
    jump = shlex.quote("-o ProxyJump={{ gate }}")
    files.write(
        tmp_path / "a.ini",
        f"[hermes_hosts]\nh ansible_host=192.0.2.99 gate=gate.example ansible_ssh_args={jump}\n",
        0o644,
    )
    files.write(tmp_path / "host_vars/h.yml", MODELS, 0o644)
    expected = {"user root", "hostname 192.0.2.99", "port 2200", "identityfile /own/key", "proxyjump gate.example"}
    for command in ("ansible-playbook hermes_host.agent.site", "hermes-host status", "hermes-host ssh h -i a.ini true"):
        (tmp_path / "seen").write_text("")
        tools.attempt(*command.split(), cwd=tmp_path)
        assert expected | {"connecttimeout 7"} <= set((tmp_path / "seen").read_text().splitlines()), command
