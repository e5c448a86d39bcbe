"""A setting that would have no effect is refused with its line, and one that has an effect is not."""

import random
import textwrap

import pytest
import yaml

from hermes_host.declaration.problems import errors
from hermes_host.inventory import fleet
from hermesctl.base import files
from support import tools

HOST = """\
hermes_hosts:
  hosts:
    h:
      ansible_ssh_executable: /bin/false
      hermes_models: [{provider: openai-codex, model: m}]
"""
INI = "[hermes_hosts]\nh\n"
MODELS = {"group_vars/hermes_hosts.yml": "hermes_models: [{provider: openai-codex, model: m}]\n"}
CAP, OFF = "hermes_spend: {daily_usd: 2}\n", "hermes_code_on_host: false\n"
MONTH = "hermes_spend: {monthly_usd: 9}\nansible_host: 192.0.2.8\n"
SSH = "hermes_ssh: {hosts: {nas: {host: nas.example, host_key: k}}}\n"

# What follows HOST, or the files beside it, and what is said.
REFUSED = {
    "left margin": (CAP, "hosts.yaml:6: hermes_spend: has no effect at the top of the file"),
    "left margin, no mapping": (OFF, "hosts.yaml:6: hermes_code_on_host: has no effect at the top"),
    "left margin, empty": ("hermes_api: {}\n", ":6: hermes_api: has no effect"),
    "left margin, like a group": (SSH, ":6: hermes_ssh: has no effect"),
    "left margin, misspelt": ("hermes_spnd: {daily_usd: 2}\n", ":6: hermes_spnd: has no effect"),
    "left margin, a part": ("daily_usd: 2\n", ":6: daily_usd: has no effect"),
    "vars at the left margin": (f"vars:\n  {CAP}", ":7: hermes_spend: has no effect"),
    "beside hosts": (f"  {CAP}", ":6: hermes_spend: has no effect right under the group hermes_hosts"),
    "an address beside hosts": ("  ansible_host: 192.0.2.9\n", ":6: ansible_host: has no effect"),
    "all without vars": (f"all:\n  {OFF}", ":7: hermes_code_on_host: has no effect right under the group all"),
    "vars misspelt": (f"  var:\n    {CAP}", ":7: hermes_spend: has no effect"),
    "a child": (f"  children:\n    {CAP}", ":7: hermes_spend: has no effect under `children:`"),
    "a host": (f"    {CAP}", ":6: hermes_spend: stands right under `hosts:`"),
    "a host that is false": (f"    {OFF}", ":6: hermes_code_on_host: stands right under"),
    "a host that is text": ("    hermes_posture: guests\n", ":6: hermes_posture: stands right under"),
    "vars as a host": (f"    vars:\n      {CAP}", ":6: vars: stands right under"),
    "vars in a host": (f"      vars:\n        {CAP}", ":7: hermes_spend: has no effect within another variable"),
    "another group": (f"web:\n  hosts: {{w: }}\n  vars:\n    {CAP}", ":9: hermes_spend: has no effect, as the group"),
    "another host": (f"all:\n  hosts:\n    hh:\n      {CAP}", ":9: hermes_spend: has no effect, as hh is not in"),
    "in the config": (f"      hermes_config:\n        {CAP}", ":7: hermes_spend: has no effect within hermes_config"),
    "in the variables": (f"      hermes_env:\n        {OFF}", ":7: hermes_code_on_host: has no effect within"),
    "in a section": (f"      hermes_tools:\n        {CAP}", ":7: hermes_tools.hermes_spend: has no effect within"),
    "in the clones": ("      hermes_repos:\n        hermes_brain: a:b\n", ":7: hermes_brain: has no effect within"),
    "beside its section": ("      hermes_egress:\n      private: closed\n", ":7: private: has no effect beside"),
    "a job beside its section": ("      hermes_cron:\n      a: {schedule: every 1h}\n", ":7: a: has no effect beside"),
    "beside the config": ("      hermes_config:\n      agent: {max_turns: 5}\n", ":7: agent: has no effect beside"),
    "beside the variables": ("      hermes_env:\n      LANG: C\n", ":7: LANG: has no effect beside hermes_env"),
    "no prefix": ("      spend: {daily_usd: 2}\n", ":6: spend: is not a setting. Did you mean hermes_spend?"),
    "no first letter": (f"      {CAP[1:]}", ":6: ermes_spend: is not a setting. Did you mean hermes_spend?"),
    "no such host": ({"host_vars/hh.yml": CAP}, "host_vars/hh.yml:1: hermes_spend: has no effect, as hh is no host"),
    "no such group": ({"group_vars/hermes/a.yml": CAP}, "as hermes is no group with a host of hermes_hosts"),
    "a second file": ({"host_vars/h.yml": OFF, "host_vars/h.yaml": CAP}, "h.yaml:1: hermes_spend: has no effect in"),
    "another ending": ({"host_vars/h.ymal": CAP}, "h.ymal:1: hermes_spend: has no effect in this file"),
    "another folder": ({"hostvars/h.yml": CAP}, "as Ansible does not read hostvars"),
    "a file for a folder": ({"group_vars.yml": CAP}, "as Ansible does not read group_vars.yml"),
    "under the host's name": ({"host_vars/h.yml": f"h:\n  {CAP}"}, "h.yml:2: hermes_spend: has no effect within"),
    "INI, as a host": ({"hosts.ini": f"{INI}hermes_posture=guests\n"} | MODELS, "hosts.ini:3: hermes_posture: is read"),
    "INI, another group": ({"hosts.ini": f"{INI}[w]\n[w:vars]\nhermes_posture=guests\n"} | MODELS, "hosts.ini:5: "),
    "TOML": ({"hosts.toml": "[hermes_hosts]\nhermes_posture = 'guests'\nhosts.h = {}\n"} | MODELS, "right under the"),
    "no-break spaces": ("\u00a0" * 6 + OFF, ":6: hermes_code_on_host: is indented with no-break spaces"),
    "saved as text": ({"host_vars/h.yaml.txt": CAP}, "h.yaml.txt:1: hermes_spend: has no effect in this file"),
    "a host among the groups": ({"group_vars/h.yml": CAP}, "Move it to host_vars"),
    "replaced for its host": (
        {"hosts.yaml": f"{HOST}      {CAP}", "host_vars/h.yml": MONTH},
        "hosts.yaml:6: hermes_spend: has no effect, as the one in",
    ),
    "replaced for all": (
        {"hosts.yaml": f"{HOST}  vars:\n    {CAP}", "group_vars/all.yml": MONTH},
        "hosts.yaml:7: hermes_spend: has no effect, as the one in",
    ),
    "replaced by the next file": (
        {"host_vars/h/a.yml": CAP, "host_vars/h/b.yml": MONTH},
        "a.yml:1: hermes_spend: has no effect, as the one in",
    ),
    "a child whose hosts are in another": (
        f"  children:\n    guests:\n      vars:\n        {OFF}guest:\n  hosts: {{h: }}\n",
        ":9: hermes_code_on_host: has no effect, as the group guests",
    ),
}
ACCEPTED = {
    "an empty child": {"hosts.yaml": f"{HOST}  children:\n    guests:\n", "group_vars/guests.yml": OFF},
    "a host that is commented out": {"hosts.yaml": f"{HOST}    # i:\n", "host_vars/i.yml": CAP},
    "in a range of another inventory": {"host_vars/i2.yml": CAP, "staging.ini": "[hermes_hosts]\ni[1:3]\n"},
    "a host outranks its group": {"hosts.yaml": f"{HOST}  vars:\n    {CAP}", "host_vars/h.yml": MONTH},
    "a group outranks all": {"group_vars/all.yml": CAP, "group_vars/hermes_hosts.yml": MONTH},
    "replaced by more": {"hosts.yaml": f"{HOST}      {CAP}", "host_vars/h.yml": CAP.replace("}", ", monthly_usd: 9}")},
    "the same twice": {"hosts.yaml": f"{HOST}      {CAP}", "host_vars/h.yml": CAP},
    "one host of a range": {"hosts.yaml": f"{HOST.replace(' h:', ' h[1:2]:')}      {CAP}", "host_vars/h2.yml": MONTH},
    "anchors": f"shared: &a\n  {CAP}hermes_probe: &b false\nall:\n  vars:\n    <<: *a\n    hermes_probe: *b\n",
    "an anchor of another host": f"web:\n  hosts:\n    w: &a\n      {CAP}all:\n  vars: *a\n",
    "a parent group": f"lab:\n  children: {{hermes_hosts: }}\n  vars:\n    {CAP}",
    "groups and hosts with such names": "lxc:\n  hosts: {hermes_api: , lxc: }\nhermes_backup:\n  hosts: {nas: }\n",
    "others' variables": "web:\n  hosts:\n    w: {hermes_port: 1, lxc: {vmid: 1}, sandbox: 1}\n",
    "listed as one's own": "      hermes_ignore_vars: [hermes_version]\nweb:\n  vars: {hermes_version: 3}\n",
    "used by a template": f"      small:\n        {CAP}      hermes_spend: '{{{{ small.hermes_spend }}}}'\n",
    "own variables": "      version: 2\n      hermes_tools: {jq: false}\n      my_hermes_version: 1\n",
    "a copy": {"host_vars/h.yml.bak": CAP, "host_vars/h.yml~": CAP, "host_vars/README.md": CAP},
    "of another inventory": {"host_vars/i.yml": CAP, "staging.yaml": HOST.replace(" h:", " i:")},
    "INI": {"hosts.ini": f"{INI}hermes_api ansible_host=192.0.2.9\n[all:vars]\nhermes_posture=personal\n"} | MODELS,
}


def write(folder, case):
    contents = {"hosts.yaml": HOST + case} if isinstance(case, str) else case
    main = next((name for name in contents if name.startswith("hosts.")), "hosts.yaml")
    for name, text in ({main: HOST} | contents).items():
        files.write(folder / name, text, 0o644)
    return folder / main


@pytest.mark.parametrize(("case", "said"), REFUSED.values(), ids=REFUSED)
def test_a_setting_without_effect_is_refused(tmp_path, case, said):
    found = errors(fleet.check([write(tmp_path, case)])[1])
    assert any(said in problem.in_one_line() for problem in found), found


@pytest.mark.parametrize("case", ACCEPTED.values(), ids=ACCEPTED)
def test_what_works_is_left_alone(tmp_path, case):
    problems = fleet.check([write(tmp_path, case)])[1]
    assert [each for each in problems if not each.is_warning or "no effect" in each.message] == []


def test_a_key_that_ansible_skips_is_told_even_if_it_is_none_of_ours(tmp_path):
    [problem] = fleet.check([write(tmp_path, "  description: The lab\n")])[1]
    assert (problem.is_warning, problem.key) == (True, ("description",))


def test_a_file_of_a_folder_that_is_no_inventory_may_hold_no_setting(tmp_path):
    write(tmp_path, {"caps.conf": f"# For all\n{CAP}"})
    result = tools.attempt("hermes-host", "validate", "-i", ".", cwd=tmp_path)
    assert "error: caps.conf:2: hermes_spend: has no effect" in result.stderr


def test_a_file_that_only_adds_to_the_default_inventory_has_to_be_named(tmp_path):
    write(tmp_path / "inventory", {"caps.yaml": f"hermes_hosts:\n  vars:\n    {CAP}", "staging.yaml": HOST})
    said = tools.attempt("hermes-host", "validate", cwd=tmp_path).stderr
    assert "error: inventory/caps.yaml:3: hermes_spend: has no effect, as this file is not read" in said
    assert "staging" not in said
    assert errors(fleet.check([tmp_path / "inventory/hosts.yaml"])[1]) == []


def test_a_setting_pasted_anywhere_is_in_effect_or_refused(tmp_path):
    lines = (HOST + "      hermes_config:\n        agent: {max_turns: 5}\n      hermes_env:\n        A: b\n").split(
        "\n"
    )
    lines[-1:] = ["      own:", "        a: b", "web:", "  hosts:", "    w:", "  vars:", "    a: b"]
    chance, outcomes = random.Random(1), set()
    for number in range(120):
        at, pasted = chance.randint(0, len(lines)), chance.choice([OFF, "hermes_egress:\n  private: closed\n"])
        text = "\n".join([*lines[:at], textwrap.indent(pasted, "  " * chance.randint(0, 5)), *lines[at:]])
        (path := tmp_path / f"{number}.yaml").write_text(text)
        hosts, problems = fleet.check([path])
        outcomes.add(bool(errors(problems)))
        if not errors(problems):
            [(name, value)] = yaml.safe_load(pasted).items()
            assert hosts["h"].declaration.model_dump(by_alias=True, exclude_unset=True).get(name) == value, text
    assert outcomes == {True, False}


def test_up_and_the_playbook_refuse_before_they_reach_the_host_and_ssh_still_does(tmp_path):
    write(tmp_path / "inventory", {"hosts.yaml": HOST + CAP, "host_vars/hh.yml": OFF})
    files.write(tmp_path / "group_vars/all.yml", "hermes_posture: guests\n", 0o644)
    for command in ("hermes-host up", "ansible-playbook -i inventory/hosts.yaml hermes_host.agent.site"):
        result = tools.attempt(*command.split(), cwd=tmp_path)
        assert (result.returncode, "Look for Python" in result.output) == (2, False)
        for said in (
            "hosts.yaml:6: hermes_spend: has no",
            "hh.yml:1: hermes_code_on_host",
            "all.yml:1: hermes_posture",
        ):
            assert said in result.output
    assert fleet.one([tmp_path / "inventory/hosts.yaml"], None, "unread").name == "h"


def test_the_playbook_does_not_go_on_with_the_half_of_a_file_that_ansible_could_read(tmp_path):
    path = write(tmp_path, "    hermes_posture: guests\n")
    result = tools.attempt("ansible-playbook", "-i", path, "hermes_host.agent.site", cwd=tmp_path)
    assert "hosts.yaml:6: hermes_posture: stands right under" in result.output
    assert (result.returncode, "Look for Python" in result.output) == (2, False)


def test_a_playbook_of_ones_own_may_have_its_variables_beside_it(tmp_path):
    write(tmp_path / "inventory", "")
    files.write(tmp_path / "group_vars/all.yml", OFF, 0o644)
    files.write(
        tmp_path / "own.yml", "- {hosts: h, gather_facts: false, tasks: [hermes_host.agent.declaration: ]}", 0o644
    )
    tools.run("ansible-playbook", "-i", "inventory/hosts.yaml", "own.yml", cwd=tmp_path)
