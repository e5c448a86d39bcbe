"""A real journald for the action log, in a mount namespace of its own, where it has a folder's /run and /var/log."""

import fcntl
import json
import os
import shutil
import socket
import subprocess
import uuid
from collections import Counter
from pathlib import Path

import pytest

from hermesctl.base import files, process
from hermesctl.contract import actions
from hermesctl.services import action_journal
from hermesctl.services.actions import store

_PROGRAM = Path("/lib/systemd/systemd-journald")
_START = f"""
mount --bind run /run; mount --bind log /var/log; mount --bind machine-id /etc/machine-id
SYSTEMD_LOG_TARGET=null exec {_PROGRAM} {actions.NAMESPACE}
"""


@pytest.fixture(name="journald")
def running_journald(root, tmp_path, monkeypatch):
    if not _PROGRAM.exists():
        pytest.skip("needs systemd's journald")
    (journald := Journald(tmp_path / "journald", monkeypatch)).start()
    yield journald
    journald.stop()


class Journald:
    def __init__(self, folder, monkeypatch):
        self.folder, self._journalctl = folder, shutil.which("journalctl")
        monkeypatch.setenv("PATH", f"{folder}/bin:{os.environ['PATH']}")
        monkeypatch.setattr(action_journal, "JOURNALS", folder / "log/journal")
        monkeypatch.setattr(store, "MACHINE_ID", folder / "machine-id")

    def start(self, settings=""):
        """Begin as a new machine, with the product's settings and then these."""
        shutil.rmtree(self.folder, ignore_errors=True)
        files.write(self.folder / "machine-id", f"{uuid.uuid4().hex}\n")
        config = f"run/systemd/journald@{actions.NAMESPACE}.conf.d/test.conf"
        files.write(self.folder / config, action_journal.config(90) + settings)
        store.folder().mkdir(mode=0o700, parents=True)
        self._numbers = Counter()
        self._process = subprocess.Popen(["unshare", "--mount", "sh", "-ec", _START], cwd=self.folder)
        enter = f'#!/bin/sh\nexec nsenter --target {self._process.pid} --mount {self._journalctl} "$@"\n'
        files.write(self.folder / "bin/journalctl", enter, 0o755)
        sockets = self.folder / actions.SOCKET.parent.relative_to("/")
        process.wait_for((sockets / "io.systemd.journal").exists, 60, "journald")
        self.socket = f"/proc/{self._process.pid}/root{actions.SOCKET}"  # the other path is too long for a socket
        self._stream = socket.socket(socket.AF_UNIX)  # without a client, journald ends when it is idle
        self._stream.connect(str(Path(self.socket).with_name("stdout")))

    def stop(self):
        self._stream.close()
        self._process.kill()
        self._process.wait()

    def tell(self, *options):
        subprocess.run(["journalctl", "--quiet", f"--namespace={actions.NAMESPACE}", *options], check=True)

    def send_bytes(self, datagram):
        """Send it in a file if it is large, as journald's protocol has it."""
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            line.connect(self.socket)
            if len(datagram) < 100_000:
                line.send(datagram)
            else:
                with os.fdopen(os.memfd_create("entry", os.MFD_ALLOW_SEALING), "wb") as stream:
                    stream.write(datagram)
                    stream.flush()
                    fcntl.fcntl(stream, fcntl.F_ADD_SEALS, 0xF)
                    socket.send_fds(line, [], [stream.fileno()])

    def datagram(self, event, process="gateway", skip=0, **fields):
        self._numbers[process] += 1 + skip
        usual = {"format": 1, "event": event, "process": process, "number": self._numbers[process], "source": "cli"}
        return f"SYSLOG_IDENTIFIER={actions.IDENTIFIER}\nMESSAGE={json.dumps(usual | fields)}\n".encode()

    def send(self, event, **fields):
        self.send_bytes(self.datagram(event, **fields))

    def call(self, tool, arguments=None, status="ok", **fields):
        self.send("call", tool=tool, arguments=arguments, **fields)
        self.send("outcome", tool=tool, status=status, **fields)
