"""The container's network: user-mode, so that this machine's routes and firewall stay as they are."""

import json
import os
import socket
import subprocess
from pathlib import Path

from hermesctl.base import process
from hermesctl.base.errors import Failure

# Hermes and its tools call out unasked. Root, apt (42), pip and npm (65534) may fetch packages; others have loopback.
_OFFLINE_RULES = """
table inet hermes_host_offline {
  chain output {
    type filter hook output priority 10
    oifname "tap0" meta skuid != { 0, 42, 65534 } reject
  }
}
"""


def cut_off_users(init_pid: int) -> None:
    result = process.attempt(["nsenter", f"--target={init_pid}", "--net", "nft", "--file", "-"], stdin=_OFFLINE_RULES)
    if result.returncode:
        raise Failure(f"The container cannot be cut off from the network:\n{result.stderr}")


def connect(init_pid: int, folder: Path, cgroup: Path) -> int:
    """Connect the container to the network, and return the port on this machine's loopback that leads to its sshd."""
    control = folder / "network.sock"
    control.unlink(missing_ok=True)
    waiting, ready = os.pipe()
    options = [
        "--configure",
        "--mtu=65520",
        "--disable-host-loopback",
        f"--ready-fd={ready}",
        f"--api-socket={control}",
    ]
    with (folder / "network.log").open("w") as log:
        subprocess.Popen(
            ["slirp4netns", *options, str(init_pid), "tap0"],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[ready],
            start_new_session=True,
            preexec_fn=lambda: _join(cgroup),
        )
    os.close(ready)
    with os.fdopen(waiting, "rb") as signal:
        if not signal.read(1):
            raise Failure(f"slirp4netns did not start:\n{process.last_lines((folder / 'network.log').read_text())}")
    return _forward_ssh(control)


def _join(cgroup: Path) -> None:
    """Join the container's cgroup, so that this process is ended together with the container."""
    (cgroup / "network").mkdir(exist_ok=True)
    (cgroup / "network/cgroup.procs").write_text("0")


def _forward_ssh(control: Path) -> int:
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port: int = placeholder.getsockname()[1]
    forward = {"proto": "tcp", "host_addr": "127.0.0.1", "host_port": port, "guest_port": 22}
    with socket.socket(socket.AF_UNIX) as connection:
        process.wait_for(lambda: connection.connect_ex(str(control)) == 0, 10, "slirp4netns")
        connection.sendall(json.dumps({"execute": "add_hostfwd", "arguments": forward}).encode())
        connection.shutdown(socket.SHUT_WR)
        if "error" in (reply := json.load(connection.makefile())):
            raise Failure(f"SSH cannot be forwarded to the container: {reply['error']}")
    return port
