"""`hermes-host dashboard`: each connection to a port of this machine is carried to the dashboard by one ssh."""

import errno
import signal
import socket
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import click

from hermes_host.commands import remote
from hermes_host.inventory import fleet
from hermes_host.inventory.sources import Sources
from hermesctl.base.errors import BadInput, Failure
from hermesctl.contract.access_variables import DASHBOARD_HOST, DASHBOARD_PASSWORD, DASHBOARD_PORT, DASHBOARD_USER

_TEST_REQUEST = f"GET /api/config HTTP/1.0\r\nHost: {DASHBOARD_HOST}\r\n\r\n"


def to_the_dashboard(inventory: Sources, name: str, port: int | None) -> None:
    host = fleet.one(inventory, name, "unread")
    if not host.desired.gateway.dashboard:
        raise BadInput(f"{host.name}: has no dashboard.\nAdd `hermes_dashboard: {{}}`, and run: hermes-host up")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it tidies up
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # a socket's path must be short
        shared = ("-oControlMaster=auto", f"-oControlPath={folder}/ssh", "-oControlPersist=60")
        command = remote.command(host, ["run-dashboard-line"], shared)
        _require_an_answer(host.name, command, Path(folder, "errors"))
        with _listening(port) as server, suppress(KeyboardInterrupt):
            click.echo(
                f"http://{DASHBOARD_HOST}:{server.getsockname()[1]}/\n"
                f"Log in as {DASHBOARD_USER}, with the secret {DASHBOARD_PASSWORD}. Ctrl-C closes the tunnel."
            )
            while True:
                with server.accept()[0] as line:
                    both = line.fileno()
                    carrier = subprocess.Popen(command, stdin=both, stdout=both, stderr=subprocess.DEVNULL)
                threading.Thread(target=carrier.wait, daemon=True).start()


def _require_an_answer(name: str, command: list[str], errors: Path) -> None:
    pipe = subprocess.PIPE
    # A file, as the shared connection stays in the background and would hold a pipe open.
    with errors.open("wb") as said, subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=said, bufsize=0) as ssh:
        assert ssh.stdin is not None
        assert ssh.stdout is not None
        with suppress(BrokenPipeError):
            ssh.stdin.write(_TEST_REQUEST.encode())
        first_line = ssh.stdout.readline()
    is_other_version, reason = remote.read_errors(errors.read_text(errors="replace"))
    known = remote.explain(ssh.returncode, reason)
    if is_other_version and not known:
        remote.warn_of_the_version(name)
    if not first_line.startswith(b"HTTP/"):
        raise Failure(f"{name}: {known or reason or 'its dashboard gives no answer.'}")


def _listening(port: int | None) -> socket.socket:
    try:
        return socket.create_server((DASHBOARD_HOST, DASHBOARD_PORT if port is None else port))
    except OSError as error:
        if error.errno == errno.EADDRINUSE and port is None:
            return _listening(0)
        reason = f"{DASHBOARD_HOST}:{port or DASHBOARD_PORT} cannot be used: {error.strerror}."
        if error.errno == errno.EADDRNOTAVAIL:
            reason += f"\nOn macOS, run: sudo ifconfig lo0 alias {DASHBOARD_HOST}"
        raise Failure(reason) from None
