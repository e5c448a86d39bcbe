"""A real sshd on loopback, and an agent whose ssh keeps its files in the test's folder."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

from hermesctl.base import files
from hermesctl.contract import layout
from support import releases, tools
from support.lab import eventually

ADDRESS = "ssh://root@127.0.0.1:2222"


def folder():
    """The one that has the program."""
    return releases.from_conda_forge("openssh", "openssh=10.5p1")


class Sshd:
    def __init__(self, machine, monkeypatch):
        self.place = place = machine.root / "sshd"
        self.settings = place / "ssh_config"  # the agent's own
        files.write(self.settings, f"IdentityFile {machine.agent.ssh_key}\n")
        options = f"-F{self.settings} -oUserKnownHostsFile={place}/known -oStrictHostKeyChecking=accept-new"
        files.write(place / "bin/ssh", f'#!/bin/sh\nexec {shutil.which("ssh")} {options} "$@"\n', 0o755)
        files.write(place / "passwd", f"root:*:1000:1000::{place}:/bin/sh\n", 0o644)
        monkeypatch.setattr(layout, "PATH", f"{place}/bin:{os.environ['PATH']}")
        machine.real.append("ssh")
        tools.run("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", place / "host_key")

    def accept(self, *lines):
        files.write(self.place / "authorized_keys", "".join(f"{line}\n" for line in lines))

    @contextmanager
    def running(self, *settings):
        """The network must be the test's own. sshd sees accounts of its own, in a mount namespace."""
        place = self.place
        own = (f"HostKey={place}/host_key", f"AuthorizedKeysFile={place}/authorized_keys", "ListenAddress=127.0.0.1")
        usual = ("Port=2222", "StrictModes=no", "PidFile=none", "PerSourcePenalties=no")
        sshd = [
            folder() / "sshd",
            "-Df/dev/null",
            f"-E{place}/log",
            *(f"-o{each}" for each in (*settings, *own, *usual)),
        ]
        command = ["unshare", "--mount", "sh", "-ec", 'mount --bind "$0" /etc/passwd; exec "$@"', place / "passwd"]
        unprivileged = ["unshare", "--map-user=1000", "--map-group=1000"]  # or it would want /var/empty
        with subprocess.Popen([*command, *unprivileged, *sshd]) as server:
            try:
                eventually(lambda: server.poll() is not None or _listens())
                assert server.poll() is None, (place / "log").read_text()
                yield
            finally:
                server.kill()


def _listens():
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", 2222)) == 0
