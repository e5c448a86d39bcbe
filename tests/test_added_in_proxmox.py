"""`up` takes nothing away that the owner has added in Proxmox. This runs the real provider."""

import pytest
from fakepve.lxc import split_props

from hermes_host.inventory import fleet
from hermes_host.proxmox import added, planning
from support.proxmox import AS_DECLARED

SECOND = "name=eth1,bridge=lab,tag=7,hwaddr=BC:24:11:00:00:07,ip=198.51.100.9/24,ip6=auto,mtu=9000,firewall=1"
OUTBOUND = {"type": "out", "action": "DROP", "dest": "198.51.100.0/24", "comment": "a ${b}", "enable": 1}


def test_interfaces_limits_notes_and_outbound_rules_stay(owner, cluster, monkeypatch):
    cluster.firewall_config("cluster")["options"]["enable"] = 1
    cluster.vnets["lab"] = "home"
    cluster.take_all_rights()
    owner.lxc |= {"firewall": True, "ssh_from": ["192.0.2.7"]}
    cluster.pveum(owner.plan().stderr)
    owner.up()
    config, firewall = cluster.ct(209).config, cluster.firewall_config("ct", vmid=209)
    others = {"cpulimit": 1.5, "description": "My notes\n", "startup": "up=30"}
    config |= others | {"net1": SECOND, "net2": "name=eth2,bridge=vmbr0,hwaddr=BC:24:11:00:00:08,firewall=1"}
    config["net0"] += ",mtu=1400,rate=5"
    firewall["options"] |= (options := {"policy_out": "DROP", "ipfilter": 1, "log_level_out": "info"})
    firewall["rules"].append(dict(OUTBOUND))
    assert owner.plan().stdout == AS_DECLARED

    # A change to the first interface writes all of them again, and without ssh_from no rule is ours.
    owner.lxc |= {"ip": "192.0.2.9/24", "cores": 3, "ssh_from": [], "ssh_keys": ["ssh-ed25519 BBBB new"]}
    owner.host["ansible_connection"] = "hermes_host.agent.pct"
    del firewall["options"]["enable"]
    assert "/sdn/zones/home/lab/7" in cluster.pveum(owner.plan().stderr)[0]
    said = owner.run("hermes-host", "up", "--yes").output
    assert "initialization.ip_config.ipv4.address dhcp -> 192.0.2.9/24" in said
    first, second, third = (split_props(config[f"net{number}"])[1] for number in range(3))
    assert (first["ip"], first["mtu"], float(first["rate"]), config["cores"]) == ("192.0.2.9/24", "1400", 5, 3)
    assert (split_props(SECOND)[1].items() <= second.items(), third["name"], "ip" in third) == (True, "eth2", False)
    assert (others.items() <= config.items(), (options | {"enable": 1}).items() <= firewall["options"].items()) == (
        True,
        True,
    )
    assert [OUTBOUND.items() <= rule.items() for rule in firewall["rules"]] == [True]

    for name, value in (cluster.env | {"no_proxy": "*"}).items():
        monkeypatch.setenv(name, value)
    plan = planning.make([owner.inventory], [fleet.one([owner.inventory], None)], is_part=False)
    assert (plan.changes, plan.variables) == ([], {"former_root_keys_by_host": {"hermes": ["ssh-ed25519 AAAA"]}})

    config["net1"] += ",link_down=1"
    refused = owner.plan(ip="dhcp")
    assert (refused.returncode, "would drop link_down from net1" in refused.stderr) == (1, True)
    config["net2"] = "name=eth2,bridge=vmbr0"
    firewall["rules"].append({"type": "in", "action": "DROP", "source": "192.0.2.66", "enable": 1})
    said = owner.plan().stderr
    assert ("--net2 name=eth2,bridge=vmbr0,firewall=1" in said, "may let in more" in said) == (True, True)


def test_a_firewall_that_was_turned_on_in_proxmox_is_not_turned_off(owner, cluster):
    owner.up()
    cluster.firewall_config("ct", vmid=209)["options"]["enable"] = 1
    refused = owner.plan()
    assert (refused.returncode, "would turn off what was turned on" in refused.stderr) == (1, True)


@pytest.mark.parametrize(
    ("more", "losses"),
    [
        ({"net1": "name=a,ip6=auto", "net2": "name=b"}, []),
        ({"net1": "name=a,trunks=1;2"}, ["drop trunks from net1"]),
        ({"net2": "name=a"}, ["renumber net2"]),
        ({"net1": "name=a", "net2": "name=b,ip=dhcp"}, ["give the address of net2 to another interface"]),
    ],
)
def test_what_the_provider_cannot_write_back(more, losses):
    assert list(added.lost_in_a_rewrite({"net0": "name=eth0,ip=dhcp"} | more)) == losses
