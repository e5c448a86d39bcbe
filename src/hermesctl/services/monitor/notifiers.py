"""The notifiers: Apprise, the home channels and the heartbeat. What they say of a failure never holds the URL."""

import base64
import importlib
import logging
import os
import re
import socket
from concurrent.futures import Future
from dataclasses import asdict, replace
from urllib.parse import unquote, urlsplit

from hermesctl import bridge
from hermesctl.base import process, redact, web
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract.desired import HEARTBEAT, Config
from hermesctl.contract.platforms import PLATFORMS
from hermesctl.hermes import root_secrets
from hermesctl.hermes.agent import Agent
from hermesctl.services.gateway import network
from hermesctl.services.gateway.network import Network
from hermesctl.services.monitor.outbox import LONGEST_TEXT, Outbox, first_piece

NOT_APPRISES = "Apprise does not accept the URL, or a part of it"
_SECONDS = 40
# Healthchecks says these with a status of 200, and so may Uptime Kuma.
_NOT_TAKEN = re.compile(rb'\AOK \((not found|rate limited)\)|"ok": ?false')


def begin(hosted: Agent, destination: str, outbox: Outbox) -> Future[Outbox]:
    """Start sending. The result is what still waits, with an error if the destination has failed."""
    try:
        if destination in PLATFORMS:
            return to_the_home_channel(hosted, destination, outbox)
        return through_apprise(hosted, root_secrets.read().get(destination, ""), outbox)
    except (Failure, OSError) as error:
        logging.getLogger(__name__).info("The notifier for %s cannot be started: %s", destination, error)
        return process.in_a_thread(lambda: replace(outbox, error="its notifier cannot be started"))


def through_apprise(hosted: Agent, url: str, outbox: Outbox, *, is_new: bool = False) -> Future[Outbox]:
    """Start sending to a URL. An empty outbox only tests that Apprise can read it, and of a new URL every part."""
    proxies = {name: value for name, value in hosted.managed_variables().items() if name.upper().endswith("_PROXY")}

    def send() -> Data:
        os.environ.update(proxies)
        importlib.invalidate_caches()  # this very run may have installed Apprise
        from hermesctl.services.monitor import apprise_targets

        if not (targets := apprise_targets.of(url)) or (is_new and apprise_targets.leaves_a_part_out(url)):
            return asdict(replace(outbox, error=NOT_APPRISES, has_bad_url=is_new))
        return asdict(apprise_targets.deliver(targets, outbox, f"Hermes on {socket.gethostname()}", _SECONDS))

    sent = process.in_a_fork(send)
    return process.in_a_thread(
        lambda: replace(outbox, error="Apprise does not run") if sent.exception() else Outbox(**sent.result())
    )


def home_channel(net: Network, platform: str) -> Data:
    """Return the request for `bridge.send`, less its message. The agent has no say in where that goes."""
    chat = net.agent.declared.required(Config).env.get(PLATFORMS[platform].home_channel)
    return net.for_the_bridge(platform) | {"chat": chat}


def to_the_home_channel(hosted: Agent, platform: str, outbox: Outbox) -> Future[Outbox]:
    """Start sending one message's worth of the outbox."""
    text, rest = first_piece(outbox.lines, LONGEST_TEXT)
    request = home_channel(network.current(hosted), platform) | {"message": redact.for_chat(text)}
    secrets = hosted.secrets()
    answer = bridge.begin(hosted, "send", request, timeout=_SECONDS)

    def what_is_left() -> Outbox:
        error = answer.exception()
        return replace(outbox, error=redact.for_logs(str(error), secrets)[:200].rstrip(".")) if error else Outbox(rest)

    return process.in_a_thread(what_is_left)


def heartbeat(hosted: Agent) -> str:
    """Fetch the heartbeat's URL, and return what went wrong, if anything."""
    parts = urlsplit(root_secrets.read().get(HEARTBEAT, ""))
    login, _, place = parts.netloc.rpartition("@")
    basic = "Basic " + base64.b64encode(unquote(login).encode()).decode()
    authorization = login and (basic if ":" in login else f"Bearer {unquote(login)}")
    url, method = parts._replace(netloc=place).geturl(), "POST" if parts.path.endswith("/external") else "GET"  # Gatus
    proxy = web.proxy_for(url, hosted.managed_variables())
    answer = web.ask(url, method=method, authorization=authorization, proxy=proxy)
    if refusal := _NOT_TAKEN.search(answer.body):
        return f"the monitor says: {refusal[0].decode()}"
    return "" if 200 <= answer.status < 300 else str(answer)
