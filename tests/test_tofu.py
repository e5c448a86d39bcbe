"""The OpenTofu modules, run by the real OpenTofu in a temporary copy."""

import json
import shutil
import zipfile

import pytest

from hermes_host.inventory import fleet
from support import tools

INVENTORY = """\
hermes_hosts:
  vars:
    hermes_models: [{provider: openai-codex, model: m}]
    hermes_secrets: {A: !unsafe "agent-secret-19fe"}
  hosts:
    machine:
    one:
      lxc: &one {node: corvus, vmid: 209, ip: 192.0.2.9/24, disk: 30}
    two:
      lxc:
        vmid: 210
        ip: dhcp
        <<: *one
"""
KEY = "ssh-ed25519 AAAA me"
REFUSED = {
    "unknown key": ("disk: 30", "disks: 30", "lxc.disks: is not a setting"),
    "memory": ("disk: 30", "memory: 8", "lxc.memory: must be a number of MiB"),
    "no prefix": ("192.0.2.9/24", "192.0.2.9", "with its prefix"),
    "no node": ("node: corvus, ", "", "lxc.node: is required"),
    "list": ("node: corvus", "node: [corvus]", "lxc.node: must be"),
    "same vmid": ("vmid: 210", "vmid: 209", "Give each its own"),
    "same address": ("ip: dhcp", "ip: 192.0.2.9/23", "Give each its own"),
    "octal": ("vmid: 210", "vmid: 0644", "lxc.vmid: "),
    "underscore": ("disk: 30", "memory: 8_192", "lxc.memory: "),
    "template": ("corvus", "\"{{ 'corvus' }}\"", "lxc.node: "),
    "duplicate": ("disk: 30", "disk: 30, disk: 40", "disk: is a duplicate key"),
    "duplicate host": ("machine:", "two:", "two: is a duplicate key"),
    "inherited": ("  vars:\n", "  vars:\n    lxc: {node: a, vmid: 300, ip: dhcp}\n", "must stand"),
    "range": ("two:", "two[1:2]:", "lxc|host name"),
    "gateway": ("disk: 30", "gateway: 192.0.2.1", "comes from DHCP"),
    "own gateway": ("192.0.2.9/24", "192.0.2.1/24", "two hosts of one network"),
    "idle rule": ("disk: 30", "ssh_from: [192.0.2.1]", "does nothing without"),
    "syntax": ("  hosts:", " hosts: [", "is not valid YAML"),
}


class Tofu:
    def __init__(self, folder, env):
        self.folder, self.env, self.inventory = folder, env, folder / "inventory/hosts.yaml"

    def __call__(self, command, *arguments):
        result = tools.attempt("tofu", "-chdir=tofu", command, "-no-color", *arguments, cwd=self.folder, env=self.env)
        result.text = " ".join(result.output.split())
        assert "agent-secret" not in result.text
        return result

    def plan(self, text, *options):
        self.inventory.write_bytes(text.encode())
        return self("plan", "-input=false", "-out=saved.tfplan", *options)

    def containers(self):
        changes = json.loads(self("show", "-json", "saved.tfplan").stdout)["resource_changes"]
        return [each["change"]["after"] for each in changes if each["type"].endswith("_container")]


@pytest.fixture(scope="module")
def tofu(tmp_path_factory, provider):
    tofu = Tofu(tmp_path_factory.mktemp("tofu"), provider)
    for name in ("tofu", "inventory"):
        shutil.copytree(tools.ROOT / name, tofu.folder / name, ignore=shutil.ignore_patterns(".t*", "*.tfstate*"))
    started = tofu("init")
    if "Failed to" in started.text and provider["TF_CLI_CONFIG_FILE"] == "/dev/null":
        pytest.skip("the provider bpg/proxmox cannot be downloaded")
    assert started.returncode == 0, started.output
    return tofu


def test_validate_test_and_a_plain_plan(tofu):
    for command in ("validate", "test", "plan"):
        result = tofu(command)
        assert result.returncode == 0, result.output
    assert "vm_id = 209" in result.text


def test_a_file_saved_on_windows_with_merges_and_a_vault_is_read_as_ansible_reads_it(tofu):
    settings = f"dns: 192.0.2.53, vlan: 20, start_order: 3, tags: [b, a], ssh_keys: [{KEY}], memory: '8192'"
    text = (
        INVENTORY.replace("disk: 30", settings)
        + "      other: !vault |\n        $ANSIBLE_VAULT;1.1;AES256\n        01\n"
    )
    result = tofu.plan("\ufeff" + text.replace("\n", "\r\n"))
    assert result.returncode == 0, result.output
    one, two = tofu.containers()
    assert (one["vm_id"], two["vm_id"], two["node_name"], two["memory"][0]["dedicated"]) == (209, 210, "corvus", 8192)
    assert (two["tags"], two["network_interface"][0]["vlan_id"], two["startup"][0]["order"]) == (["a", "b"], 20, 3)
    assert two["initialization"][0]["dns"][0]["servers"] == ["192.0.2.53"]
    assert fleet.check(tofu.inventory)[1] == []


@pytest.mark.parametrize(("old", "new", "message"), REFUSED.values(), ids=REFUSED)
def test_both_readers_refuse(tofu, old, new, message):
    result = tofu.plan(INVENTORY.replace(old, new))
    assert result.returncode == 1
    for text in (result.text, " ".join(map(str, fleet.check(tofu.inventory)[1]))):
        assert any(wording in text for wording in message.split("|")), text


def test_hosts_that_only_ansible_would_find_are_refused(tofu):
    nested = "all:\n  children:\n" + "".join(f"    {line}\n" for line in INVENTORY.splitlines())
    assert "has no top-level group hermes_hosts" in tofu.plan(nested).text
    override = tofu.folder / "inventory/host_vars/one.yaml"
    override.parent.mkdir()
    override.write_text("lxc: {node: other, vmid: 209, ip: dhcp}\n")
    try:
        assert "must stand at" in tofu.plan(INVENTORY).text
    finally:
        override.unlink()


def test_no_ordinary_edit_destroys_a_container_and_no_secret_is_stored(tofu, shared):
    state = tofu.folder / "inventory/hosts.tfstate"
    try:
        tofu.plan(INVENTORY)
        assert tofu("apply", "saved.tfplan").returncode == 0
        with zipfile.ZipFile(tofu.folder / "tofu/saved.tfplan") as plan:
            assert b"agent-secret" not in b"".join([state.read_bytes(), *map(plan.read, plan.namelist())])
        newer = f"disk: 30, ssh_keys: [{KEY}], template_url: 'https://mirror.example/new.tar.zst'"
        assert tofu.plan(INVENTORY.replace("disk: 30", newer), "-detailed-exitcode").returncode == 0
        for old, new in (
            ("disk: 30", "disk: 29"),
            ("corvus", "other"),
            ("two:", "renamed:"),
            ("    one:\n      lxc", "    one:\n      x"),
        ):
            assert "prevent_destroy" in tofu.plan(INVENTORY.replace(old, new)).text
        tools.run(
            "tofu",
            "-chdir=tofu",
            "state",
            "mv",
            'module.container["two"]',
            'module.container["renamed"]',
            cwd=tofu.folder,
            env=tofu.env,
        )
        assert "0 to add, 1 to change, 0 to destroy" in tofu.plan(INVENTORY.replace("two:", "renamed:")).text
    finally:
        state.unlink(missing_ok=True)
