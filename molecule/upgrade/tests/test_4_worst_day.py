"""The container is lost. A new one takes its place, with a broker and a release that installs itself."""

import json
import subprocess

import pytest

from support import by_name, forge, restic, roles, scenario, shared_bot, templates, upstream
from support.lab import HOME, call, read_until

# As the installer does without our setting.
PUBLISH = """
from pathlib import Path
from hermes_cli import _launchers
_launchers._publish_conveniences(Path(_launchers.__file__).parents[1], Path.home() / ".local/bin", ["hermes"])
"""


@pytest.fixture(autouse=True)
def _carry_on(lab):
    lab.keep()
    restic.declare(lab)
    lab.settings |= upstream.declared("0.22.2")
    by_name.declare_a_broker(lab)


def snapshots(lab):
    return json.loads(lab.sh("hermesctl backup --list --json"))["snapshots"]


def test_up_on_a_new_container_gets_the_brain_by_the_old_key_and_names_the_snapshot(lab, tmp_path):
    assert "Proved" in lab.hermes_host("login", "hermes", "openai-codex").stdout
    lab.ask(call("skill_view", name="on-the-lost-container"))
    lab.ask("the password of the shed is rhubarb")
    lab.as_agent(f"echo 'Not yet synced.' >> {HOME}/memories/USER.md; echo 'rake' > shed.txt")
    taken, key = lab.sh("hermesctl backup").split()[5][:8], lab.as_agent("cat .ssh/id_ed25519.pub").split()[1]
    forge.push(lab, "brain", "memories/MEMORY.md", "Written while the agent was gone.")
    with (elsewhere := tmp_path / "elsewhere.tar").open("wb") as stream:
        subprocess.run([*lab.container.entering(), "tar", "-cC/", "srv/restic", "home/git"], stdout=stream, check=True)
    scenario.create(lab.container.name, templates.with_base_packages())
    upstream.serve(lab.container)
    by_name.serve(lab)
    restic.copy_into(lab.container, ["cat", elsewhere], "/")
    lab.sh("useradd --password '*' git; chown -R git: /home/git")  # so the agent gets another number, too
    restic.serve(lab)
    lab.converge(tags="base")
    upstream.provide_downloads(lab.container)

    with lab.running("hermes-host", "up", "--yes") as up:
        said = read_until(up, "Install Hermes")
        assert lab.unit("LoadState") == "not-found", "the install is shown only after the run"
        said += up.stdout.read()
        assert up.wait() == 0, said
    assert (f"the snapshot {taken}" in said, "hermes-host restore hermes" in said) == (True, True)
    assert lab.as_agent("cat .ssh/id_ed25519.pub").split()[1] == key
    assert lab.as_agent(f"cat {HOME}/memories/MEMORY.md") == "Written while the agent was gone."
    shared_bot.works(lab, "0.22.2")
    starter = (roles.FOLDER / "brain/files/starter/SOUL.md").read_text().strip()
    assert forge.git(lab, "brain", "show main:SOUL.md") == starter
    assert lab.sh(f"cat {HOME}/.env; ls /home/hermes/.local/bin 2>&- || true") == ""
    assert "max_turns" not in lab.config()["agent"]

    lab.sh("hermesctl backup")
    assert [each["id"][:8] for each in snapshots(lab) if each["default"]] == [taken]


def test_restore_brings_the_agent_back_and_it_recalls_the_conversation(lab):
    said = lab.hermes_host("restore", "hermes", "--yes")
    assert (said.returncode, "The audit passes" in said.stdout, "earlier agent" in said.stdout) == (0, True, False), (
        said.output
    )
    lab.ask("what did I say?")
    heard = [each for each in lab.control("model/calls") if each["tools"] and "what did I say?" in each["heard"]]
    assert "the password of the shed is rhubarb" in str(heard[-1]["earlier"])
    assert lab.as_agent(f"cat shed.txt {HOME}/memories/MEMORY.md") == "rake\nWritten while the agent was gone."
    assert forge.git(lab, "brain", "show main:memories/USER.md").endswith("Not yet synced.")
    assert "own" in lab.jobs()
    assert (heard[-1]["key"], lab.ssh("switch-model", "probe").returncode) == ("model-secret-4be2", 0)
    assert [each["key"] for each in lab.control("model/calls") if each["model"] == "gpt-6-luna"][-1].endswith(
        "secret-1"
    )
    assert lab.as_agent("grep -rlsE '(signature|refresh|model)-secret' /home /etc/hermes /var/lib || true") == ""
    assert lab.sh("hermesctl actions --tool skill_view").count("on-the-lost-container") == 1


def test_a_snapshot_of_the_oldest_release_is_migrated(lab):
    oldest = snapshots(lab)[0]
    assert "has migrated the history and settings of 0.19.0" in lab.sh(f"hermesctl restore {oldest['id']} --yes")
    assert "from long ago" in str(lab.rows("SELECT content FROM messages"))
    assert "arXiv" in lab.ask(call("skill_view", name="arxiv"))


def test_the_installers_own_launcher_passes_nothing_over(lab):
    # In the agent's terminal, Hermes' own launcher leads the PATH.
    in_terminal = f"PATH=$(echo {HOME}/releases/*/.hermes/bin):$PATH HERMES_HOME={HOME}"
    lab.sh("rm /usr/local/bin/switch-model")
    assert "drift: A converge would link" in lab.as_agent(f"{in_terminal} hermesctl audit || true")
    lab.in_hermes(PUBLISH)
    lab.converge()
    assert (lab.sh("ls /home/hermes/.local/bin"), lab.converge().changed) == ("", 0)
