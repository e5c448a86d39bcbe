"""`plan`, and the first half of `up`, against fakepve."""

import json
import shlex

import pytest
import yaml

from hermes_host.commands import provision
from hermes_host.inventory import fleet
from hermes_host.proxmox import grant, preflight, snapshots, summary, tofu
from hermes_host.proxmox.cluster import connect
from hermesctl.base.errors import Failure
from support import tools
from support.proxmox import TOKEN

KEY = "ssh-ed25519 AAAA me"


@pytest.fixture
def run(tmp_path, cluster, fakepve_cafile):
    def run(*command, env=None, host=None, **lxc):
        declared = {
            "lxc": {"node": "corvus", "vmid": 209, "ip": "dhcp", "ssh_keys": [KEY]} | lxc,
            "hermes_models": [{"provider": "openai-codex", "model": "m"}],
            "hermes_proxmox_ca": fakepve_cafile,
            "ansible_ssh_executable": str(tmp_path / "ssh"),
        }
        tools.write_inventory(tmp_path / "inventory/hosts.yaml", hermes=declared | (host or {}))
        result = tools.attempt(*command, cwd=tmp_path, env=cluster.env | (env or {}))
        assert "Traceback" not in result.output
        assert "token-secret" not in result.output
        return result

    (tmp_path / "ssh").write_text(f'#!/bin/sh\necho "$@" >>{tmp_path}/ssh.log\necho "sudo: not today" >&2\nexit 255\n')
    (tmp_path / "ssh").chmod(0o755)
    return run


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        ({"env": {"PROXMOX_VE_API_TOKEN": f"{TOKEN}=wrong"}}, 1, "rejected the credentials"),
        ({"env": {"PROXMOX_VE_API_TOKEN": "token-secret"}}, 2, "pveum user token add"),
        ({"env": {"PROXMOX_VE_ENDPOINT": "https://127.0.0.1:1"}}, 1, "cannot be reached"),
        ({"host": {"hermes_proxmox_ca": None}}, 1, "certificate cannot be verified"),
        ({"host": {"hermes_proxmox_ca": "nowhere.pem"}}, 2, "must name one file that exists"),
        ({"node": "corvos"}, 1, "Did you mean corvus?"),
    ],
)
def test_a_cluster_that_cannot_be_asked(run, change, status, message):
    result = run("hermes-host", "plan", **change)
    assert (result.returncode, message in result.stderr) == (status, True), result.output


def test_all_problems_come_at_once(run, cluster):
    cluster.add_ct(209, node="pve1")
    wrong = {
        "storage": "local",
        "bridge": "vmbr9",
        "template": "local:vztmpl/no.tar.zst",
        "ssh_keys": [],
        "firewall": True,
    }
    said = run("hermes-host", "plan", **wrong).stderr
    for message in ("vmid: is taken", "no active storage local", "no bridge vmbr9", "pveam download local no.tar.zst"):
        assert message in said
    assert "let nobody in" in said
    assert "keep you out" in said
    assert " plan " not in said


def test_an_offline_node_and_a_container_to_adopt(run, cluster):
    cluster.add_ct(209, name="hermes", node="corvus")
    cluster.set_node_offline("corvus")
    said = run("hermes-host", "plan").stderr
    assert "corvus is offline" in said
    assert f"import '{tofu.container_address('hermes')}' corvus/209" in said


def test_the_pveum_lines_are_all_that_the_token_needs(run, cluster):
    cluster.grant("tofu@pve", "/vms", "VM.Audit")
    lines = [shlex.split(line) for line in run("hermes-host", "plan").stderr.splitlines() if "    pveum" in line]
    assert lines[1] == [
        "pveum",
        "acl",
        "modify",
        "/vms",
        "--roles",
        "HermesGuest",
        "--users",
        "tofu@pve",
        "--tokens",
        TOKEN,
    ]
    for role, acl in zip(lines[::2], lines[1::2], strict=True):
        cluster.grant("tofu@pve", acl[3], *role[5].split(","))
    result = run("hermes-host", "plan")
    assert "hermes: create the container (209 on corvus, 2 cores, 4096 MiB, 20 GiB)" in result.stdout, result.output


def test_up_asks_first_and_carries_on_after_a_failure(run, cluster, tmp_path):
    state = tmp_path / "inventory/hosts.tfstate"
    assert "confirm with --yes" in run("hermes-host", "up").stderr
    assert not state.exists()
    fixed = {"ip": "192.0.2.9/24"}
    assert "cannot be reached: sudo: not today" in run("hermes-host", "up", "--yes", **fixed).stderr
    assert "-l root -- 192.0.2.9 " in (tmp_path / "ssh.log").read_text()

    run("tofu", "-chdir=inventory/.tofu/hosts", "taint", tofu.container_address("hermes"), **fixed)
    assert "was cut short" in run("hermes-host", "plan", **fixed).stderr
    assert "are as declared" in run("hermes-host", "up", "--yes", **fixed).stdout

    [change] = json.loads(run("hermes-host", "plan", "--json", cores=4, **fixed).stdout)["changes"]
    assert (change["details"], change["reboots"]) == (["cpu.cores 2 -> 4"], False)
    assert "This reboots the guest" in run("hermes-host", "plan", memory=8192, **fixed).stdout
    before = state.read_text()
    assert "never deletes a container" in run("hermes-host", "up", "--yes", disk=10, **fixed).stderr
    assert state.read_text() == before
    docker = {"host": {"hermes_sandbox": "docker"}, **fixed}
    guest = cluster.add_ct(209, node="corvus")
    assert "pct set 209 --features nesting=1,keyctl=1" in run("hermes-host", "plan", **docker).stderr
    guest.config["features"] = "nesting=1,keyctl=1"
    assert run("hermes-host", "plan", **docker).returncode == 0
    guest.node = "pve1"
    assert "container 209 is on pve1" in run("hermes-host", "plan", **fixed).stderr


def test_a_named_host_is_planned_and_made_alone(run, cluster, tmp_path):
    run("true", ip="192.0.2.9/24")
    inventory = tmp_path / "inventory/hosts.yaml"
    first = yaml.safe_load(inventory.read_text())["hermes_hosts"]["hosts"]["hermes"]
    tools.write_inventory(inventory, hermes=first, other=first | {"lxc": first["lxc"] | {"vmid": 210, "ip": "dhcp"}})

    def hermes_host(*command):
        return tools.attempt("hermes-host", *command, cwd=tmp_path, env=cluster.env).stdout

    assert "other" not in hermes_host("up", "--yes", "hermes")
    shown = json.loads(hermes_host("diff", "--json"))
    assert {each["host"] for each in shown["changes"]} == {"other"}
    assert [(each["is_new"], bool(each["error"])) for each in shown["hosts"]] == [(False, True), (True, False)]
    assert json.loads(hermes_host("plan", "--json", "hermes"))["changes"] == []


def test_state_goes_to_a_backend_of_ones_own(run, tmp_path):
    (tmp_path / "inventory").mkdir()
    (tmp_path / "inventory/backend.tf").write_text(
        f'terraform {{\n  backend "local" {{ path = "{tmp_path}/own" }}\n}}\n'
    )
    run("hermes-host", "up", "--yes", ip="192.0.2.9/24")
    assert [path.name for path in tmp_path.rglob("*") if path.is_file() and b'"vm_id":209' in path.read_bytes()] == [
        "own"
    ]


def test_an_address_from_dhcp_is_asked_of_the_cluster(run, cluster, tmp_path):
    assert "missing" in run("hermes-host", "status").stdout
    cluster.add_ct(209, node="corvus", status="running", config={"net0": "name=eth0,bridge=vmbr0,ip=192.0.2.77/24"})
    run("hermes-host", "ssh", "hermes", "echo", "a b", "--json")
    assert (tmp_path / "ssh.log").read_text() == "-l root -- 192.0.2.77 echo 'a b' --json\n"
    run("ansible-playbook", "-i", "inventory/hosts.yaml", "hermes_host.agent.site")
    assert " 192.0.2.77 " in (tmp_path / "ssh.log").read_text().splitlines()[-1]
    result = run("hermes-host", "status")
    assert (result.returncode, "corvus/209 running" in result.stdout) == (1, True)


def test_the_wait_for_a_guest_ends(tmp_path):
    declared = {"hermes_models": [{"provider": "openai-codex", "model": "m"}], "ansible_ssh_executable": "/bin/false"}
    with pytest.raises(Failure, match="cannot be reached"):
        provision.wait_for(fleet.one(tools.write_inventory(tmp_path / "hosts.yaml", one=declared), None), seconds=0)


def test_a_plan_that_deletes_is_refused_even_without_the_modules_guard():
    with pytest.raises(Failure, match="the plan deletes"):
        summary.of([{"address": "a", "type": tofu.CONTAINER, "change": {"actions": ["delete", "create"]}}])


@pytest.mark.parametrize(
    "wrong",
    [{"guests": ["20*"]}, {"user": "a ALL"}, {"api_paths": ["/nodes/*"]}, {"key": f"{KEY}\n{KEY}"}, {"pull": True}],
)
def test_nothing_but_names_and_numbers_reaches_sudoers(wrong):
    with pytest.raises(Failure, match=f"pve_grant: {next(iter(wrong))}"):
        grant.compiled({"key": KEY} | wrong)


def test_an_upgrade_takes_a_snapshot_and_keeps_two_and_a_refusal_is_a_warning(run, cluster, tmp_path, monkeypatch):
    run("true")
    host = fleet.one(tmp_path / "inventory/hosts.yaml", None)
    assert snapshots.before_upgrade(host) == []
    for name, value in cluster.env.items():
        monkeypatch.setenv(name, value)
    assert snapshots.before_upgrade(host)[0].startswith("Warning")
    cluster.add_ct(209, node="corvus")
    path, connection = "nodes/corvus/lxc/209/snapshot", connect([host])
    for name in ("mine", "hermes-host-1", "hermes-host-19"):
        connection.task("post", path, snapname=name)
    taken = snapshots.before_upgrade(host)[0].split()[-1].removesuffix(".")
    assert {each["name"] for each in connection.get(path)} == {"current", "mine", "hermes-host-19", taken}


def test_an_old_cluster(run, cluster, tmp_path, monkeypatch):
    run("true")
    for name, value in cluster.env.items():
        monkeypatch.setenv(name, value)
    hosts = [fleet.one(tmp_path / "inventory/hosts.yaml", None)]
    connection = connect(hosts)
    # fakepve's answers to these two are fixed.
    old = {"version": {"version": "7.4.1"}, "versions": [{"Package": "pve-container", "OldVersion": "6.0.9"}]}
    get = connection.get
    connection.get = lambda path, /, **parameters: old.get(path.split("/")[-1]) or get(path, **parameters)
    first, second = preflight.check(connection, hosts, tofu.Workspace(tmp_path, None), managed=[])
    assert ("7.4.1 is too old" in first.message, "pve-container is too old" in second.message) == (True, True)


def test_what_plan_and_ssh_cannot_do_without(run):
    assert "OpenTofu 1.8 or later is needed" in run(f"{tools.BIN}/hermes-host", "plan", env={"PATH": "/none"}).stderr
    assert "ssh cannot reach it" in run("hermes-host", "ssh", "hermes", host={"ansible_connection": "local"}).stderr
    no_id = {"ansible_connection": "hermes_host.agent.pct", "lxc": None}
    assert "or proxmox_vmid" in run("hermes-host", "ssh", "hermes", host=no_id).stderr
