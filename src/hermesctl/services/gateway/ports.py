"""The TCP ports on which a gateway and the processes under it listen."""

import ipaddress
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from hermesctl.base import process

_LISTEN = "0A"


class Listener(NamedTuple):
    port: int
    address: str
    pid: int
    program: str
    is_ephemeral: bool  # on loopback, at a port that the kernel chose


def of(gateway: int, unit: str | None) -> Iterator[Listener]:
    sockets = dict(_sockets(gateway))
    first_free = int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])
    for pid in _processes(gateway, unit) if sockets else ():
        for descriptor in Path(f"/proc/{pid}/fd").glob("*"):
            with suppress(*process.GONE, KeyError):  # it has ended, or is no such socket
                address, port = sockets[str(descriptor.readlink())]
                is_ephemeral = address.is_loopback and port >= first_free
                yield Listener(port, str(address), pid, Path(f"/proc/{pid}/comm").read_text().strip(), is_ephemeral)


def _sockets(pid: int) -> Iterator[tuple[str, tuple[ipaddress.IPv4Address | ipaddress.IPv6Address, int]]]:
    for table in Path(f"/proc/{pid}/net").glob("tcp*"):
        for row in (line.split() for line in table.read_text().splitlines()[1:]):
            if row[3] == _LISTEN:
                words, _, port = row[1].partition(":")
                packed = b"".join(bytes.fromhex(words[at : at + 8])[::-1] for at in range(0, len(words), 8))
                yield f"socket:[{row[9]}]", (ipaddress.ip_address(packed), int(port, 16))


def _processes(gateway: int, unit: str | None) -> list[int]:
    """Return the gateway and its descendants, and in a unit also those that have lost their parent."""
    children, found = dict[int, list[int]](), [gateway]
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(*process.GONE):
            is_in_the_unit = unit and f"/{unit}" in (entry / "cgroup").read_text()
            parent = gateway if is_in_the_unit else process.stat(entry.name).parent
            children.setdefault(parent, []).append(int(entry.name))
    for pid in found:
        found += [child for child in children.pop(pid, ()) if child != gateway]
    return found
