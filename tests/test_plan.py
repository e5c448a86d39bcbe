"""`plan`, and the first half of `up`, until a container is there: with the real provider and a simulated cluster."""

import json
import os
import re
import urllib.request

import pytest
import yaml

from hermes_host.commands import provision
from hermes_host.declaration import pins
from hermes_host.inventory import fleet
from hermes_host.proxmox import grant, preflight, snapshots, summary, tofu
from hermes_host.proxmox.cluster import connect
from hermesctl.base.errors import Failure
from support import tools
from support.cluster import SECRET, TOKEN

KEY = "ssh-ed25519 AAAA me"
NEWER = pins.TEMPLATE_URL.replace("13.6-1", "13.10+b1")


@pytest.fixture
def ask(owner, cluster, monkeypatch):
    """What the check of the cluster says of a first plan."""

    def ask(host=None, **lxc):
        owner.declare(host, **lxc)
        hosts = [fleet.one([owner.inventory], None)]
        problems, _ = preflight.check(connect(hosts), hosts, tofu.Workspace(owner.inventory, None), {})
        return "\n".join(f"{'warning' if each.is_warning else 'error'}: {each}" for each in problems)

    for name, value in (cluster.env | {"no_proxy": "*"}).items():
        monkeypatch.setenv(name, value)
    return ask


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        ({"env": {"PROXMOX_VE_API_TOKEN": f"{TOKEN}=wrong"}}, 1, "rejected the credentials"),
        ({"env": {"PROXMOX_VE_API_TOKEN": "no-token"}}, 2, "pveum user token add"),
        ({"env": {"PROXMOX_VE_ENDPOINT": "https://127.0.0.1:1"}}, 1, "cannot be reached"),
        ({"env": {"PROXMOX_VE_API_TOKEN": f"{TOKEN}=a\u2019"}}, 2, "not in that form"),
        ({"env": {"PROXMOX_VE_ENDPOINT": f"https://root:{SECRET}@127.0.0.1:1"}}, 2, "with only a host and a port"),
        ({"host": {"hermes_proxmox_ca": None}}, 1, "certificate cannot be verified"),
        ({"host": {"hermes_proxmox_ca": "nowhere.pem"}}, 2, "must name one file that exists"),
        ({"node": "corvos"}, 1, "Did you mean corvus?"),
    ],
)
def test_a_cluster_that_cannot_be_asked(owner, change, status, message):
    result = owner.plan(**change)
    assert (result.returncode, message in result.stderr) == (status, True), result.output


def test_all_problems_come_at_once(ask, cluster):
    cluster.add_ct(209, node="pve1")
    cluster.version, cluster.pve_container, cluster.name_server = "7.4.1", "6.0.9", "100.100.100.100"
    wrong = {"storage": "local", "bridge": "vmbr9", "template": "local:vztmpl/no.tar.zst", "ssh_keys": []}
    said = ask({"hermes_sandbox": "docker"}, **wrong, firewall=True)
    for message in (
        *("vmid: is taken", "no active storage local", "no bridge vmbr9", "pveam download local no.tar.zst"),
        *("let nobody in", "keep you out", "7.4.1 is too old", "pve-container is too old", "Docker needs keyctl"),
        *("would copy 100.100.100.100", r"error: \S+ lxc.firewall: does nothing, as the datacenter's firewall is off"),
    ):
        assert re.search(message, said), said
    cluster.set_node_offline("corvus")
    assert "corvus is offline" in ask()


def test_a_token_without_rights_gets_all_advice_in_one_round(owner, ask, cluster):
    """A ZFS install from the ISO, with a VNet, a taken id, and a template that has vanished."""
    cluster.storages["local-zfs"] = cluster.storages.pop("local-lvm") | {"type": "zfspool", "pool": "rpool/data"}
    cluster.version, cluster.vnets["lab"] = "9.0.3", "home"
    cluster.templates = {NEWER: "a" * 128, NEWER.replace("13.10", "13.11").replace("amd64", "arm64"): "b" * 128}
    cluster.add_ct(209, node="pve1")
    cluster.take_all_rights()
    owner.lxc |= {"bridge": "lab", "vlan": 20}
    said = ask()
    for advice in ("Set storage: local-zfs", "No-Subscription", "is taken; 100 is free", "name servers were skipped"):
        assert advice in said
    paths = [line.split()[2] for line in cluster.pveum(said) if line.startswith("acl")]
    assert paths == ["/vms/100", "/storage/local-zfs", "/sdn/zones/home/lab/20", "/nodes/corvus", "/storage/local"]
    newer = yaml.safe_load(re.search(r"Set in lxc:((\n .*){2})", said)[1])
    assert "error" in ask(storage="local-zfs", vmid=100).partition("template_url: cannot be fetched")[0]
    assert "warning" not in owner.up(storage="local-zfs", vmid=100, **newer)
    assert cluster.ct(100).config["rootfs"].startswith("local-zfs:")


def test_a_grant_holds_all_that_its_path_needs_and_a_role_is_added_once(ask, cluster):
    cluster.take_all_rights()
    cluster.pveum(ask().replace("/vms/209 --roles HermesGuest,HermesSnapshot", "/vms --roles HermesGuest"))
    cluster.roles["HermesSnapshot"] = {"VM.Backup"}
    assert "error" not in ask()
    said = ask(firewall=True, ssh_from=["192.0.2.7"])
    assert "No snapshot will be taken" in said
    assert re.search(r"(?s)error: .* lacks Sys.Audit on /\.", said), said
    cluster.pveum(said)
    assert ask() == ""
    assert not cluster.allowed(TOKEN, "/nodes/pve1", "Sys.Audit")


def test_up_asks_first_and_carries_on_after_a_failure(owner):
    owner.declare()
    assert "confirm with --yes" in owner.run("hermes-host", "up").stderr
    assert not owner.inventory.with_suffix(".tfstate").exists()
    assert "hermes: create the container (209 on corvus, 2 cores, 4096 MiB, 20 GiB)" in owner.up(search_domain="lan")
    owner.run("tofu", "-chdir=inventory/.tofu/hosts", "taint", tofu.Addresses("hermes").container)
    assert "was cut short" in owner.plan().stderr
    assert "are as declared" in owner.up()


def test_a_named_host_is_planned_and_made_alone(owner):
    first = {"lxc": owner.lxc} | owner.host
    tools.write_inventory(owner.inventory, hermes=first, other=first | {"lxc": owner.lxc | {"vmid": 210}})
    assert "other" not in owner.run("hermes-host", "up", "--yes", "hermes").stdout
    shown = json.loads(owner.run("hermes-host", "diff", "--json").stdout)
    assert {each["host"] for each in shown["changes"]} == {"other"}
    assert [(each["is_new"], bool(each["error"])) for each in shown["hosts"]] == [(False, True), (True, False)]
    assert json.loads(owner.run("hermes-host", "plan", "--json", "hermes").stdout)["changes"] == []


def test_state_goes_to_a_backend_of_ones_own(owner, tmp_path):
    (tmp_path / "inventory").mkdir()
    (tmp_path / "inventory/backend.tf").write_text(
        f'terraform {{\n  backend "local" {{ path = "{tmp_path}/own" }}\n}}\n'
    )
    owner.up()
    states = [path.name for path in tmp_path.rglob("*") if path.is_file() and b'"vm_id":209' in path.read_bytes()]
    assert set(states) - {"own.backup"} == {"own"}


def test_a_folder_has_a_state_that_ansible_passes_over_and_that_its_file_shares(owner):
    owner.declare()
    owner.inventory.write_text(yaml.safe_dump({"all": {"children": yaml.safe_load(owner.inventory.read_text())}}))
    (owner.folder / "ansible.cfg").write_text("[inventory]\nany_unparsed_is_failed = true\n")
    assert "sudo: not today" in owner.run("hermes-host", "up", "--yes", "-i", "inventory").stderr
    assert owner.run("ansible-inventory", "--graph", "-i", "inventory").returncode == 0
    assert "are as declared" in owner.run("hermes-host", "plan").stdout


def test_an_address_from_dhcp_is_asked_of_the_cluster(owner, cluster, tmp_path):
    owner.declare()
    assert "missing" in owner.run("hermes-host", "status").stdout
    cluster.add_ct(209, node="corvus", status="running", config={"net0": "name=eth0,bridge=vmbr0,ip=dhcp"})
    owner.run("hermes-host", "ssh", "hermes", "echo", "a b", "--json")
    assert (tmp_path / "ssh.log").read_text().endswith(" -- 192.0.2.77 echo 'a b' --json\n")
    owner.run("ansible-playbook", "-i", "inventory/hosts.yaml", "hermes_host.agent.site")
    for line in (tmp_path / "ssh.log").read_text().splitlines():
        assert re.search(r"HostKeyAlias=hermes.ct209.hermes-host .* 192.0.2.77 ", line)
    result = owner.run("hermes-host", "status")
    assert (result.returncode, "corvus/209 running" in result.stdout) == (1, True)


def test_macos_is_not_asked_for_its_proxy(ask, monkeypatch):
    """That would crash Ansible's worker. Python asks only if the environment says nothing of proxies."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    ask()
    assert urllib.request.getproxies_environment() == {"no": "*"}


def test_the_wait_for_a_guest_ends(tmp_path):
    declared = {"hermes_models": [{"provider": "openai-codex", "model": "m"}], "ansible_ssh_executable": "/bin/false"}
    with pytest.raises(Failure, match="cannot be reached"):
        provision.wait_for(fleet.one([tools.write_inventory(tmp_path / "hosts.yaml", one=declared)], None), seconds=0)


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


def test_an_upgrade_takes_a_snapshot_and_keeps_two_and_a_refusal_is_a_warning(owner, ask, cluster, monkeypatch):
    cluster.take_all_rights()
    cluster.pveum(ask())
    host = fleet.one([owner.inventory], None)
    assert str(snapshots.before_upgrade(host)[0]).startswith("Warning")
    cluster.add_ct(209, node="corvus")
    path, connection = "nodes/corvus/lxc/209/snapshot", connect([host])
    for name in ("mine", "hermes-host-1", "hermes-host-19"):
        connection.task("post", path, snapname=name)
    taken = str(snapshots.before_upgrade(host)[0]).split()[-1].removesuffix(".")
    assert {each["name"] for each in connection.get(path)} == {"current", "mine", "hermes-host-19", taken}
    cluster.ct(209).config["mp1"] = "local-lvm:vm-209-disk-1,mp=/srv/own"
    assert snapshots.why_impossible(cluster.ct(209).config) is None
    cluster.ct(209).config["mp0"] = "/tank/backups,mp=/srv/backups"
    assert "Proxmox takes none with a bind mount (mp0)" in str(snapshots.before_upgrade(host)[0])
    monkeypatch.delenv("PROXMOX_VE_ENDPOINT")
    assert snapshots.before_upgrade(host) == []


def test_what_plan_and_ssh_cannot_do_without(owner):
    owner.declare()
    assert (
        "OpenTofu 1.8 or later is needed" in owner.run(f"{tools.BIN}/hermes-host", "plan", env={"PATH": "/no"}).stderr
    )
    owner.declare({"ansible_connection": "local"})
    assert "ssh cannot reach it" in owner.run("hermes-host", "ssh", "hermes").stderr
    owner.declare({"ansible_connection": "hermes_host.agent.pct", "lxc": None})
    assert "or proxmox_vmid" in owner.run("hermes-host", "ssh", "hermes").stderr
