"""A model behind a private CA: both probes say what the gateway then finds."""

import json
import ssl
import threading

import pytest
import yaml

from hermesctl.base import envfile
from support import gateway, pki, tools
from support.guest.scripted_server import Server
from support.home import URL
from support.lab import eventually

PORT = 18443
TELEGRAM = {"TELEGRAM_BOT_TOKEN": "1:" + "token", "TELEGRAM_ALLOWED_USERS": "111", "TELEGRAM_HOME_CHANNEL": "111"}


@pytest.fixture
def ca(scripted, tmp_path):
    """The file with the CA of a second server, which has the same models."""
    ca, *certificate = pki.issue(tmp_path / "pki", "IP:127.0.0.1")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate)
    with Server(PORT) as server:
        server.socket, server.model = context.wrap_socket(server.socket, server_side=True), scripted.model
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield ca
        server.shutdown()


def trust(home, ca, place):
    endpoint = {"base_url": f"https://127.0.0.1:{PORT}/v1"} | ({place: str(ca)} if place == "ssl_ca_cert" else {})
    config = {
        "model": {"provider": "lab", "default": "lab-model"},
        "providers": {"lab": endpoint},
        "fallback_providers": [{"provider": "lab", "model": "other"}],
        "agent": {"api_max_retries": 1},
        "platforms": {"telegram": {"extra": {"base_url": f"{URL}/bot"}}},
    }
    home.write("config.yaml", yaml.safe_dump(config))
    home.write(".env", envfile.render(TELEGRAM | ({place: str(ca)} if place.isupper() else {})))
    if place == "the host's store":  # only in the home's own mount namespace
        tools.run(*home.inside, "mount", "--bind", ca, "/etc/ssl/certs/ca-certificates.crt")


def passes(home, *options):
    command = (*home.inside, "scripts/switch-model", "probe", "--json", *options)
    return [each["status"] == "ok" for each in json.loads(tools.attempt(*command, env=home.env).stdout)["probes"]]


def answers(scripted, name):
    """Whether this model answers a message to the gateway."""
    since = scripted.telegram.say("hello", 111)
    replies = ("You said", "failed after", "errors.", "rror")
    eventually(lambda: any(word in each["text"] for each in scripted.telegram.sent(since) for word in replies), 60)
    return f"scripted model {name}." in str(scripted.telegram.sent(since))


@pytest.mark.parametrize(
    ("release", "place"),
    [("0.19.0", "ssl_ca_cert"), pytest.param("0.22.2", "the host's store", marks=pytest.mark.later)],
    indirect=["release"],
    scope="session",
)
@pytest.mark.slow
def test_both_probes_agree_with_the_gateway(apart, scripted, ca, place):
    trust(apart, ca, place)
    cheap, full = passes(apart), passes(apart, "--full")
    gateway.start(apart)
    primary = answers(scripted, "lab-model")
    scripted.model.script(**{"lab-model": {"status": 402, "body": {"error": {"message": "Pay."}}}})
    assert cheap == full == [primary, answers(scripted, "other")]
    assert primary


def test_the_cheap_probe_trusts_the_hosts_cas_and_no_other(apart, ca):
    trust(apart, ca, "nowhere")
    assert passes(apart) == [False, False]
    trust(apart, ca, "the host's store")
    assert passes(apart) == [True, True]
