"""pve_grant, the pct connection and `up` from end to end, with real sshd and sudo.

The node is a copy of the container's files, with its own sshd and sudo, and a `pct` that enters the container proper.
"""

import json

import pytest

from hermes_host.commands import nodes as node_logs
from hermes_host.commands.try_ import services
from support import declare, newest_ansible, nodes, templates, tools
from support.lab import eventually

PCT = """\
#!/bin/sh
[ "$1" = exec ] || exec /usr/sbin/pct-double "$@"
shift 3
exec nsenter --target 1 --mount --root --wd env PATH=/usr/sbin:/usr/bin "$@"
"""
NODE = """\
systemctl disable --now ssh
mkdir /srv/node; cd /
tar -C / -c --exclude=var/log/journal bin etc lib* root sbin tmp usr var | tar -C /srv/node -x
mkdir -p /srv/node/etc/pve/nodes/corvus/lxc; ln -s nodes/corvus/lxc /srv/node/etc/pve/lxc
ln -s ../sbin/pct-double /srv/node/usr/bin/pvesh
systemd-run -u node -p RootDirectory=/srv/node -p MountAPIVFS=yes sh -c 'mkdir -p /run/sshd; exec /usr/sbin/sshd -De'
until ss -Hltn | grep -q :22; do sleep 0.1; done
"""


@pytest.fixture(scope="module")
def node(root):
    """One for both versions of Ansible. The newest comes first, as other tests start from nothing on the oldest."""
    container = templates.Sharing("node")
    container.remove()
    try:
        container.create(offline=True)
        services.start_scripted(container)
        container.run("sh", "-ec", NODE)
        container.put("/srv/node/usr/sbin/pct", PCT.encode(), 0o755)
        container.put("/srv/node/usr/sbin/pct-double", nodes.DOUBLE.encode(), 0o755)
        for guest in (208, 209):
            container.put(f"/srv/node/etc/pve/lxc/{guest}.conf", nodes.CONFIG.encode(), 0o640)
            container.put(f"/srv/node/guests/{guest}/disk", b"first")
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
        group = {"pve_nodes": {"hosts": {"corvus": node.connection() | {"pve_grant": granted}}}}
        (tmp_path / "nodes.json").write_text(json.dumps(group | {"hermes_hosts": {"hosts": agents or {}}}))
        return tools.attempt("ansible-playbook", "-i", "nodes.json", "hermes_host.agent.pve_grant", cwd=tmp_path)

    return grant


@pytest.fixture
def allowed(node):
    return lambda line: tools.attempt("ssh", "-l", "ops", *node.ssh()[1:], f"sudo -n {line}").returncode == 0


@pytest.mark.slow
def test_from_nothing_to_an_agent_that_answers(ansible, node, grant, allowed, cluster, fakepve_cafile, tmp_path):
    def hermes_host(*command):
        return tools.run("hermes-host", *command, cwd=tmp_path, env=cluster.env)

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
    else:  # once is enough for these, as the tests below take the oldest through a refusal and a revocation
        assert "exists already" in grant(user="root").stdout
        assert grant(pull_and_push_as_root_on_the_cluster=True).returncode == 0
        assert allowed("pct pull 209 a b")
        assert grant(revoked=True).returncode == 0
        assert not allowed("pct list")


@pytest.mark.slow
def test_the_account_goes_when_the_grant_has_another_user_or_is_deleted(node, grant, allowed, tmp_path):
    left = "cd /srv/node; grep -h hermes-grant etc/passwd; ls etc/*.d etc/cron.daily | grep hermes-grant || true"
    assert (grant().returncode, allowed("pct list")) == (0, True)
    assert allowed("pct exec 209 -- true")
    renamed = grant(user="other")
    assert (renamed.returncode, allowed("pct list")) == (0, False)
    assert "of 209 stays" in renamed.stdout
    assert "The key is not restricted" in renamed.stdout
    assert "ops" not in node.run("sh", "-c", left)
    (tmp_path / "nodes.json").write_text(json.dumps({"pve_nodes": {"hosts": {"corvus": node.connection()}}}))
    tools.run("ansible-playbook", "-i", "nodes.json", "hermes_host.agent.pve_grant", cwd=tmp_path)
    assert node.run("sh", "-c", left) == ""


@pytest.mark.slow
def test_a_guest_that_becomes_privileged_is_shut_at_once_and_the_agents_own_is_refused(node, grant, allowed):
    config = "/srv/node/etc/pve/nodes/corvus/lxc/208.conf"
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


@pytest.mark.slow
def test_the_node_snapshots_first_logs_each_command_and_only_the_owner_undoes_it(node, grant, allowed, tmp_path):
    def as_the_agent(line, *options, stdin=""):
        return tools.attempt("ssh", *options, "-l", "ops", *node.ssh()[1:], line, stdin=stdin)

    def snapshots():
        return node.attempt("grep", "-oP", r"^\[\K.*(?=\])", "/srv/node/etc/pve/lxc/208.conf").stdout.split()

    node.run("rm", "-rf", "/srv/node/var/log/hermes-grant")
    node.put("/srv/node/etc/pve/lxc/208.conf", nodes.CONFIG.encode())
    node.put("/srv/node/etc/pve/lxc/210.conf", f"{nodes.CONFIG}mp0: /tank,mp=/tank\n".encode())
    node.put("/srv/node/etc/pve/nodes/other/lxc/211.conf", nodes.CONFIG.encode())
    # This machine reaches the container from 10.0.2.2. The agent's own host is never asked.
    agents = {"hermes": {"lxc": {"node": "corvus", "vmid": 209, "ip": "10.0.2.2/24"}, "ansible_connection": "none"}}
    assert "210 cannot be snapshotted" in grant(agents, guests=[208, 210, 211]).stdout
    granted = grant(agents, guests=[208, 210, 211], snapshots={"except": [210]})
    assert "The key works only from 10.0.2.2." in granted.stdout, granted.output
    node.put("/root/key", (node.folder / "key").read_bytes(), 0o600)
    from_within = ["ssh", "-i/root/key", "-oBatchMode=yes", "-oStrictHostKeyChecking=no", "127.0.0.1"]
    assert [node.attempt(*from_within, "-l", user, "true").returncode for user in ("root", "ops")] == [0, 255]

    node.put("/srv/node/fails-snapshot", b"the pool is full")
    spellings = ["pct", "/usr/sbin/pct", "/sbin/pct", "-nHu root -p 'exec 210 -- ' -- pct", "-b pct"]
    lines = [f"sudo {each} exec 208 -- touch /ran" for each in spellings]
    lines += ["cd /usr/sbin; env -i /usr/bin/sudo ./pct exec 208 -- touch /ran"]
    assert as_the_agent("\n".join(lines)).stdout.count("the pool is full") == len(lines)
    others = ["pct exe 208", "pct exec 0208", "-s pct exec 208", "-i pct exec 208", "A=1 pct exec 208"]
    as_the_agent("\n".join(f"sudo {each} -- touch /ran" for each in others))
    assert (node.attempt("test", "-e", "/ran").returncode, allowed("pct exec 210 -- true")) == (1, True)
    node.run("rm", "/srv/node/fails-snapshot")

    piped = as_the_agent("sudo pct exec 208 -- sh -c 'cat; exit 7'", stdin="piped")
    assert (piped.stdout, piped.returncode) == ("piped", 7)
    assert as_the_agent("sudo pct exec 208 -- test -t 0", "-tt").returncode == 0
    assert as_the_agent(r"sudo pct exec 208 -- true $'\n    }\e\xff\"'").returncode == 0
    (name,) = snapshots()
    assert not any(allowed(f"pct {verb} 208 {name}") for verb in ("rollback", "delsnapshot"))
    direct = f"/usr/sbin/pct delsnapshot 208 {name} || cat /var/log/hermes-grant/ops.log"
    assert (as_the_agent(direct).returncode, snapshots()) == (1, [name])

    node.run("chroot", "/srv/node", "logrotate", "--force", "/etc/logrotate.d/hermes-grant-ops")
    assert allowed("pct list")
    (log,) = node_logs.logs([tmp_path / "nodes.json"], "hermes")
    told = [(each.arguments["command"], each.status, each.exit_code) for each in log.read(0)]
    assert told[0] == ("pct exec 208 -- touch /ran", "refused", None)
    assert told[-6:] == [
        ("pct exec 208 -- sh -c 'cat; exit 7'", "error", 7),
        ("pct exec 208 -- test -t 0", "ok", 0),
        ("pct exec 208 -- true '\\n    }\\x1b\ufffd\"'", "ok", 0),
        (f"pct rollback 208 {name}", "refused", None),
        (f"pct delsnapshot 208 {name}", "refused", None),
        ("pct list", "ok", 0),
    ]

    node.put("/srv/node/guests/208/disk", b"damaged")
    undone = tools.run("hermes-host", "undo", "-i", "nodes.json", "hermes", "208", "--yes", cwd=tmp_path)
    assert "exit 7   pct exec 208 -- sh -c" in undone
    assert (node.run("cat", "/srv/node/guests/208/disk"), undone.splitlines()[-1]) == ("first", "It is running.")
    assert (allowed("pct exec 208 -- true"), len(snapshots())) == (True, 2)
    node.run("sed", "-i", "s/^snaptime: .*/snaptime: 1/", "/srv/node/etc/pve/lxc/208.conf")
    on_the_node = ["systemd-run", "--wait", "-pRootDirectory=/srv/node", "-pMountAPIVFS=yes"]
    node.run(*on_the_node, "run-parts", "--regex=^hermes", "/etc/cron.daily")
    assert snapshots() == []
