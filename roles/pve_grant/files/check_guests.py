#!/usr/bin/python3 -I
"""Refuse guests in which root would be more than root in that guest. hermes-host's pve_grant installs this file.

The playbook runs it before it grants anything. sudo runs it again at each call, through PAM, as a guest can be restored
as privileged and its id can pass to another guest.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

NODES = Path("/etc/pve/nodes")
PCT = "/usr/sbin/pct"
AGENTS_KEY = "/home/hermes/.ssh/id_ed25519.pub"


def is_privileged(config: str) -> bool:
    """Return whether the guest has the node's root, outright or by an id map. Snapshots follow in sections."""
    current = re.split(r"(?m)^\[", config)[0]
    maps_root = re.search(r"(?m)^lxc\.id_?map\s*[:=]\s*[ug]\s+\d+\s+0\s", current)
    return bool(maps_root) or not re.search(r"(?m)^unprivileged:\s*(1|on|yes|true)\s*$", current)


def key_in(guest: int) -> list[str]:
    """Return the type and the key of the agent in this guest, or nothing if there is none or it cannot be read."""
    command = [PCT, "exec", str(guest), "--", "head", "-c", "4096", AGENTS_KEY]
    try:
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, check=False)
    except subprocess.TimeoutExpired:
        return []
    return result.stdout.decode(errors="replace").split()[:2]


def problems(guests: list[int], agents: list[int], key: str) -> Iterator[str]:
    """Say what is wrong with each guest. `agents` are the containers of all agents in the inventory."""
    for guest in guests:
        if any(is_privileged(path.read_text(errors="replace")) for path in NODES.glob(f"*/lxc/{guest}.conf")):
            yield f"{guest} is privileged, so root in it is as good as root on the node."
        elif agents == [guest]:
            yield f"{guest} is the agent's own container, where root can undo every limit."
        elif key and (found := key_in(guest)) == key.split()[:2]:
            yield f"{guest} holds the agent's key, so it is the agent's own container, where root can undo every limit."
        elif key and not found and guest in agents and (NODES.parent / f"lxc/{guest}.conf").exists():
            yield f"{guest} may be the agent's own container. It is an agent's, and is stopped or has no key yet."


def main(arguments: list[str]) -> int:
    """Print the problems, and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("guests", type=int, nargs="*")
    parser.add_argument("--agents", type=int, nargs="*", default=[])
    parser.add_argument("--key", default="")
    given = parser.parse_args(arguments)
    found = list(problems(given.guests, given.agents, given.key))
    for problem in found:
        print(f"pve_grant.guests: {problem}")
    if found:
        print("Take it off that list, and run: ansible-playbook hermes_host.agent.pve_grant")
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
