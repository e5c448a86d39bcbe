"""Which guests pve_grant refuses. test_through_the_node.py has the playbook, and sudo's own check."""

import importlib.util

import pytest

from hermes_host.proxmox import grant
from hermesctl.base import files
from hermesctl.base.errors import BadInput
from support import tools

KEY = "ssh-ed25519 AAAA hermes"
SAFE = "arch: amd64\nunprivileged: 1\n"


@pytest.fixture
def check(tmp_path, capsys):
    """Run the node's check on guest 208 as the playbook does, and give what it prints."""
    spec = importlib.util.spec_from_file_location("check", tools.ROOT / "roles/pve_grant/files/check_guests.py")
    script = importlib.util.module_from_spec(spec)
    exec(spec.loader.get_source("check"), vars(script))  # an import would leave bytecode in the role
    script.NODES, script.PCT = tmp_path / "nodes", str(tmp_path / "pct")
    (tmp_path / "lxc").symlink_to("nodes/corvus/lxc")

    def check(config=SAFE, node="corvus", agents=(), key_inside=""):
        files.write(tmp_path / f"nodes/{node}/lxc/208.conf", config)
        files.write(tmp_path / "pct", f"#!/bin/sh\necho '{key_inside}'\n", 0o755)
        named = [grant.Agent(f"agent{vmid}", vmid) for vmid in agents]
        status = script.main(grant.compiled({"key": KEY, "guests": [207, 208]}, named)["to_check"])
        said = capsys.readouterr().out
        assert status == bool(said)
        return said

    return check


@pytest.mark.parametrize(
    "config",
    [
        "arch: amd64\n",
        "unprivileged: 0\n",
        "#unprivileged: 1\n\n[before]\nunprivileged: 1\n",
        SAFE + "lxc.idmap: u 0 0 65536\n",
    ],
)
@pytest.mark.parametrize("node", ["corvus", "other"])
def test_a_privileged_guest_is_refused(check, config, node):
    assert "208 is privileged" in check(config, node)


def test_an_unprivileged_guest_passes_and_so_does_one_that_is_yet_to_be_made(check):
    assert check(SAFE + "lxc.idmap: u 0 100000 1000\nlxc.idmap: u 1000 1000 1\n\n[old]\nunprivileged: 0\n") == ""


def test_the_agents_own_container_is_refused_and_another_agents_is_not(check):
    assert "208 is the agent's own" in check(agents=[208])
    assert "208 holds the agent's key" in check(key_inside="ssh-ed25519 AAAA renamed")
    assert "208 may be the agent's own" in check(agents=[208, 209])
    assert check(agents=[208, 209], key_inside="ssh-ed25519 BBBB hermes") == ""


def test_only_the_accounts_that_a_grant_has_made_are_revoked():
    homes = {user: f"/var/lib/hermes-grant/{user}" for user in ("hermes", "old", "second")} | {"ops": "/home/ops"}
    passwd = "".join(f"{user}:x:1:1::{home}:/bin/bash\n" for user, home in homes.items())
    blobs = {"hermes": "AAAA", "old": "AAAA", "second": "AAAAB", "ops": "AAAA"}
    line = "/var/lib/hermes-grant/{}/.ssh/authorized_keys:restrict,pty ssh-ed25519 {} comment\n"
    keys = "".join(line.format(*each) for each in blobs.items())

    def revoked(written):
        return [account["user"] for account in grant.compiled(written, passwd=passwd, keys=keys)["to_revoke"]]

    assert revoked({"key": KEY}) == ["old"]
    assert revoked({"key": KEY, "revoked": True}) == ["old", "hermes"]
    assert revoked(None) == ["hermes", "old", "second"]
    with pytest.raises(BadInput, match="is not set"):
        grant.compiled(None, passwd="ops:x:1:1::/home/ops:/bin/bash")
