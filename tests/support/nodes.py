"""A Proxmox node in a folder, with the double of `pct`, on which the node's scripts run in the test's process."""

import io
import json
import re
import sys
import time
import uuid
from contextlib import redirect_stdout

from hermes_host.proxmox import guest_snapshots, sudo_log
from hermesctl.base import files
from support import tools

DOUBLE = (tools.ROOT / "tests/support/guest/pct.py").read_text()
CONFIG = "memory: 512\nrootfs: local-lvm:vm-208-disk-0,size=8G\nunprivileged: 1\n"


class Node:
    def __init__(self, root, monkeypatch):
        self.root, self.monkeypatch = root, monkeypatch
        self.config, self.disk = root / "etc/pve/lxc/208.conf", root / "guests/208/disk"
        self.log = root / "log/ops.log"
        pct = str(root / "usr/sbin/pct")
        files.write(root / "usr/sbin/pct", DOUBLE.replace("/usr/bin/python3 -I", f"{sys.executable} -IS"), 0o755)
        files.write(root / "etc/pve/storage.cfg", "lvmthin: local-lvm\n\tvgname pve\n\nzfspool: local-zfs\n\tpool a\n")
        files.write(root / "rules/hermes-grant-ops", "Defaults:ops logfile=/var/log/hermes-grant/ops.log\n")
        files.write(self.config, CONFIG)
        files.write(self.disk, "first")
        files.write(self.log, "")
        self.places = {
            guest_snapshots: {
                "PVE": root / "etc/pve",
                "LOCKS": root / "run",
                "PCT": pct,
                "PVESH": pct,
            },
            sudo_log: {"LOGS": root / "log", "RULES": root / "rules"},
        }
        for script, places in self.places.items():
            for name, place in places.items():
                monkeypatch.setattr(script, name, place)

    def source_of(self, script):
        """Return a script as the workstation sends it, with its paths in this folder."""
        moved = [f"{name} = {place!r}".replace("PosixPath", "Path") for name, place in self.places[script].items()]
        text = files.read_text(tools.ROOT / "src" / f"{script.__name__.replace('.', '/')}.py")
        return text.replace("if __name__ ==", "\n".join([*moved, "if __name__ =="]))

    def run(self, *words):
        """Return why the script for snapshots refuses, or whatever else it prints."""
        with redirect_stdout(io.StringIO()) as said:
            status = guest_snapshots.main(*words)
        assert words[0] == "left" or status == bool(said.getvalue())
        return said.getvalue()

    def sudo(self, line="sudo pct exec 208 -- true", account="ops", keep=3):
        self.monkeypatch.setattr(guest_snapshots, "_command_of_sudo", lambda: f"{line} ")
        return self.run("before", account, "60", str(keep), "7", "208", "2080")

    def pct(self, *words):
        tools.run(self.root / "usr/sbin/pct", *words)

    def snapshot(self, name, hours_ago, account="ops"):
        """Take a snapshot in the past. Without an account, it has no description."""
        description = ["--description", f"Taken by hermes-host before the commands of {account}"] if account else []
        self.pct("snapshot", "208", name, *description)
        before, _, _ = self.config.read_text().rpartition("snaptime: ")
        self.config.write_text(f"{before}snaptime: {int(time.time() - 3600 * hours_ago)}\n\n")
        return name

    def names(self):
        return re.findall(r"(?m)^\[(.*)\]", self.config.read_text())

    def record(self, kind, *words, hours_ago=0, log=None, **fields):
        """Append to the log as sudo does, which takes back the closing brace first. Return the command's id."""
        at = {"seconds": int(moment := time.time() - 3600 * hours_ago), "nanoseconds": int(moment % 1 * 1e9)}
        command = {"command": f"/usr/sbin/{words[0]}", "runargv": words} if words else {}
        fields = {"uuid": str(uuid.uuid4()), "server_time": at} | command | fields
        text = json.dumps({kind: fields}, indent=4, ensure_ascii=False).encode(errors="surrogateescape") + b"\n"
        (log := log or self.log).touch()
        with log.open("r+b") as stream:
            stream.seek(max(log.stat().st_size - 3, 0))
            stream.write(b"," + text[1:] if stream.tell() else text)
        return fields["uuid"]

    def ran(self, line, code=0, **options):
        self.record("exit", uuid=self.record("accept", *line.split(" "), **options), exit_value=code, **options)
