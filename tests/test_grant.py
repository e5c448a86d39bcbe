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


ONE, TWO = grant.Agent("one", 209, "192.0.2.9"), grant.Agent("two", 210, "192.0.2.10")
BY_DHCP = grant.Agent.of("three", {("lxc", "ip"): "dhcp"}.get)
BY_IPV6 = {("lxc", "ip"): "192.0.2.9/24", ("hermes_ssh", "hosts"): {"corvus": {}}}
BY_IPV6 |= {("hermes_ssh", "hosts", "corvus", "host"): "2001:db8::2"}


@pytest.mark.parametrize(
    ("agents", "written", "addresses"),
    [
        ([ONE], {}, "192.0.2.9"),
        ([ONE, TWO], {}, "192.0.2.9,192.0.2.10"),
        ([ONE, TWO, BY_DHCP], {"host": "two"}, "192.0.2.10"),
        ([BY_DHCP], {"from": ["2001:DB8::9", "192.0.2.0/255.255.255.0"]}, "2001:db8::9,192.0.2.0/24"),
        ([ONE], {"from": "198.51.100.1"}, "198.51.100.1"),
        ([ONE, BY_DHCP], {}, None),
        ([grant.Agent.of("existing", {}.get)], {}, None),
        ([grant.Agent.of("one", BY_IPV6.get)], {}, None),
        ([], {}, None),
    ],
)
def test_the_key_works_only_from_the_agents_address_or_the_owner_is_told(agents, written, addresses):
    wanted = grant.compiled({"key": KEY} | written, agents, node=["corvus"])
    assert wanted["authorized_keys"] == "restrict,pty" + (f',from="{addresses}"' if addresses else "") + f" {KEY}\n"
    assert ("works only from" if addresses else "is not restricted") in wanted["note_on_the_key"]


@pytest.mark.parametrize(
    "wrong",
    [
        *({"from": each} for each in ([], "*", "lab.example", "192.0.2.9/24", 9, '::1%a",command="id', "::ffff:1:1")),
        *({"snapshots": each} for each in ({"except": [210]}, {"keep": 0}, {"minutes": True}, {"minute": 5}, "no way")),
        {"host": "nobody"},
    ],
)
def test_a_wrong_address_host_or_limit_is_bad_input(wrong):
    with pytest.raises(BadInput, match=f"pve_grant: {next(iter(wrong))}"):
        grant.compiled({"key": KEY, "guests": [208]} | wrong, [ONE])


@pytest.mark.parametrize(
    ("snapshots", "words"),
    [
        (None, "60 3 7 208 210"),
        (True, "60 3 7 208 210"),
        ({"minutes": 5, "keep": 1, "days": 2, "except": 210}, "5 1 2 208"),
        ({"except": [208, 210]}, ""),
        (False, ""),
    ],
)
def test_snapshots_are_on_unless_they_are_turned_off(snapshots, words):
    pam = grant.compiled({"key": KEY, "guests": [208, 210], "snapshots": snapshots})["pam"]
    assert pam.partition("guest_snapshots.py before hermes ")[2].partition("\n")[0] == words
