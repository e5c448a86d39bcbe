"""A host, its router and a Docker container, each in a network namespace of its own. Nothing leads out of them."""

import ctypes
import os
import socket
from contextlib import ExitStack, contextmanager
from pathlib import Path

from hermesctl.base import process
from support import tools

_CLONE_NEWNET = 0x40000000
_CURRENT = Path("/proc/thread-self/ns/net")
_libc = ctypes.CDLL(None, use_errno=True)


class Namespace:
    def __init__(self, stack: ExitStack):
        self._stack = stack
        with _coming_back():
            assert _libc.unshare(_CLONE_NEWNET) == 0
            self._file = stack.enter_context(_CURRENT.open())
        self.path = f"/proc/{os.getpid()}/fd/{self._file.fileno()}"
        self.sh("ip link set lo up; echo 0 > /proc/sys/net/ipv6/conf/default/accept_dad")

    @contextmanager
    def entered(self):
        with _coming_back():
            assert _libc.setns(self._file.fileno(), _CLONE_NEWNET) == 0
            yield

    def sh(self, script):
        with self.entered():
            return tools.run("sh", "-ec", script)

    def link(self, name, other, other_name):
        self.sh(f"ip link add name {name} up type veth peer name {other_name} netns {other.path}")
        other.sh(f"ip link set dev {other_name} up")

    def listen(self, port, user):
        with self.entered(), process.acting_as(user):
            self._stack.enter_context(socket.create_server(("::", port), family=socket.AF_INET6, dualstack_ipv6=True))

    def reaches(self, address, port, user, source=None):
        with self.entered(), process.acting_as(user):
            client = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
        with client:
            client.settimeout(0.3)
            if source:
                client.bind((source, 0))
            return client.connect_ex((address, port)) == 0


@contextmanager
def _coming_back():
    with _CURRENT.open() as home:
        try:
            yield
        finally:
            assert _libc.setns(home.fileno(), _CLONE_NEWNET) == 0
