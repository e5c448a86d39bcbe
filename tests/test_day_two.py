"""A container's life after its creation, under the printed grants alone."""

import json
import shutil

import pytest

from support import tools
from support.cluster import TOKEN
from support.provider import PIN
from support.proxmox import AS_DECLARED

FENCED = {"firewall": True, "ssh_from": ["192.0.2.7"], "backup_storage": "local"}


@pytest.fixture
def owner(owner, cluster):
    owner.lxc |= FENCED
    cluster.firewall_config("cluster")["options"]["enable"] = 1
    cluster.take_all_rights()
    owner.printed = owner.plan().stderr
    cluster.pveum(owner.printed)
    assert "warning" not in owner.up()
    return owner


def is_fenced(cluster):
    found = cluster.firewall_config("ct", vmid=209)
    options = [found["options"].get(name) for name in ("enable", "policy_in", "radv")]
    return (options, [rule["source"] for rule in found["rules"]]) == ([1, "DROP", 0], ["192.0.2.7"])


def test_changes_in_place_and_what_the_owner_adds(owner, cluster, fakepve_cafile):
    assert not cluster.allowed(TOKEN, "/vms/208", "VM.Audit")
    assert not cluster.allowed(TOKEN, "/nodes/corvus", "Sys.Modify")
    assert "HermesBackupJob also lets the token change the datacenter's firewall" in owner.printed
    assert (is_fenced(cluster), cluster.jobs["hermes-209"]["compress"]) == (True, "zstd")
    config = cluster.ct(209).config
    added = {"mp0": "/tank,mp=/srv", "dev0": "/dev/dri/card0", "hookscript": "local:snippets/a", "env": "A=1"}
    config |= added | {"lxc": [["lxc.idmap", "u 0 100000 1000"]], "console": 0, "net0": config["net0"] + ",ip6=auto"}
    config["rootfs"] += ",acl=1"
    rootfs = config["rootfs"]

    planned = owner.plan("--json", cores=4, disk=30)
    assert planned.returncode == 0, planned.stderr
    [change] = json.loads(planned.stdout)["changes"]
    assert (change["details"], change["reboots"]) == (["cpu.cores 2 -> 4", "disk.size 20 -> 30"], False)
    assert "This reboots the guest" in owner.up(cores=4, disk=30, memory=8192, ip="192.0.2.9/24")
    assert (config["cores"], config["memory"], config["protection"]) == (4, 8192, 1)
    assert set(config["rootfs"].split(",")) == set(rootfs.replace("20G", "30G").split(","))
    assert (added.items() <= config.items(), "ip6=auto" in config["net0"]) == (True, True)

    config["rootfs"] = rootfs  # as after a rollback
    config["features"] = "fuse=1"
    said = owner.up()
    for news in (
        "disk.size 20 -> 30",
        "with a bind mount (mp0)",
        "--features fuse=1,nesting=1",
    ):
        assert news in said
    assert "size=30G" in config["rootfs"]

    cluster.firewall_config("cluster")["options"]["enable"] = 0
    refused = owner.plan()
    assert (refused.returncode, "datacenter's firewall is off" in refused.stderr) == (1, True)

    config["unprivileged"] = 0
    said = owner.plan(disk=29, storage="local", node="pve1", host={"hermes_sandbox": "docker"}).stderr
    for refusal in (
        "cannot shrink",
        "the disk is on local-lvm",
        "Migrate it in Proxmox first",
        "keyctl=1",
        "privileged",
    ):
        assert refusal in said


def test_a_guest_that_is_created_again_has_its_firewall_its_job_and_a_new_host_key(owner, cluster):
    known_hosts = owner.folder / "known_hosts"
    tools.run("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", owner.folder / "key")
    key = (owner.folder / "key.pub").read_text()
    known_hosts.write_text(f"hermes.ct209.hermes-host {key}192.0.2.77 {key}")
    cluster.firewall_config("ct", vmid=209)["options"].clear()
    cluster.storages["local"]["volumes"].clear()
    listed, cluster.templates = cluster.templates, {}
    assert "template" not in owner.up()
    assert (is_fenced(cluster), "ct209" in known_hosts.read_text()) == (True, True)

    cluster.destroy(209)
    cluster.templates = listed
    cluster.add_ct(209, name="another", node="corvus")
    unseen = owner.plan().stderr
    assert "only if it is still this host's" in unseen
    cluster.pveum(unseen)
    assert "is taken; 100 is free.\n  Also run:" in owner.plan().stderr
    cluster.cts.clear()
    assert "proxmox_backup_job.this[0] was deleted" in owner.plan().stderr
    owner.up()
    assert (is_fenced(cluster), list(cluster.jobs), known_hosts.read_text()) == (
        True,
        ["hermes-209"],
        f"192.0.2.77 {key}",
    )
    assert "HostKeyAlias=hermes.ct209" in (owner.folder / "ssh.log").read_text().splitlines()[-1]
    cluster.store_file("local", "own.tar.zst", 1, "vztmpl")
    cluster.roles["HermesBackupStorage"].discard("Datastore.Allocate")
    assert "HermesTemplateRemoval also lets" in owner.plan(template="local:vztmpl/own.tar.zst").stderr


def test_a_lost_state_a_move_a_new_name_and_a_new_pin(owner, cluster):
    def is_followed_without_a_change_to_the_guest():
        before = dict(cluster.ct(209).config)
        owner.follow(owner.plan().stderr)
        assert "the container" not in owner.up()
        return (cluster.ct(209).config, is_fenced(cluster), owner.plan().stdout) == (before, True, AS_DECLARED)

    owner.inventory.with_suffix(".tfstate").unlink()
    shutil.rmtree(owner.inventory.with_name(".tofu"))
    assert is_followed_without_a_change_to_the_guest()

    cluster.ct(209).node = "pve1"
    assert "container 209 is on pve1.\n  Set that" in owner.plan().stderr
    owner.lxc["node"] = "pve1"
    assert is_followed_without_a_change_to_the_guest()

    lock = owner.folder / "inventory/.tofu/hosts/.terraform.lock.hcl"
    lock.write_text(lock.read_text().replace(PIN, "0.110.0"))
    assert owner.plan().stdout == AS_DECLARED

    owner.inventory.write_text(owner.inventory.read_text().replace(" hermes:", " corv:"))
    owner.follow(owner.run("hermes-host", "plan").stderr)
    assert "hostname hermes -> corv" in owner.run("hermes-host", "plan").stdout
    tools.write_inventory(owner.inventory, corv=owner.host)
    assert "never deletes a container" in owner.run("hermes-host", "plan").stderr


def test_a_guest_is_created_again_with_the_template_that_is_declared_now_and_then_retired(owner, cluster):
    cluster.cts.clear()
    cluster.templates[url := "https://mirror.example/other.tar.zst"] = "c" * 128
    assert "create the template file" in owner.up(template_url=url, template_sha512="c" * 128)
    assert "vztmpl/ct209-other.tar.zst" in cluster.storages["local"]["volumes"]

    def retire(*options):
        return owner.run("hermes-host", "retire", "hermes", "--yes", *options)

    cluster.add_ct(208, name="neighbour", node="corvus")
    cluster.ct(209).node = "pve1"
    cluster.ct(209).config |= {"mp0": "/tank,mp=/srv", "mp1": "local-lvm:vm-209-disk-1,mp=/mnt,size=1G"}
    refused = retire()
    assert (refused.returncode, cluster.ct(209).config["protection"]) == (1, 1)
    for cause in ("sudo: not today", "local-lvm:vm-209-disk-1 (mp1)", "retire hermes --without-backup"):
        assert cause in refused.stderr

    retired = retire("--without-backup")
    assert (retired.returncode, [each.vmid for each in cluster.cts], cluster.jobs) == (0, [208], {}), retired.output
    for news in (
        "Warning: Proxmox deletes",
        "ct209-other.tar.zst",
        "folder /tank (mp0)",
        TOKEN,
        "out of the inventory",
    ):
        assert news in retired.stdout
    assert json.loads(owner.inventory.with_suffix(".tfstate").read_text())["resources"] == []
