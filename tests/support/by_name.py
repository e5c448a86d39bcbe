"""The stand-ins at the services' own names, behind TLS, as the broker needs them."""

import json

from hermes_host.commands.try_ import services
from support import pki

# To the rules it is on the internet. Nobody has it there, and here it is on the container's own loopback device.
ADDRESS = "192.88.99.1"
PORTS = {
    **dict.fromkeys(("api.telegram.org", "openrouter.ai", "opencode.ai", "chatgpt.com", "models.example"), 18080),
    **dict.fromkeys(("discord.com", "gateway.discord.gg"), 18090),
    **dict.fromkeys(("slack.com", "mattermost.example"), 18170),
    **dict.fromkeys(("komodo.example", "forge.example", "other.example", "www.docs.example"), 18180),
    "auth.openai.com": 18130,
    "matrix.example": 8008,
}


def serve(lab):
    ca, *server = pki.issue(lab.scratch / "by-name", *(f"DNS:{name}" for name in PORTS))
    lab.container.put("/opt/tests/by_name.pem", b"".join(path.read_bytes() for path in server))
    lab.container.put("/usr/local/share/ca-certificates/by-name.crt", ca.read_bytes())
    lab.sh(f"ip address replace {ADDRESS}/24 dev lo; echo {ADDRESS} {' '.join(PORTS)} >> /etc/hosts")
    lab.sh("update-ca-certificates")
    allowed = b"[Service]\nAmbientCapabilities=CAP_NET_BIND_SERVICE\n"
    lab.container.put("/etc/systemd/system/by-name.service.d/tests.conf", allowed)
    names = " ".join(f"{name}={port}" for name, port in PORTS.items())
    services.start(lab.container, "by-name", f"/opt/tests/tls_front.py {ADDRESS} {names}")
    services.start(lab.container, "login", "/opt/tests/login_server.py")
    services.start(lab.container, "lab-api", "/opt/tests/lab_api.py")


def declare_a_broker(lab):
    """For the agent of the upgrade scenario: its model, its bot and a login go through the broker."""
    model = {"provider": "lab", "model": "mine", "base_url": "https://models.example/v1", "key_env": "MODEL_KEY"}
    lab.settings |= {"hermes_broker": {}, "hermes_models": [model, {"provider": "openai-codex", "model": "gpt-6-luna"}]}
    lab.settings["hermes_secrets"] |= {"MODEL_KEY": "model-secret-4be2", "TELEGRAM_BOT_TOKEN": "100000000:bot-secret-2"}
    del lab.settings["hermes_config"]["platforms"]


def heard(lab):
    """The requests that the lab's API has got."""
    return json.loads(bytes.fromhex(lab.sh("curl -s 127.0.0.1:18180/heard")))
