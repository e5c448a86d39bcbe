"""The first converge of a new user."""

import pytest
import yaml

from hermes_host.commands.trial.scripted import OWNER
from hermes_host.declaration.pins import releases
from support import scenario, tools, upstream
from support.lab import Lab

pytestmark = [pytest.mark.slow, pytest.mark.later]


@pytest.fixture
def lab(root, tmp_path):
    with scenario.temporary("fresh") as container:
        upstream.serve(container)
        scenario.spare_npx(container)
        yield Lab("upgrade", tmp_path, container.name)


def test_the_inventory_that_init_writes_gives_an_agent_that_answers(lab, tmp_path):
    folder = tmp_path / "lab"
    tools.run("hermes-host", "init", folder)
    inventory, variables = folder / "inventory/hosts.yaml", folder / "inventory/group_vars/hermes_hosts"
    assert f"hermes_version: {releases.FOR_A_NEW_HOST}\n" in inventory.read_text()
    filled_in = inventory.read_text().replace("192.0.2.10", lab.container.name).replace('["1"]', f'["{OWNER}"]')
    updates = "        security_updates: true\n"
    unreachable = "        tofu: false\n        fj: false\n"  # their vendors cannot be reached
    inventory.write_text(filled_in.replace(updates, updates + unreachable))
    (variables / "vault.yaml").write_text("vault_openrouter_key: router-secret\nvault_telegram_token: '1:bot-secret'\n")
    tools.run("ansible-vault", "encrypt", variables / "vault.yaml", cwd=folder)
    stand_ins = {
        "hermes_config": {"platforms": lab.settings["hermes_config"]["platforms"]},
        "hermes_env": lab.settings["hermes_env"] | {"OPENROUTER_BASE_URL": "http://127.0.0.1:18080/v1"},
    }
    stand_ins |= upstream.declared(releases.FOR_A_NEW_HOST) | lab.container.connection()
    (variables / "stand-ins.yaml").write_text(yaml.safe_dump(stand_ins))

    assert "The audit passes. Connected: telegram" in tools.run("hermes-host", "up", "--yes", cwd=folder)
    assert releases.FOR_A_NEW_HOST in lab.sh("hermes --version")
    assert "model deepseek/deepseek-v4-pro. You said: good morning" in lab.ask("good morning")
    assert lab.audit("--deep") == []
    assert lab.sh("systemctl is-active apt-daily-upgrade.timer") == "active"
    assert lab.exposure() <= 1.8, "this host has no browser"
