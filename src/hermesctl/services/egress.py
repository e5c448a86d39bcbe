"""nftables rules that keep the agent's user, and its Docker containers, out of private and local networks."""

import grp
import json
import re
import socket
from collections.abc import Iterator
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path

from hermesctl.base import files, log, process, record
from hermesctl.base.errors import Failure
from hermesctl.contract import layout
from hermesctl.contract.desired import Destination
from hermesctl.contract.platforms import API
from hermesctl.hermes import agent

_TABLE = "inet hermes_host_egress"
_LOADED = "hermes-host-egress.json"
_FOR_RELOADS = "hermes-host-egress.nft"  # our drop-in for nftables.service reads it
_ANEW = f"table {_TABLE}\ndelete table {_TABLE}\n"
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
meta l4proto {{ tcp, udp }} th dport 53 accept
{accepted}
ip daddr {{ 10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16, 100.64.0.0/10, 169.254.0.0/16, 224.0.0.0/4 }} reject
ip6 daddr {{ fc00::/7, fe80::/10, fec0::/10, ff00::/8 }} reject
jump local
}}
chain output {{
type filter hook output priority 0
ip6 saddr {global_range} add @sites {{ ip6 saddr & {site_mask} }}
meta skuid {uid} jump agent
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


def rules(allowed: list[Destination]) -> str:
    """Return the ruleset. The text stays the same when the host's own addresses change."""
    accepted = sorted({line for each in allowed for line in _accepting(each.host, each.port)})
    if (gateway := agent.hosted().declared.gateway()) and API in gateway.platforms:
        accepted.append("meta l4proto tcp ct direction reply accept")  # or its clients in the lab would get no answer
    return _RULES.format(
        table=_TABLE,
        uid=agent.hosted().user.pw_uid,
        accepted="\n".join(accepted),
        global_range=_GLOBAL,
        site_mask=_SITE.netmask,
        docker=_DOCKER_RULES if may_use_docker() else "",
    )


def may_use_docker() -> bool:
    """Return whether the agent's user is in the docker group, by a declaration or by hand."""
    return any(group.gr_name == "docker" and layout.USER in group.gr_mem for group in grp.getgrall())


def load(text: str) -> None:
    """Replace the rules in one transaction, so that there is no moment without any. Empty text removes them."""
    known = (f"add element {_TABLE} sites {{ {site.network_address} }}\n" for site in (_sites() if text else ()))
    script = _ANEW + text + "".join(known)
    result = process.attempt(["/usr/sbin/nft", "--file", "-"], stdin=script)
    if result.returncode:
        raise Failure(f"hermes_egress: nftables refuses the rules: {process.last_lines(result.stderr, 3)}")
    files.write(layout.RUN / _FOR_RELOADS, script, 0o644)
    files.write_record(layout.RUN / _LOADED, {"rules": text, "listing": _listing()})


def has_rules() -> bool:
    return bool(record.value(str, layout.RUN / _LOADED, "rules"))


def is_loaded(text: str) -> bool:
    is_in_force = files.read_record(layout.RUN / _LOADED) == {"rules": text, "listing": _listing()}
    return is_in_force and re.sub(r"add element .*\n", "", files.read_text(layout.RUN / _FOR_RELOADS)) == _ANEW + text


def _listing() -> str:
    """Return the chains as the kernel has them. The sets are left out, as traffic changes them."""
    listing = process.attempt(["/usr/sbin/nft", "list", "table", *_TABLE.split()]).stdout
    return re.sub(r"(?ms)^\tset .*?^\t}\n", "", listing)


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


def _accepting(host: str, port: int | None) -> Iterator[str]:
    try:
        networks = [ip_network(host, strict=False)]
    except ValueError:
        found = []  # it stays closed, and shows as drift once the name resolves
        with log.ignoring(OSError, UnicodeError):
            found = socket.getaddrinfo(host, None)
        # Addresses on the internet are open anyway, and change too often to be compared.
        networks = list(filter(_is_closed, {ip_network(entry[4][0]) for entry in found}))
    for network in networks:
        yield f"{'ip' if network.version == 4 else 'ip6'} daddr {network}{f' tcp dport {port}' if port else ''} accept"
