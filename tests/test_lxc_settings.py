"""Each setting of `lxc:` is set, changed and removed through the real provider, under the printed grants alone."""

import re

from fakepve.lxc import split_props

from hermes_host.declaration.lxc import Lxc
from support.proxmox import AS_DECLARED

SET = {
    "ip": "192.0.2.9/24",
    "gateway": "192.0.2.254",
    "vlan": 20,
    "mac": "BC:24:11:00:00:01",
    "cores": 1,
    "memory": 1024,
    "swap": 0,
    "disk": 8,
    "start_order": 0,
    "start_on_boot": False,
    "protection": False,
    "dns": ["192.0.2.53", "2001:db8::53"],
    "search_domain": "lab.example",
    "tags": ["b", "a"],
    "firewall": True,
    "ssh_from": ["192.0.2.7", "198.51.100.0/24"],
    "backup_storage": "local",
    "backup_schedule": "sun 03:00",
    "backup_keep": 3,
}
CHANGED = {
    "ip": "192.0.2.10/24",
    "bridge": "lab",
    "vlan": 30,
    "mac": "BC:24:11:00:00:02",
    "cores": 3,
    "memory": 2048,
    "swap": 100,
    "disk": 9,
    "start_order": 5,
    "search_domain": "other.example",
    "tags": ["c"],
    "firewall": True,
    "ssh_from": ["203.0.113.1", "198.51.100.0/24", "192.0.2.8/32"],
    "backup_storage": "nas",
    "backup_schedule": "daily",
    "backup_keep": 9,
}
ONLY_AT_CREATION = {"node", "vmid", "storage", "ssh_keys"} | {name for name in Lxc.model_fields if "template" in name}


def in_effect(cluster):
    """As the cluster has them, in the words of `lxc:`."""
    config, firewall = cluster.ct(209).config, cluster.firewall_config("ct", vmid=209)
    card, job = split_props(config["net0"])[1], cluster.jobs.get("hermes-209", {})
    order = split_props(config["startup"])[1]["order"] if "startup" in config else None
    return {
        **{name: card.get(name) for name in ("ip", "bridge")},
        **{name: config[name] for name in ("cores", "memory", "swap")},
        "gateway": card.get("gw"),
        "vlan": card.get("tag") and int(card["tag"]),
        "mac": card["hwaddr"],
        "disk": int(split_props(config["rootfs"])[1]["size"].removesuffix("G")),
        "start_order": order and int(order),
        "start_on_boot": bool(config.get("onboot")),
        "protection": bool(config.get("protection")),
        "dns": config.get("nameserver", "").split(),
        "search_domain": config.get("searchdomain"),
        "tags": sorted(filter(None, config.get("tags", "").split(";"))),
        "firewall": bool(firewall["options"].get("enable")) and card.get("firewall") == "1",
        "ssh_from": [rule["source"] for rule in firewall["rules"] if rule.get("enable")],
        "backup_storage": job.get("storage"),
        "backup_schedule": job.get("schedule", "03:00"),
        "backup_keep": int(job.get("prune-backups", {}).get("keep-last", 7)),
    }


def test_the_cluster_has_what_is_declared_and_the_next_plan_is_empty(owner, cluster):
    cluster.firewall_config("cluster")["options"]["enable"] = 1
    cluster.vnets["lab"], cluster.storages["nas"] = "home", cluster.storages["local"] | {"volumes": {}}
    cluster.take_all_rights()
    required = owner.lxc
    # A container keeps the MAC address that it has, and a disk cannot shrink.
    for given, implied in ((SET, {}), (CHANGED, {"gateway": "192.0.2.1"}), ({}, {"mac": CHANGED["mac"]})):
        owner.lxc = required | given
        cluster.pveum(owner.plan().stderr)
        said = owner.up()
        assert ("-> ['in ACCEPT SSH source=203.0.113.1', " in said) == (given is CHANGED), said
        declared = Lxc.model_validate(owner.lxc).model_dump(exclude=ONLY_AT_CREATION) | implied
        assert in_effect(cluster) == declared | {"tags": sorted(declared["tags"])}
        again = owner.plan()
        assert (again.stdout, "warning" in again.stderr) == (AS_DECLARED, False), again.output
    refused = owner.plan(tags=[])
    assert (refused.returncode, "pct set 209 --delete tags" in refused.stderr) == (1, True)


def test_a_change_in_proxmox_that_the_provider_overlooks_is_undone_or_named(owner, cluster):
    cluster.firewall_config("cluster")["options"]["enable"] = 1
    owner.host["ansible_connection"] = "hermes_host.agent.pct"  # with SSH, the firewall would need ssh_from
    owner.declare(firewall=True, backup_storage="local", cores=1)
    owner.run("hermes-host", "up", "--yes")
    config, firewall = cluster.ct(209).config, cluster.firewall_config("ct", vmid=209)
    cluster.jobs["hermes-209"]["enabled"] = 0
    del firewall["options"]["dhcp"]
    config["net0"] += ",link_down=1"
    said = owner.run("hermes-host", "up", "--yes").output
    assert (cluster.jobs["hermes-209"]["enabled"], firewall["options"]["dhcp"]) == (1, 1)
    assert "is disconnected" in said
    del config["cores"]
    firewall["rules"].append({"type": "in", "action": "ACCEPT", "enable": 1})
    refused = owner.run("hermes-host", "plan")
    assert (refused.returncode, "pct set 209 --cores 1" in refused.stderr) == (1, True)
    assert re.search(r"(?m)^(?!warning).*has inbound rules .*\(at 0\)", refused.stderr), refused.stderr
