"""First converges on the later releases, each in a container of its own."""

import pytest
import yaml

from hermes_host.commands.trial.scripted import OWNER
from hermes_host.declaration.pins import releases
from support import forge, roles, scenario, shared_bot, tools, upstream
from support.lab import HOME, Lab

pytestmark = [pytest.mark.slow, pytest.mark.later]

# As the installer does without our setting.
PUBLISH = """
from pathlib import Path
from hermes_cli import _launchers
_launchers._publish_conveniences(Path(_launchers.__file__).parents[1], Path.home() / ".local/bin", ["hermes"])
"""


@pytest.fixture
def lab(root, tmp_path):
    with scenario.temporary("fresh") as container:
        upstream.serve(container)
        yield Lab("upgrade", tmp_path, container.name)


def test_the_inventory_that_init_writes_gives_an_agent_that_answers(lab, tmp_path):
    folder = tmp_path / "lab"
    tools.run("hermes-host", "init", folder)
    inventory, variables = folder / "inventory/hosts.yaml", folder / "inventory/group_vars/hermes_hosts"
    assert f"hermes_version: {releases.FOR_A_NEW_HOST}\n" in inventory.read_text()
    filled_in = inventory.read_text().replace("192.0.2.10", lab.container.name).replace('["1"]', f'["{OWNER}"]')
    inventory.write_text(filled_in)
    (variables / "vault.yaml").write_text("vault_openrouter_key: router-secret\nvault_telegram_token: '1:bot-secret'\n")
    tools.run("ansible-vault", "encrypt", variables / "vault.yaml", cwd=folder)
    stand_ins = {
        "hermes_tools": {"tofu": False, "fj": False},  # their vendors cannot be reached
        "hermes_config": {"platforms": lab.settings["hermes_config"]["platforms"]},
        "hermes_env": lab.settings["hermes_env"] | {"OPENROUTER_BASE_URL": "http://127.0.0.1:18080/v1"},
    }
    stand_ins |= upstream.declared(releases.FOR_A_NEW_HOST) | lab.container.connection()
    (variables / "stand-ins.yaml").write_text(yaml.safe_dump(stand_ins))

    assert "The audit passes. Connected: telegram" in tools.run("hermes-host", "up", "--yes", cwd=folder)
    assert releases.FOR_A_NEW_HOST in lab.sh("hermes --version")
    assert "model deepseek/deepseek-v4-pro. You said: good morning" in lab.ask("good morning")
    assert lab.audit("--deep") == []


def test_a_release_that_installs_itself_with_a_brain(lab):
    lab.settings |= upstream.declared("0.22.2")
    forge.set_up(lab)
    lab.converge(tags="toolchain")
    upstream.provide_downloads(lab.container)
    lab.converge()
    shared_bot.works(lab, "0.22.2")
    assert (
        forge.git(lab, "brain", "show main:SOUL.md")
        == (roles.FOLDER / "brain/files/starter/SOUL.md").read_text().strip()
    )
    assert lab.sh(f"cat {HOME}/.env; ls /home/hermes/.local/bin 2>&- || true") == ""
    assert "max_turns" not in lab.config()["agent"]

    # In the agent's terminal, Hermes' own launcher leads the PATH.
    in_terminal = f"PATH=$(echo {HOME}/releases/*/.hermes/bin):$PATH HERMES_HOME={HOME}"
    lab.sh("rm /usr/local/bin/switch-model")
    assert "drift: A converge would link" in lab.as_agent(f"{in_terminal} hermesctl audit || true")
    lab.in_hermes(PUBLISH)
    lab.converge()
    assert (lab.sh("ls /home/hermes/.local/bin"), lab.converge().changed) == ("", 0)
