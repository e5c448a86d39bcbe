"""The roles, as someone uses them who reads, edits and reuses them."""

import shutil

import pytest
import yaml

from support import tools

# The plays that the manual of eed80a4 gives. They are released, and stay as they are.
ONE_ROLE = """
- hosts: hermes_hosts
  become: true
  vars:
    ansible_pipelining: true  # keeps secrets out of temporary files on the host
  roles: [hermes_host.agent.cron]
"""
OWN_TASK = """
- hosts: hermes_hosts
  become: true
  vars:
    ansible_pipelining: true
  roles:
    - {role: hermes_host.agent.preflight, tags: [preflight, always]}
  tasks:
    - name: Install my tools
      hermes_host.agent.packages:
        id: mine
        names: [htop, tree]
"""


@pytest.fixture
def copy(tmp_path):
    """Of the collection, to edit."""
    folder = tmp_path / "ansible_collections/hermes_host/agent"
    shutil.copytree(tools.ROOT / "src/ansible_collections/hermes_host/agent", folder)
    return folder / "roles", {"env": {"ANSIBLE_COLLECTIONS_PATH": tmp_path}}


def test_a_run_that_changes_nothing_takes_two_round_trips(lab):
    lab.converge()
    result = lab.converge("-vvv")
    assert (result.changed, result.stdout.count("SSH: EXEC")) == (0, 2)
    lab.sh("sed -i '2i raise SystemExit' /opt/tests/mcp_server.py")
    result = lab.playbook()
    lab.sh("sed -i 2d /opt/tests/mcp_server.py")
    assert "playwright: lists no tools" in result.text
    assert "the code of the MCP server playwright changed" in lab.converge().text
    lab.settings["hermes_cron"] = {"job": {"schedule": "every 9d", "prompt": "One change."}}
    result = lab.converge("-vvv")
    assert (len(result.changes), result.stdout.count("SSH: EXEC")) == (1, 2)
    lab.settings["hermes_cron"]["job"]["prompt"] = "Another."
    assert "-prompt: One change.\n+prompt: Another.\n" in lab.converge("--check", "--diff").stdout


def test_the_user_is_mended_if_it_differs_or_its_task_is_edited(lab, copy):
    roles, edited = copy
    lab.sh("usermod --shell /bin/sh hermes")
    assert lab.converge(tags="base").changed == 1
    assert lab.sh("getent passwd hermes").endswith(":/bin/bash")
    tasks = roles / "base/tasks/main.yml"
    tasks.write_text(tasks.read_text().replace("/bin/bash", "/bin/dash"))
    assert lab.converge("--check", tags="base", **edited).changed == 1


def test_a_package_added_to_a_role_is_shown_installed_audited_and_removed(lab, copy):
    roles, edited = copy
    tasks = roles / "base/tasks/main.yml"
    added = "\n- hermes_host.agent.files: {id: mine, content: {/etc/mine: text}}\n"
    tasks.write_text(tasks.read_text().replace("- git\n", "- git\n            - tree\n") + added)
    check = lab.converge("--check", "--diff", **edited)
    assert ("\ninstall tree\n" in check.stdout, len(check.changes)) == (True, 2)
    lab.converge(tags="base", **edited)
    lab.sh("tree --version; dpkg --remove tree; rm /etc/mine")
    assert lab.audit() == ["drift: A converge would write /etc/mine.", "drift: A converge would install tree."]
    lab.converge(tags="base", **edited)
    lab.sh("rm /etc/mine")
    assert "The audit passes" in lab.converge().text  # the task is gone, and so is its record
    assert lab.sh("command -v tree || true") == ""


def play(lab, text):
    (lab.scratch / "play.yml").write_text(text)
    return lab.converge(playbook=lab.scratch / "play.yml")


def test_one_role_alone(lab):
    records = set(lab.sh("ls /var/lib/hermes-host/applied").split())
    lab.settings["hermes_cron"] = {"alone": {"schedule": "every 9d", "script": "true"}}
    assert (play(lab, ONE_ROLE).changed, list(lab.jobs())) == (1, ["alone"])
    started = lab.unit("InvocationID")
    lab.settings["hermes_config"]["display"]["compact"] = True
    play(lab, ONE_ROLE.replace("agent.cron", "agent.config"))
    assert (lab.unit("InvocationID") != started, "You said: alone" in lab.ask("alone")) == (True, True)
    assert "The audit passes" in play(lab, ONE_ROLE.replace("agent.cron", "agent.verify")).text
    assert set(lab.sh("ls /var/lib/hermes-host/applied").split()) == records
    lab.keep()  # for a later test's converge


def test_a_task_of_ones_own_is_audited_until_its_record_is_deleted(lab):
    assert play(lab, OWN_TASK).changed == 1
    lab.sh("htop --version; tree --version")
    play(lab, OWN_TASK.replace("htop, ", ""))
    assert lab.sh("command -v htop || true") == ""
    lab.sh("dpkg --remove tree")
    assert lab.audit() == ["drift: Your task packages.mine would install tree."]
    lab.sh("rm /var/lib/hermes-host/applied/packages.own-mine.json")
    assert lab.audit() == []


def test_a_role_of_ones_own_with_the_name_and_the_id_of_one_of_ours(lab, tmp_path):
    def run(packages, units):
        steps = [
            {"ansible.builtin.file": {"path": "/etc/systemd/system/mine.service.d", "state": "absent"}},
            {"hermes_host.agent.packages": {"id": "base", "names": packages}},
            {"hermes_host.agent.units": {"id": "base", "content": units, "started": list(units)[:1]}},
        ]
        (tmp_path / "roles/base/tasks").mkdir(parents=True, exist_ok=True)
        (tmp_path / "roles/base/tasks/main.yml").write_text(yaml.safe_dump(steps, sort_keys=False))
        preflight = {"role": "hermes_host.agent.preflight", "tags": ["preflight", "always"]}
        roles = [preflight, {"role": "base", "tags": "mine"}]
        (tmp_path / "own.yml").write_text(yaml.safe_dump([{"hosts": "hermes", "gather_facts": False, "roles": roles}]))
        return lab.playbook(playbook=tmp_path / "own.yml", tags="mine")

    def service(command):
        return {
            "mine.service": f"[Service]\nExecStart={command}\n[Install]\nWantedBy=multi-user.target\n",
            "mine.service.d/a.conf": "[Service]\nNice=5\n",
        }

    assert "mine.service was started, but is not active" in run(["tree"], service("/bin/false")).text
    for _ in range(2):  # the second time, the first step undoes what the first time has made
        assert run(["tree"], service("/bin/sleep 1d")).returncode == 0
        assert lab.sh("systemctl show --value --property=Nice,ActiveState mine").split() == ["5", "active"]
    assert "The audit passes" in lab.converge().text
    lab.sh("git --version; dpkg --remove tree")
    assert lab.audit() == ["drift: Your task packages.base would install tree."]
    assert run([], {}).returncode == 0
    assert (lab.sh("systemctl is-active mine || true"), lab.audit()) == ("inactive", [])


def test_a_library_of_hermesctl_that_was_removed_is_named_and_comes_back(lab):
    lab.sh("dpkg --remove python3-dotenv")
    for result in (lab.ssh("hermesctl", "audit"), lab.playbook("--check")):
        assert (result.returncode != 0, "module dotenv is missing" in result.output) == (True, True), result.output
    assert "The audit passes" in lab.converge().text
