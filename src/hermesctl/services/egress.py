"""nftables rules that keep the agent's user out of private networks."""

import ipaddress
import socket
from collections.abc import Iterator

from hermesctl.base import files, process
from hermesctl.base.errors import Failure
from hermesctl.contract import layout
from hermesctl.contract.desired import Destination
from hermesctl.hermes import agent

_TABLE = "inet hermes_host_egress"
_LOADED = "hermes-host-egress.json"
_FOR_RELOADS = "hermes-host-egress.nft"  # our drop-in for nftables.service reads it
_ANEW = f"table {_TABLE}\ndelete table {_TABLE}\n"
_CLOSED = {
    "ip": "10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16, 100.64.0.0/10, 169.254.0.0/16, 224.0.0.0/4",
    "ip6": "fc00::/7, fe80::/10, ff00::/8",
}


def rules(allowed: list[Destination]) -> str:
    lines = [
        "type filter hook output priority 0",
        f"meta skuid {agent.hosted().user.pw_uid} jump agent",
        "}",
        "chain agent {",
        "meta l4proto { tcp, udp } th dport 53 accept",
        *sorted({line for each in allowed for line in _accepting(each.host, each.port)}),
        *(f"{family} daddr {{ {ranges} }} reject" for family, ranges in _CLOSED.items()),
    ]
    return f"table {_TABLE} {{\nchain output {{\n" + "\n".join(lines) + "\n}\n}\n"


def load(text: str) -> None:
    """In one transaction, so that there is no moment without rules. Empty text removes them."""
    result = process.attempt(["/usr/sbin/nft", "--file", "-"], stdin=_ANEW + text)
    if result.returncode:
        raise Failure(f"hermes_egress: nftables refuses the rules: {process.last_lines(result.stderr, 3)}")
    files.write(layout.RUN / _FOR_RELOADS, _ANEW + text, 0o644)
    files.write_record(layout.RUN / _LOADED, {"rules": text, "listing": _listing()})


def has_rules() -> bool:
    return bool(files.read_record(layout.RUN / _LOADED).get("rules"))


def is_loaded(text: str) -> bool:
    is_in_force = files.read_record(layout.RUN / _LOADED) == {"rules": text, "listing": _listing()}
    return is_in_force and files.read_text(layout.RUN / _FOR_RELOADS) == _ANEW + text


def _listing() -> str:
    return process.attempt(["/usr/sbin/nft", "list", "table", *_TABLE.split()]).stdout


def _accepting(host: str, port: int | None) -> Iterator[str]:
    try:
        networks = [ipaddress.ip_network(host, strict=False)]
    except ValueError:
        try:
            found = socket.getaddrinfo(host, None)
        except (OSError, UnicodeError):
            found = []  # it stays closed, and shows as drift once the name resolves
        # Public addresses are open anyway, and change too often to be compared.
        networks = [each for entry in found if not (each := ipaddress.ip_network(entry[4][0])).is_global]
    for network in networks:
        yield f"{'ip' if network.version == 4 else 'ip6'} daddr {network}{f' tcp dport {port}' if port else ''} accept"
