"""pve_grant, the pct connection and `up` from end to end, with real sshd and sudo.

The node is a copy of the container's files, with its own sshd and sudo, and a `pct` that enters the container proper.
"""

import json

import pytest

from hermes_host.commands.try_ import services
from hermes_host.commands.try_.container import Container
from support import declare, newest_ansible, tools
from support.lab import eventually

PCT = """\
#!/bin/sh
[ "$1" = exec ] || exec echo pct "$@"
shift 3
exec nsenter --target 1 --mount --root --wd env PATH=/usr/sbin:/usr/bin "$@"
"""
NODE = """\
systemctl disable --now ssh
mkdir /srv/node; cd /
tar -C / -c --exclude=var/log/journal bin etc lib* root sbin tmp usr var | tar -C /srv/node -x
systemd-run -u node -p RootDirectory=/srv/node -p MountAPIVFS=yes sh -c 'mkdir -p /run/sshd; exec /usr/sbin/sshd -De'
until ss -Hltn | grep -q :22; do sleep 0.1; done
"""


@pytest.fixture(scope="module")
def node(root):
    """One for both versions of Ansible. The newest comes first, as other tests start from nothing on the oldest."""
    container = Container("node")
    container.remove()
    try:
        container.create(offline=True)
        services.start_scripted(container)
        container.run("sh", "-ec", NODE)
        container.put("/srv/node/usr/sbin/pct", PCT.encode(), 0o755)
        container.put("/srv/node/usr/bin/pvesh", b"#!/bin/sh\n", 0o755)
        yield container
    finally:
        container.remove()


@pytest.fixture(params=["2.22", "2.19"])
def ansible(request, monkeypatch):
    """The two ends of the range in pyproject.toml."""
    if request.param != "2.19":
        monkeypatch.setattr(tools, "BIN", newest_ansible.programs())
    assert f"[core {request.param}." in tools.run("ansible-playbook", "--version")
    return request.param


@pytest.fixture
def grant(node, tmp_path):
    def grant(agents=None, **changes):
        granted = {"key": (node.folder / "key.pub").read_text().strip(), "user": "ops", "guests": [209]} | changes
        nodes = {"pve_nodes": {"hosts": {"corvus": node.connection() | {"pve_grant": granted}}}}
        (tmp_path / "nodes.json").write_text(json.dumps(nodes | {"hermes_hosts": {"hosts": agents or {}}}))
        return tools.attempt("ansible-playbook", "-i", "nodes.json", "hermes_host.agent.pve_grant", cwd=tmp_path)

    return grant


@pytest.fixture
def allowed(node):
    return lambda line: tools.attempt("ssh", "-l", "ops", *node.ssh()[1:], f"sudo -n {line}").returncode == 0


@pytest.mark.slow
def test_from_nothing_to_an_agent_that_answers(ansible, node, grant, allowed, cluster, fakepve_cafile, tmp_path):
    def hermes_host(*command):
        return tools.run("hermes-host", *command, cwd=tmp_path, env=cluster.env)

    assert "exists already" in grant(user="root").stdout
    first = grant()
    assert first.returncode == 0, first.output
    assert "changed=0" in grant().stdout.split("corvus  ")[-1].splitlines()[0]
    assert all(map(allowed, ["pct list", "pct status 209", "pct exec 209 -- true", "pvesh get /nodes"]))
    beyond = [
        "pct exec 2090 -- true",
        "pct exec 209 true",
        "pct status 209 -v",
        "pct pull 209 a b",
        "pvesh get /access",
    ]
    assert list(filter(allowed, [*beyond, "pvesh set /nodes", "true"])) == []

    through = {"ansible_connection": "hermes_host.agent.pct", "ansible_user": "ops", "ansible_ssh_user": "ops"}
    container = {"lxc": {"node": "corvus", "vmid": 209, "ip": "dhcp"}, "hermes_proxmox_ca": fakepve_cafile}
    container["hermes_ssh"] = {"inbound": False}
    tools.write_inventory(
        tmp_path / "inventory/hosts.yaml", hermes=declare.lean() | container | node.connection() | through
    )
    node.run("rm", "-f", "/usr/local/bin/switch-model")  # so that the second version, too, has work to do
    node.run("systemctl", "restart", "node")  # and has to log in, as this ends the connection that the first has kept
    eventually(lambda: ":22" in node.run("ss", "-Hltn"))
    logins = "journalctl --sync; journalctl -u node | grep -c 'Accepted publickey' || true"
    before = int(node.run("sh", "-c", logins))
    assert "Connected: telegram" in hermes_host("up", "--yes")
    assert int(node.run("sh", "-c", logins)) - before == 3  # the wait, the whole converge, and its progress
    assert node.run("systemctl", "show", "--value", "--property=LoadState", "ssh") == "masked\n"
    assert node.attempt("sh", "-c", "command -v sudo").returncode != 0
    assert "You said: it's $HOME" in hermes_host("ssh", "hermes", "scripted", "say", "it's $HOME")
    assert "telegram connected  mine on custom" in hermes_host("status")
    assert "it's $HOME" in hermes_host("logs", "hermes", "--since", "10m")
    if ansible == "2.19":  # these do not go through Ansible
        assert "onnected" in hermes_host("restart", "hermes")
        # Nobody has asked for the health check here, so the timer has.
        eventually(lambda: node.attempt("test", "-s", "/run/hermes-host-check.json").returncode == 0)

    assert grant(pull_and_push_as_root_on_the_cluster=True).returncode == 0
    assert allowed("pct pull 209 a b")
    assert grant(revoked=True).returncode == 0
    assert not allowed("pct list")


@pytest.mark.slow
def test_the_account_goes_when_the_grant_has_another_user_or_is_deleted(node, grant, allowed, tmp_path):
    left = "cd /srv/node; grep -h hermes-grant etc/passwd; ls etc/sudoers.d etc/pam.d | grep hermes-grant || true"
    assert (grant().returncode, allowed("pct list")) == (0, True)
    assert (grant(user="other").returncode, allowed("pct list")) == (0, False)
    assert "ops" not in node.run("sh", "-c", left)
    (tmp_path / "nodes.json").write_text(json.dumps({"pve_nodes": {"hosts": {"corvus": node.connection()}}}))
    tools.run("ansible-playbook", "-i", "nodes.json", "hermes_host.agent.pve_grant", cwd=tmp_path)
    assert node.run("sh", "-c", left) == ""


@pytest.mark.slow
def test_a_guest_that_becomes_privileged_is_shut_at_once_and_the_agents_own_is_refused(node, grant, allowed):
    config = "/srv/node/etc/pve/nodes/corvus/lxc/208.conf"
    node.run("mkdir", "-p", config.rpartition("/")[0])
    node.put(config, b"unprivileged: 1\n", 0o640)
    agents = {"hermes": {"lxc": {"vmid": 209}}}
    first = grant(agents, guests=[208])
    assert (first.returncode, allowed("pct exec 208 -- true")) == (0, True), first.output
    node.put(config, b"arch: amd64\n", 0o640)
    assert not allowed("pct exec 208 -- true")
    node.put(config, b"unprivileged: 1\n", 0o640)
    assert allowed("pct exec 208 -- true")
    assert "209 is the agent's own container" in grant(agents, guests=[208, 209]).stdout
    assert not allowed("pct exec 209 -- true")
    assert not allowed("pct list")
