"""A socket in the place of the action log's journal, which keeps what it gets."""

import json
import os
import socket
import threading

from hermesctl.contract import actions


class Listener:
    def __init__(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        self.socket, self.datagrams = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM), []
        folder = os.open(path.parent, os.O_PATH)  # a test's whole path is too long for a socket
        self.address = f"/proc/{os.getpid()}/fd/{folder}/{path.name}"
        self.socket.bind(self.address)

    def listen(self):
        threading.Thread(target=self._keep, daemon=True).start()
        return self

    def _keep(self):
        while True:
            self.datagrams.append(self.socket.recv(1_000_000))

    def events(self, **wanted):
        found = []
        for datagram in self.datagrams[:]:
            identifier, message = datagram.decode("ascii").splitlines()
            assert identifier == f"SYSLOG_IDENTIFIER={actions.IDENTIFIER}"
            assert len(message) < 4096
            found.append(actions.Event(**json.loads(message.removeprefix("MESSAGE="))))
        return [each for each in found if wanted.items() <= vars(each).items()]
