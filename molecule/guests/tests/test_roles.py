"""The roles, as someone uses them who reads, edits and reuses them."""

import shutil

import pytest
import yaml

from support import tools


@pytest.fixture
def copy(tmp_path):
    """Of the collection, to edit."""
    folder = tmp_path / "ansible_collections/hermes_host/agent"
    shutil.copytree(tools.ROOT / "src/ansible_collections/hermes_host/agent", folder)
    return folder / "roles", {"env": {"ANSIBLE_COLLECTIONS_PATH": tmp_path}}


def test_a_run_that_changes_nothing_takes_five_round_trips(lab):
    lab.converge()
    result = lab.converge("-vvv")
    assert (result.changed, result.stdout.count("SSH: EXEC")) == (0, 5)
    lab.settings["hermes_cron"] = {"job": {"schedule": "every 9d", "prompt": "One change."}}
    result = lab.converge("-vvv")
    assert (result.changed, result.stdout.count("SSH: EXEC")) == (1, 6)
    lab.settings["hermes_cron"]["job"]["prompt"] = "Another."
    assert "-prompt: One change.\n+prompt: Another.\n" in lab.converge("--check", "--diff").stdout


def test_a_package_added_to_a_role_is_shown_installed_audited_and_removed(lab, copy):
    roles, edited = copy
    tasks = roles / "base/tasks/main.yml"
    added = "\n- hermes_host.agent.files: {id: mine, content: {/etc/mine: text}}\n"
    tasks.write_text(tasks.read_text().replace("      - git\n", "      - git\n      - tree\n") + added)
    check = lab.converge("--check", "--diff", **edited)
    assert ("\ninstall tree\n" in check.stdout, check.changed) == (True, 2)
    lab.converge(tags="base", **edited)
    lab.sh("tree --version; dpkg --remove tree; rm /etc/mine")
    assert lab.audit() == ["drift: A converge would write /etc/mine.", "drift: A converge would install tree."]
    lab.converge(tags="base", **edited)
    lab.sh("rm /etc/mine")
    assert "The audit passes" in lab.converge().text  # the task is gone, and so is its record
    assert lab.sh("command -v tree || true") == ""


def test_one_role_alone(lab, tmp_path):
    def alone(role):
        play = {"hosts": "hermes", "gather_facts": False, "roles": [f"hermes_host.agent.{role}"]}
        (tmp_path / "alone.yml").write_text(yaml.safe_dump([play]))
        return lab.converge(playbook=tmp_path / "alone.yml")

    records = lab.sh("ls /var/lib/hermes-host/applied")
    lab.settings["hermes_config"]["display"]["compact"] = True
    assert alone("config").changed == 2  # and its handler has started the gateway again
    assert "You said: alone" in lab.ask("alone")
    assert "The audit passes" in alone("verify").text
    assert lab.sh("ls /var/lib/hermes-host/applied") == records
