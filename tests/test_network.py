"""Our own calls to the platforms go by the proxy of Hermes' adapters, and trust the same CAs."""

import json
import os
import pwd
import ssl
import threading
from contextlib import contextmanager
from urllib.parse import urlsplit

import certifi
import pytest

from hermes_host.commands.try_.fake_services.server import Server
from hermesctl import bridge
from hermesctl.base import files
from hermesctl.contract import layout
from hermesctl.hermes import agent
from hermesctl.services.gateway import credentials, network
from hermesctl.services.gateway.network import Network
from support import pki, running, tools

ADDRESSES = {
    "MATTERMOST_URL": "https://mattermost.example",
    "SIGNAL_HTTP_URL": "http://signal.example",
    "SIGNAL_ACCOUNT": "+15555550100",
    "SLACK_APP_TOKEN": "xapp-1",
    **dict.fromkeys(("MATTERMOST_TOKEN", "SLACK_BOT_TOKEN", "DISCORD_BOT_TOKEN", "TELEGRAM_BOT_TOKEN"), "1:token"),
    "HERMES_TELEGRAM_DISABLE_FALLBACK_IPS": "1",
    "TELEGRAM_FALLBACK_IPS": "149.154.167.220",  # or Hermes would first look for some. None is ever called
}
PLATFORMS = ("telegram", "discord", "slack", "mattermost", "signal")  # the tests' releases lack Matrix's library
EVERY_HOST = "*.telegram.org, discord.com,slack.com,.example"
CASES = [
    ({}, {}),
    ({"HTTP_PROXY": "http://plain.proxy:1"}, {}),
    ({"HTTPS_PROXY": "http://secure.proxy:1", "http_proxy": "http://plain.proxy:1"}, {}),
    ({"ALL_PROXY": "http://all.proxy:1"}, {}),
    ({"HTTPS_PROXY": "http://secure.proxy:1", "HTTP_PROXY": "http://plain.proxy:1", "NO_PROXY": EVERY_HOST}, {}),
    ({"HTTPS_PROXY": "http://secure.proxy:1", "NO_PROXY": EVERY_HOST, "HERMES_TELEGRAM_DISABLE_FALLBACK_IPS": ""}, {}),
    ({f"{name.upper()}_PROXY": "http://own.proxy:1" for name in PLATFORMS}, {}),
    ({"HTTP_PROXY": "http://plain.proxy:1"}, {"gateway": {"trust_env": False}}),
    ({}, {"telegram": {"proxy_url": "http://configured.proxy:1"}}),
]
# Each adapter connects in a process of its own, which ends at the first name that it looks up.
FIRST_HOSTS = """
import asyncio, json, os, pathlib, sys
from gateway.config import Platform, load_gateway_config
from gateway.run import GatewayRunner
import aiohttp, discord, httpx, slack_bolt.async_app, telegram.ext

def first_host(name):
    def tell(event, arguments):
        if event in ("socket.getaddrinfo", "socket.connect"):
            os.write(writer, os.fsencode(arguments[0]) if event == "socket.getaddrinfo" else b"an address")
            os._exit(0)

    reader, writer = os.pipe()
    if not os.fork():
        runner = object.__new__(GatewayRunner)
        runner.config = load_gateway_config()
        adapter = runner._create_adapter(Platform(name), runner.config.platforms[Platform(name)])
        sys.addaudithook(tell)
        asyncio.run(asyncio.wait_for(adapter.connect(), 30))
        os._exit(1)
    os.close(writer)
    os.wait()
    return os.read(reader, 100).decode()

(platforms, cases), found = json.load(sys.stdin), []
load_gateway_config()
for variables, config in cases:
    before = dict(os.environ)
    os.environ.update(variables)
    pathlib.Path(os.environ["HERMES_HOME"], "config.yaml").write_text(json.dumps(config))
    found.append({name: first_host(name) for name in platforms})
    os.environ.clear()
    os.environ.update(before)
print(json.dumps(found))
"""


def test_we_choose_the_proxy_that_each_adapter_of_the_release_uses(home, release):
    for name in (".env", "config.yaml"):
        home.write(name, "")
    said = tools.run("python", "-c", FIRST_HOSTS, env=home.env | ADDRESSES, stdin=json.dumps([PLATFORMS, CASES]))
    for (variables, config), first_hosts in zip(CASES, json.loads(said.splitlines()[-1]), strict=True):
        assert all(first_hosts.values()), "an adapter never called out"
        ours = Network(None, config, ADDRESSES | variables, release)
        used = {name: host if host.endswith(".proxy") else None for name, host in first_hosts.items()}
        assert {name: urlsplit(ours.proxy(name)).hostname for name in PLATFORMS} == used, (variables, config)


@contextmanager
def behind_a_private_ca(context):
    """Gives the config that leads Telegram's calls there."""
    with Server(0) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield {"platforms": {"telegram": {"extra": {"base_url": f"https://127.0.0.1:{server.server_port}/bot"}}}}
        server.shutdown()


@pytest.fixture
def private_ca(tmp_path):
    """The file with the CA, and a server's context with a certificate from it."""
    ca, *server = pki.issue(tmp_path / "pki", "IP:127.0.0.1")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*server)
    return ca, context


@pytest.mark.parametrize("place", ["hermes_env", "the agent's .env", "the unit"])
def test_the_health_check_trusts_a_private_ca_wherever_the_gateway_is_given_it(machine, unit, private_ca, place):
    def state(**settings):
        machine.apply(running.configuration(config=config, **settings), secrets=running.SECRETS)
        return credentials.ask("telegram", network.current(machine.agent)).result().state

    ca, context = private_ca
    with behind_a_private_ca(context) as config:
        assert state() == state(env={"SSL_CERT_FILE": "/no/such/file"}) == "unreachable"
        if place == "the agent's .env":
            files.write(layout.HERMES_HOME / ".env", f"SSL_CERT_FILE={ca}\n")
        if place == "the unit":
            machine.facts["systemctl show --value --property=Environment"] = f'LANG=C "SSL_CERT_FILE={ca}"\n'
        assert state(env={"SSL_CERT_FILE": str(ca)} if place == "hermes_env" else {}) == "ok"


def test_the_agent_cannot_lead_the_check_to_another_server(machine, unit):
    files.write(layout.HERMES_HOME / ".env", "MATTERMOST_URL=http://other.example\nHTTPS_PROXY=http://proxy.example\n")
    variables = network.current(machine.agent).variables
    assert (variables.get("MATTERMOST_URL"), variables["HTTPS_PROXY"]) == (None, "http://proxy.example")


def test_a_new_ca_counts_for_the_proof_of_a_token_and_for_an_alert(home, private_ca, monkeypatch):
    for name, value in home.env.items():
        monkeypatch.setenv(name, str(value))
    # An earlier proxy, which the planned variables lack.
    home.write(".env", "TELEGRAM_BOT_TOKEN=1:token\nTELEGRAM_PROXY=http://127.0.0.1:1\n")
    own = agent.Agent(pwd.getpwuid(os.geteuid()), home.path, home.path.parent / "managed", home.venv / "bin/hermes")
    ca, context = private_ca
    with behind_a_private_ca(context) as config:
        without, trusting = (
            Network(own, config, variables, "").for_the_bridge("telegram")
            for variables in ({}, {"SSL_CERT_FILE": str(ca)})
        )
        proofs = [bridge.begin(own, "identity", each | {"token": "1:token"}) for each in (without, trusting)]
        assert ["bot" in proof.result() for proof in proofs] == [False, True]
        home.write(".env", "TELEGRAM_BOT_TOKEN=1:token\n")
        assert bridge.call(own, "send", trusting | {"chat": "111", "message": "An alert."}) == {}


def test_a_ca_that_the_release_overlooks_does_not_count_for_us(home, release, private_ca, monkeypatch, tmp_path):
    for name, value in home.env.items():
        monkeypatch.setenv(name, str(value))
    home.write(".env", "TELEGRAM_BOT_TOKEN=1:token\n")
    own = agent.Agent(pwd.getpwuid(os.geteuid()), home.path, home.path.parent / "managed", home.venv / "bin/hermes")
    ca, context = private_ca
    files.write(tmp_path / "store/ca.pem", ca.read_bytes())
    tools.run("openssl", "rehash", tmp_path / "store")
    trust = {"SSL_CERT_FILE": certifi.where(), "SSL_CERT_DIR": str(tmp_path / "store")}
    with behind_a_private_ca(context) as config:
        way = Network(own, config, trust | {"TELEGRAM_BOT_TOKEN": "1:token"}, release)
        by_hermes = "bot" in bridge.call(own, "identity", way.for_the_bridge("telegram") | {"token": "1:token"})
        assert (credentials.ask("telegram", way).result().state == "ok") == by_hermes == (release == "0.22.2")
