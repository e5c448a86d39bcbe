#!/usr/bin/python3 -I
"""A double of `pct` and `pvesh`, which keeps snapshots in a guest's config as Proxmox does.

It is installed as ROOT/usr/sbin/pct. ROOT/guests/ID/disk stands for a disk, and ROOT/fails-VERB makes a verb fail.
"""

import os
import re
import sys
import time
from pathlib import Path

ROOT = Path(sys.argv[0]).parents[2]
verb, *words = sys.argv[1:]
if os.getuid() == 0 and os.getgid() != 0:  # pmxcfs wants root's group too
    sys.exit("Unable to load access control list: Unknown error -1")
with (ROOT / "calls").open("a") as calls:
    print(verb, *words, file=calls)
if verb == "list" or (verb == "get" and "/feature" not in words[0]):
    sys.exit()
guest = words[0].split("/")[4] if verb == "get" else words[0]
path, folder = ROOT / f"etc/pve/lxc/{guest}.conf", ROOT / f"guests/{guest}"
if not path.exists():
    sys.exit(f"Configuration file 'nodes/corvus/lxc/{guest}.conf' does not exist")
if (fault := ROOT / f"fails-{verb}").exists():
    sys.exit(fault.read_text() or 0)  # an empty one does nothing, and claims success
current, *rest = re.split(r"(?m)^\[(.+)\]\n", path.read_text())
snapshots, is_changing = dict(zip(rest[::2], rest[1::2], strict=True)), "snap" in verb or verb == "rollback"
if is_changing and (lock := re.search(r"(?m)^lock: (.*)", current)):
    sys.exit(f"CT is locked ({lock[1]})")
can_snapshot = not re.search(r"(?m)^(mp\d+: /|rootfs: local:)", current)


def without(text, *keys):
    return re.sub(rf"(?m)^(#|({'|'.join(keys)}):).*\n|^\n", "", text)


if verb == "get":
    print(f'{{"hasFeature":{int(can_snapshot)}}}')
elif verb == "status":
    print("status:", "stopped" if (folder / "stopped").exists() else "running")
elif verb == "start":
    (folder / "stopped").unlink()
elif verb == "snapshot":
    if not can_snapshot or words[1] in snapshots:
        sys.exit("snapshot name already used" if can_snapshot else "snapshot feature is not available")
    description = "".join(f"#{each}\n" for each in words[3:])
    snapshots[words[1]] = f"{description}{without(current, 'lock')}snaptime: {int(time.time())}\n\n"
    current = f"{without(current, 'parent')}parent: {words[1]}\n\n"
    (folder / words[1]).write_bytes((folder / "disk").read_bytes())
elif verb == "delsnapshot":
    parent = re.search(r"(?m)^parent: .*\n|\Z", snapshots.pop(words[1]))[0]
    current = current.replace(f"parent: {words[1]}\n", parent)
    snapshots = {name: text.replace(f"parent: {words[1]}\n", parent) for name, text in snapshots.items()}
elif verb == "rollback":
    if "rootfs: local-zfs:" in current and words[1] != list(snapshots)[-1]:
        sys.exit(f"can't rollback, '{words[1]}' is not most recent snapshot")
    current = f"{without(snapshots[words[1]], 'parent', 'snaptime')}parent: {words[1]}\n\n"
    (folder / "disk").write_bytes((folder / words[1]).read_bytes())
    (folder / "stopped").touch()
if is_changing:
    path.write_text(current + "".join(f"[{name}]\n{text}" for name, text in snapshots.items()))
