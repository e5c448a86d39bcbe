"""The egress rules, in real nftables. Every address here exists only in the test's own network namespaces."""

import grp
import pwd
import shutil
import socket
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import pytest

from hermesctl.base.run import Run
from hermesctl.contract import layout
from hermesctl.contract.desired import Destination
from hermesctl.contract.platforms import API
from hermesctl.hermes import declared
from hermesctl.services import egress
from support import declare
from support.network_namespaces import Namespace

ROOT, AGENT = map(pwd.getpwnam, ("root", "nobody"))
PORT = 8080
INTERNET = ["203.0.113.9", "2001:db8:ffff::9"]
PRIVATE = ["192.168.7.9", "fd00:7::9"]
ON_THE_LINK = ["198.51.100.1", "198.51.100.9", "2001:db8:1:1::9"]
OTHER_SUBNET = "2001:db8:1:20::9"
ALL = [*INTERNET, *PRIVATE, *ON_THE_LINK, OTHER_SUBNET]


@pytest.fixture
def lab(root, machine):
    """The router answers for every other machine."""
    if not (shutil.which("nft") and shutil.which("ip")):
        pytest.skip("needs nftables and iproute2")
    machine.real += ["/usr/sbin/nft", "ip"]
    machine.agent = replace(machine.agent, user=AGENT)
    with ExitStack() as stack:
        host, router, container = (Namespace(stack) for _ in range(3))
        host.link("eth0", router, "lan")
        host.link("docker0", container, "eth0")
        router.sh("".join(f"ip address add {each} dev lan\n" for each in (*ALL, "fe80::1/64")))
        router.sh("ip route add default dev lan; ip -6 route add default dev lan")
        router.sh("ip route add 172.17.0.0/16 via 198.51.100.2 dev lan onlink")
        host.sh("""ip address add 198.51.100.2/24 dev eth0; ip route add default via 198.51.100.1
            ip address add 2001:db8:1:1::2/64 dev eth0; ip route add default via fe80::1 dev eth0
            ip address add 172.17.0.1/16 dev docker0; echo 1 > /proc/sys/net/ipv4/ip_forward""")
        container.sh("ip address add 172.17.0.2/16 dev eth0; ip route add default via 172.17.0.1")
        for each in (host, router, container):
            each.listen(PORT, ROOT)
        router.listen(53, ROOT)

        def load(*allowed):
            with host.entered():
                egress.load(text := egress.rules([Destination(host=name, port=port) for name, port in allowed]))
            return text

        yield SimpleNamespace(host=host, router=router, container=container, load=load)


def reached(origin, addresses, user=AGENT, port=PORT):
    return [each for each in addresses if origin.reaches(each, port, user)]


def test_the_agent_reaches_the_internet_and_nothing_of_the_lab(lab):
    assert reached(lab.host, ALL) == ALL
    lab.load()
    assert reached(lab.host, [*ALL, "127.0.0.1", "::1"]) == [*INTERNET, "127.0.0.1", "::1"]
    assert reached(lab.host, ALL, ROOT) == reached(lab.host, ALL, port=53) == ALL
    lab.load((OTHER_SUBNET, PORT), ("198.51.100.9", None), ("192.168.7.9", PORT + 1))
    assert reached(lab.host, ALL) == [*INTERNET, "198.51.100.9", OTHER_SUBNET]


def test_networks_that_come_later_are_closed_at_once_and_are_no_drift(lab):
    text, later = lab.load(), ["2001:db8:2:20::9", "2001:db8:3::9", "192.0.2.9"]
    lab.router.sh("".join(f"ip address add {each} dev lan\n" for each in later))
    assert reached(lab.host, later) == later
    lab.host.sh("""ip address add 2001:db8:2:1::2/64 dev eth0
        ip route add 2001:db8:3::/64 dev eth0; ip route add 192.0.2.0/24 dev eth0""")
    assert reached(lab.host, [*later, *INTERNET]) == INTERNET
    with lab.host.entered():
        assert (egress.rules([]), egress.TABLE.is_loaded(text)) == (text, True)
        lab.host.sh("nft flush chain inet hermes_host_egress link")
        assert not egress.TABLE.is_loaded(text)


def test_the_labs_prefix_is_closed_from_a_private_address_too_also_after_a_reload(lab):
    lab.host.sh("ip address add fd00:7::2/128 dev eth0")
    assert lab.host.reaches(OTHER_SUBNET, PORT, AGENT, source="fd00:7::2")
    lab.load()
    lab.host.sh(f"nft flush ruleset; nft --file {layout.RUN}/hermes-host-egress.nft")
    assert not lab.host.reaches(OTHER_SUBNET, PORT, AGENT, source="fd00:7::2")


def test_a_declared_api_can_answer_the_lab(lab):
    lab.host.listen(8642, AGENT)
    lab.load()
    assert not lab.router.reaches("198.51.100.2", 8642, ROOT, source=PRIVATE[0])
    declared.keep(replace(declare.desired().gateway, platforms=[API]), Run())
    lab.load()
    assert lab.router.reaches("198.51.100.2", 8642, ROOT, source=PRIVATE[0])
    assert reached(lab.host, ALL) == INTERNET


def test_a_tunnel_is_no_link(lab):
    lab.host.sh("""ip tuntap add tun0 mode tun; ip link set tun0 up; ip address add 10.9.0.2/32 dev tun0
        ip route replace default dev tun0""")
    lab.load()
    lab.host.sh("nft 'add table ip seen; add chain ip seen out { type filter hook output priority 9; }'")
    lab.host.sh("nft add rule ip seen out oifname tun0 counter")
    lab.host.reaches(INTERNET[0], PORT, AGENT)
    assert "packets 0 " not in lab.host.sh("nft list table ip seen")


def test_a_declared_name_stays_open_if_it_is_in_the_lab_and_is_not_noted_otherwise(lab, monkeypatch):
    inside, outside = ["100.128.0.9", "2fff:1:1:20::9"], ["100.129.0.9", "2fff:9::9"]  # Python takes these for public
    lab.router.sh("".join(f"ip address add {each} dev lan\n" for each in inside))
    lab.host.sh("ip address add 100.128.0.2/24 dev eth0; ip address add 2fff:1:1:1::2/64 dev eth0")
    lab.load()
    assert reached(lab.host, inside) == []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: [(0, 0, 0, "", (each, 0)) for each in inside + outside])
    text = lab.load(("models.example", PORT))
    assert (reached(lab.host, inside), [each for each in outside if each in text]) == (inside, [])


def test_the_agents_containers_have_its_limits_and_the_owners_have_none(lab, monkeypatch):
    addresses = [INTERNET[0], PRIVATE[0], "198.51.100.9", "198.51.100.2", "172.17.0.1"]
    lab.load()
    assert reached(lab.container, addresses, ROOT) == addresses
    monkeypatch.setattr(grp, "getgrall", lambda: [grp.struct_group(("docker", "x", 1, [layout.USER]))])
    lab.load()
    assert reached(lab.container, addresses, ROOT) == [INTERNET[0]]
    assert lab.container.reaches(PRIVATE[0], 53, ROOT)
    assert all(each.reaches("172.17.0.2", PORT, ROOT) for each in (lab.host, lab.router))
    assert lab.router.reaches("198.51.100.2", PORT, ROOT)
    lab.load((PRIVATE[0], PORT))
    assert reached(lab.container, addresses, ROOT) == addresses[:2]


@pytest.mark.parametrize(
    "terminal",
    [
        {"docker_extra_args": ["--network=host"]},
        {"docker_extra_args": ["--rm", "--net", "bridge-to-lan"]},
        {"docker_extra_args": ["--privileged"]},
        {"docker_volumes": ["/var/run/docker.sock:/var/run/docker.sock"]},
        {"docker_volumes": ["/srv:/srv", "/var/run:/var/run:ro"]},
        {"docker_extra_args": ["-v", "/:/host"]},
        {"docker_extra_args": ["--mount", "type=bind,source=/run,target=/run"]},
    ],
)
def test_what_would_take_a_container_past_the_rules_is_refused(terminal):
    settings = {"sandbox": "docker", "config": {"terminal": terminal}}
    assert "would get past hermes_egress" in declare.said(declare.problems(**settings, egress={"private": "closed"}))
    declare.desired(**settings)


def test_dockers_other_arguments_are_pinned_as_declared():
    closed = {"sandbox": "docker", "egress": {"private": "closed"}}
    arguments = ["--network", "none", "--gpus=all", "--tmpfs", "/run:rw", "-v", "/var/lib/data:/run"]
    config = declare.desired(**closed, config={"terminal": {"docker_extra_args": arguments}}).config
    assert (config.managed["terminal"]["docker_extra_args"], config.env["TERMINAL_DOCKER_VOLUMES"]) == (arguments, "[]")
    said = declare.said(declare.problems(**closed, env={"TERMINAL_DOCKER_EXTRA_ARGS": '["--network=host"]'}))
    assert "could get past hermes_egress" in said
