"""A real Matrix homeserver inside a test container, and a client for its users."""

import json
import shlex
import time
from urllib.parse import quote

from support import tools
from support.lab import eventually

URL, DOMAIN = "http://127.0.0.1:8008", "matrix.example"

_LIMIT = {"per_second": 1000, "burst_count": 1000}
_SETTINGS = {
    "enable_registration": True,
    "enable_registration_without_verification": True,
    "bcrypt_rounds": 4,
    "trusted_key_servers": [],
    "federation_domain_whitelist": [],
    "rc_registration": _LIMIT,
    "rc_message": _LIMIT,
    "listeners": [
        {"port": 8008, "bind_addresses": ["127.0.0.1"], "type": "http", "resources": [{"names": ["client"]}]}
    ],
}
_START = f"""cd /opt/synapse; export SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
python3 -m venv --without-pip .; /opt/hermes/uv/*/bin/uv pip sync -q --no-cache --require-hashes --python . lock.txt
bin/python -m synapse.app.homeserver --server-name {DOMAIN} -c hs.yaml --generate-config --report-stats=no
chown -R nobody .; systemd-run -q --unit synapse --uid nobody --same-dir bin/python -m synapse.app.homeserver \\
  -c hs.yaml -c more.yaml"""


def start(lab):
    lab.container.put("/opt/synapse/lock.txt", (tools.ROOT / "tests/releases/synapse.txt").read_bytes())
    lab.container.put("/opt/synapse/more.yaml", json.dumps(_SETTINGS).encode())
    lab.sh(_START)
    eventually(lambda: lab.sh(f"curl -sf {URL}/_matrix/client/versions || true"), seconds=180, pause=1)


class User:
    def __init__(self, lab, name):
        self.lab, self.id, self.token = lab, f"@{name}:{DOMAIN}", "none"
        login = {"username": name, "password": "a-password-1", "auth": {"type": "m.login.dummy"}}
        self.token = self._call("POST", "register", login)["access_token"]

    def _call(self, method, path, body=None):
        data = ["--data", json.dumps(body)] if body is not None else []
        login = ["--header", f"Authorization: Bearer {self.token}"] * (self.token != "none")
        command = ["curl", "-sS", "--fail-with-body", "-X", method, *login, *data, f"{URL}/_matrix/client/v3/{path}"]
        return json.loads(self.lab.sh(shlex.join(command)))

    def room_with(self, other):
        """A direct chat that both have joined."""
        room = self._call("POST", "createRoom", {"invite": [other.id], "is_direct": True})["room_id"]
        other._call("POST", f"join/{quote(room)}", {})
        return room

    def tell(self, room, text):
        """Gives a function that lists what others have said in the room."""
        message = {"msgtype": "m.text", "body": text}
        self._call("PUT", f"rooms/{quote(room)}/send/m.room.message/{time.time_ns()}", message)
        return lambda: self.heard(room)

    def heard(self, room):
        events = self._call("GET", f"rooms/{quote(room)}/messages?dir=b&limit=50")["chunk"]
        return [
            {"text": each["content"]["body"]}
            for each in events
            if "body" in each["content"] and each["sender"] != self.id
        ]
