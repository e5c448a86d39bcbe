"""The OpenTofu modules, run by the real OpenTofu in a temporary copy."""

import json
import random
import shutil
import zipfile

import pytest

from hermes_host.declaration import pins
from hermes_host.declaration.lxc import Lxc
from hermes_host.declaration.problems import errors
from hermes_host.inventory import fleet
from hermes_host.proxmox import summary
from hermesctl.base import files
from support import inventories, tools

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
READERS = """
variable "paths" { type = list(string) }
module "inventory" {
  source   = "../tofu/modules/inventory"
  for_each = toset(var.paths)
  path     = each.key
}
module "settings" {
  source   = "../tofu/modules/settings"
  for_each = merge([
    for path, read in module.inventory : { for name, lxc in read.containers : "${path} ${name}" => lxc }
  ]...)
  name     = split(" ", each.key)[1]
  lxc      = each.value
}
output "all" { value = { for key, checked in module.settings : key => checked.lxc } }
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
    "host bits": ("disk: 30", "firewall: true, ssh_from: [192.0.2.9/24]", "an address with a prefix"),
    "a word that is a flag": ("disk: 30", "tags: [y]", "lxc.tags: "),
    "deep merge": (
        "      lxc: &one {node: corvus, ",
        "      a: &a {node: b}\n      lxc: &one {<<: *a, ",
        "other merge",
    ),
    "twice": ("hermes_hosts:", "more: {hosts: {one: {lxc: {}}}}\nhermes_hosts:", "must stand"),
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

    def read(self, paths):
        """The modules that read and check, which need no provider."""
        named = f"-var=paths={json.dumps(list(map(str, paths)))}"
        return tools.attempt("tofu", "-chdir=readers", "plan", "-no-color", "-out=saved.tfplan", named, cwd=self.folder)

    def containers(self):
        changes = json.loads(self("show", "-json", "saved.tfplan").stdout)["resource_changes"]
        return [each["change"]["after"] for each in changes if each["type"].endswith("_container")]


@pytest.fixture(scope="module")
def tofu(tmp_path_factory, provider):
    tofu = Tofu(tmp_path_factory.mktemp("tofu"), provider)
    for name in ("tofu", "inventory"):
        shutil.copytree(tools.ROOT / name, tofu.folder / name, ignore=shutil.ignore_patterns(".t*", "*.tfstate*"))
    files.write(tofu.folder / "readers/main.tf", READERS)
    tools.run("tofu", "-chdir=readers", "init", cwd=tofu.folder)
    started = tofu("init")
    assert started.returncode == 0, started.output
    return tofu


def test_validate_test_and_a_plain_plan(tofu):
    for command in ("validate", "test", "plan"):
        result = tofu(command)
        assert result.returncode == 0, result.output
    assert "vm_id = 209" in result.text


def require_only_the_warning_of_the_literal_secret(tofu):
    [problem] = fleet.check([tofu.inventory])[1]
    assert (problem.is_warning, "is written in the clear" in problem.message) == (True, True)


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
    require_only_the_warning_of_the_literal_secret(tofu)


@pytest.mark.parametrize(("old", "new", "message"), REFUSED.values(), ids=REFUSED)
def test_both_readers_refuse(tofu, old, new, message):
    tofu.inventory.write_text(INVENTORY.replace(old, new))
    result = tofu.read([tofu.inventory])
    assert result.returncode == 1
    for text in (" ".join(result.output.split()), " ".join(map(str, fleet.check([tofu.inventory])[1]))):
        assert any(wording in text for wording in message.split("|")), text


def test_whatever_validate_accepts_opentofu_reads_alike(tofu, tmp_path):
    chance, accepted = random.Random(19), {}
    for number in range(220):
        (path := tmp_path / f"{number}.yaml").write_bytes(inventories.make(chance).encode())
        hosts, problems = fleet.check([path])
        if not errors(problems) and any(host.lxc for host in hosts.values()):
            accepted[path] = {name: host.lxc for name, host in hosts.items() if host.lxc}
    assert 50 < len(accepted) < 170
    result = tofu.read(accepted)
    assert result.returncode == 0, result.output
    plan = json.loads(tools.run("tofu", "-chdir=readers", "show", "-json", "saved.tfplan", cwd=tofu.folder))
    read = plan["planned_values"]["outputs"]["all"]["value"]
    assert read.keys() == {f"{path} {name}" for path, blocks in accepted.items() for name in blocks}
    for path, blocks in accepted.items():
        for name, lxc in blocks.items():
            given = {key: value for key, value in read[f"{path} {name}"].items() if key != "gateway"}
            assert Lxc.model_validate(given) == lxc, path.read_text()


def test_hosts_that_only_ansible_would_find_are_refused_with_the_place_for_them(tofu):
    nested = "all:\n  children:\n   lab:\n    children:\n" + "".join(
        f"      {line}\n" for line in INVENTORY.splitlines()
    )
    assert "has no group hermes_hosts, at the top level or right under all.children" in tofu.plan(nested).text
    assert "at the top level or right under all.children" in str(fleet.check([tofu.inventory])[1])
    override = tofu.folder / "inventory/host_vars/one.yaml"
    override.parent.mkdir()
    override.write_text("lxc: {node: other, vmid: 209, ip: dhcp}\n")
    try:
        assert "must stand at" in tofu.plan(INVENTORY).text
        override.write_text("lxc:\n")
        assert "is taken away here" in tools.attempt("hermes-host", "validate", cwd=tofu.folder).stderr
    finally:
        override.unlink()


@pytest.fixture
def on_the_cluster(tofu, cluster, fakepve_cafile, monkeypatch):
    monkeypatch.setattr(tofu, "env", cluster.env | {"SSL_CERT_FILE": fakepve_cafile})
    yield tofu
    (tofu.folder / "inventory/hosts.tfstate").unlink(missing_ok=True)


def test_no_ordinary_edit_destroys_a_container_and_no_secret_is_stored(on_the_cluster, cluster):
    tofu = on_the_cluster
    cluster.templates[url := "https://mirror.example/a+b~c.tar.zst"] = pins.TEMPLATE_SHA512
    tofu.plan(INVENTORY.replace("disk: 30", f"disk: 30, template_url: '{url}'"))
    assert tofu("apply", "saved.tfplan").returncode == 0
    with zipfile.ZipFile(tofu.folder / "tofu/saved.tfplan") as plan:
        stored = [(tofu.folder / "inventory/hosts.tfstate").read_bytes(), *map(plan.read, plan.namelist())]
        assert b"agent-secret" not in b"".join(stored)
    assert (
        tofu.plan(INVENTORY.replace("disk: 30", f"disk: 30, ssh_keys: [{KEY}]"), "-detailed-exitcode").returncode == 0
    )
    for old, new in (
        ("disk: 30", "disk: 29"),
        ("disk: 30", "disk: 30, storage: other"),
        ("corvus", "pve1"),
        ("two:", "renamed:"),
        ("    one:\n      lxc", "    one:\n      x"),
    ):
        assert "prevent_destroy" in tofu.plan(INVENTORY.replace(old, new)).text

    assert "size = 30 -> 40" in tofu.plan(INVENTORY.replace("disk: 30", "disk: 40")).text
    cluster.fail("PUT", "209/resize", status=500, message="no space", times=1)
    assert "pct resize 209 rootfs 40G" in tofu("apply", "saved.tfplan").text
    assert tofu("apply", "-auto-approve").returncode == 0
    assert ["size=40G" in cluster.ct(vmid).config["rootfs"] for vmid in (209, 210)] == [True, True]

    cluster.destroy(209)
    assert tofu("apply", "-auto-approve").returncode == 0
    assert cluster.firewall_config("ct", vmid=209)["options"]["policy_in"] == "DROP"


@pytest.mark.parametrize(
    ("release", "changes"),
    [("a9acddc", {("update", "radv True -> False"), ("update", "compress None -> zstd")}), ("eed80a4", set())],
)
def test_a_state_of_an_earlier_release_plans_no_change_to_its_container(on_the_cluster, tmp_path, release, changes):
    def planned():
        assert tofu.plan(declared).returncode == 0
        entries = summary.of(json.loads(tofu("show", "-json", "saved.tfplan").stdout)["resource_changes"])
        return {(each["action"], *each["details"]) for each in entries}

    tofu, earlier = on_the_cluster, Tofu(tmp_path, on_the_cluster.env)
    if tools.attempt("git", "archive", "--output", tmp_path / "a.tar", release, "tofu", "inventory").returncode:
        pytest.skip(f"needs the commit {release} in git's history")
    tools.run("tar", "-xf", "a.tar", cwd=tmp_path)
    declared = INVENTORY.replace("disk: 30", "disk: 30, firewall: true, ssh_from: [192.0.2.7], backup_storage: local")
    earlier("init")
    earlier.plan(declared)
    assert earlier("apply", "saved.tfplan").returncode == 0
    shutil.copy(tmp_path / "inventory/hosts.tfstate", tofu.folder / "inventory")
    assert planned() == changes
    assert tofu("apply", "saved.tfplan").returncode == 0
    assert tofu.plan(declared, "-detailed-exitcode").returncode == 0


def test_the_firewall_opens_a_port_for_the_network_to_ssh_from_alone(tofu):
    fenced = INVENTORY.replace("disk: 30", "firewall: true, ssh_from: [192.0.2.7]").replace("{A: ", "{API_SERVER_KEY: ")
    shared = fenced.replace("  vars:\n", "  vars:\n    hermes_alerts: {metrics: true}\n    hermes_api: {}\n")
    assert tofu.plan(shared + "      hermes_api: {listen: 0.0.0.0:8700}\n").returncode == 0
    require_only_the_warning_of_the_literal_secret(tofu)
    changes = json.loads(tofu("show", "-json", "saved.tfplan").stdout)["resource_changes"]
    one, two = (each["change"]["after"]["rule"] for each in changes if each["type"].endswith("_rules"))
    assert [[rule["macro"] or rule["dport"] for rule in each] for each in (one, two)] == [
        ["SSH", "9100"],
        ["SSH", "9100", "8700"],
    ]
    assert {rule["source"] for rule in (*one, *two)} == {"192.0.2.7"}

    tofu.inventory.write_text(fenced + """      hermes_api: {listen: "{{ '0.0.0.0:8700' }}"}\n""")
    assert "so OpenTofu must read it too" in str(fleet.check([tofu.inventory])[1])
    tofu.inventory.write_text(shared.replace(", ssh_from: [192.0.2.7]", ""))
    assert "is open to nobody" in str(fleet.check([tofu.inventory])[1])
