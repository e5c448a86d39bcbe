"""nftables rules that keep the agent's user, its Docker containers and its broker out of the closed networks."""

import grp
import json
import pwd
import re
import socket
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path

from hermesctl.base import files, log, process
from hermesctl.contract import layout
from hermesctl.contract.desired import Destination, Gateway
from hermesctl.contract.platforms import API
from hermesctl.hermes import agent
from hermesctl.services.nftables import Table

TABLE = Table("egress", "hermes_egress")
PRIVATE = (
    "ip daddr { 10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16, 100.64.0.0/10, 169.254.0.0/16, 224.0.0.0/4 }",
    "ip6 daddr { fc00::/7, fe80::/10, fec0::/10, ff00::/8 }",
)
LOOPBACK = ("ip daddr 127.0.0.0/8", "ip6 daddr ::1")
_GLOBAL = IPv6Network("2000::/3")
_SITE = IPv6Network("::/48")  # the most that a provider delegates to one site

# A lab may have public addresses, and they can change at any time. So the kernel learns them from each packet:
# `sites` has the prefixes of the host's own IPv6 addresses, and an address on the link is its own next hop.
# A next hop that does not fit into its set is refused too.
_RULES = """\
table {table} {{
set sites {{ type ipv6_addr; flags dynamic; size 65535; }}
set hops4 {{ type ipv4_addr; flags dynamic, timeout; timeout 1m; size 65535; }}
set hops6 {{ type ipv6_addr; flags dynamic, timeout; timeout 1m; size 65535; }}
chain link {{
update @hops4 {{ rt ip nexthop }}
update @hops6 {{ rt ip6 nexthop }}
ip daddr @hops4 reject
ip6 daddr @hops6 reject
rt ip nexthop != @hops4 reject
rt ip6 nexthop != @hops6 reject
}}
chain local {{
ip6 daddr & {site_mask} @sites reject
meta oiftype ether jump link
}}
chain agent {{
{dns}
{accepted}
{private}
}}
chain output {{
type filter hook output priority 0
ip6 saddr {global_range} add @sites {{ ip6 saddr & {site_mask} }}
{users}
}}
{docker}}}
"""
# A container's packets have no user. They come from Docker's bridge, for the host itself or to be forwarded.
# Its IPv6 address, if it has one, says nothing of the lab's prefix.
_DOCKER_RULES = """\
chain container {
ct direction reply accept
jump agent
meta nfproto ipv6 reject
PUBLIC
}
chain forward {
type filter hook forward priority 0
iifname "docker0" jump container
}
chain input {
type filter hook input priority 0
iifname != "docker0" accept
icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert } accept
jump container
reject
}
"""


def rules(allowed: list[Destination], *, closes_private: bool = True, closes_public: bool = False) -> str:
    """Return the ruleset. The text stays the same when the host's own addresses change."""
    # Loopback is named, as a connection that is led to the broker still shows the interface that it was bound for.
    matches = [*LOOPBACK, *sorted({line for each in allowed for line in matching(each.host, each.port)})]
    if (gateway := agent.hosted().declared.gateway()) and API in gateway.platforms:
        matches.append("meta l4proto tcp ct direction reply")  # or its clients in the lab would get no answer
    private = [f"{each} {'reject' if closes_private else 'accept'}" for each in PRIVATE]
    resolvers = [f"{each} " for each in (*PRIVATE, *_resolvers())] if closes_public else [""]
    uid = agent.hosted().user.pw_uid
    users = [f"meta skuid {uid} jump agent", *([f"meta skuid {uid} reject"] if closes_public else [])]
    with suppress(KeyError):  # on the internet, the broker itself keeps to the names that are allowed
        users.append(f"meta skuid {pwd.getpwnam(layout.BROKER_USER).pw_uid} jump agent")
    return _RULES.format(
        table=TABLE.name,
        users="\n".join(users),
        dns="\n".join(f"{to}meta l4proto {{ tcp, udp }} th dport 53 accept" for to in resolvers),
        accepted="\n".join(f"{each} accept" for each in matches),
        private="\n".join([*private, *(["jump local"] if closes_private else [])]),
        global_range=_GLOBAL,
        site_mask=_SITE.netmask,
        docker=_DOCKER_RULES.replace("PUBLIC", "reject" if closes_public else "") if may_use_docker() else "",
    )


def _resolvers() -> Iterator[str]:
    for written in re.findall(r"(?m)^nameserver\s+([\da-fA-F.:]+)", files.read_any_text(layout.RESOLVERS)):
        with suppress(ValueError):
            yield from matching(str(ip_address(written)), None)


def load_as_declared() -> None:
    declared = agent.hosted().declared.required(Gateway)
    closed = {"closes_private": declared.closes_private, "closes_public": declared.closes_public}
    load("" if declared.egress is None else rules(declared.egress, **closed))


def may_use_docker() -> bool:
    """Return whether the agent's user is in the docker group, by a declaration or by hand."""
    return any(group.gr_name == "docker" and layout.USER in group.gr_mem for group in grp.getgrall())


def load(text: str) -> None:
    TABLE.load(text, [f"sites {{ {site.network_address} }}" for site in (_sites() if text else ())])


def _sites() -> list[IPv6Network]:
    own = (int(line.split()[0], 16) for line in files.read_text(Path("/proc/net/if_inet6")).splitlines())
    sites = {IPv6Network((address, _SITE.prefixlen), strict=False) for address in own}
    return sorted(site for site in sites if site.subnet_of(_GLOBAL))


def _is_closed(address: IPv4Network | IPv6Network) -> bool:
    """Return whether the rules would keep the agent from this one address."""
    if not address.is_global or any(address.network_address in site for site in _sites()):
        return True
    routes = process.attempt(["ip", "-json", "route", "get", str(address.network_address)]).stdout
    return any(
        not route.keys() & {"gateway", "via"} and _is_ethernet(route["dev"]) for route in json.loads(routes or "[]")
    )


def _is_ethernet(device: str) -> bool:
    return bool(json.loads(process.output(["ip", "-json", "link", "show", "dev", device]))[0]["link_type"] == "ether")


def matching(host: str, port: int | None) -> Iterator[str]:
    """Yield the matches for a network or an address, or for those addresses of a name that lie in the lab."""
    try:
        networks = [ip_network(host, strict=False)]
    except ValueError:
        found = []  # it stays closed, and shows as drift once the name resolves
        with log.ignoring(OSError, UnicodeError):
            found = [] if host.startswith("*") else socket.getaddrinfo(host, None)
        # Addresses on the internet are open anyway, and change too often to be compared.
        networks = list(filter(_is_closed, {ip_network(entry[4][0]) for entry in found}))
    for network in networks:
        yield f"{'ip' if network.version == 4 else 'ip6'} daddr {network}{f' tcp dport {port}' if port else ''}"
