"""The ways out: Apprise, the home channels and the heartbeat. What they say of a failure never holds the URL."""

import base64
import json
import socket
from collections.abc import Callable
from urllib.parse import unquote, urlsplit

from hermesctl import bridge
from hermesctl.base import process, redact, tree, web
from hermesctl.base.errors import Failure
from hermesctl.contract.desired import HEARTBEAT, Config
from hermesctl.contract.platforms import PLATFORMS
from hermesctl.hermes import root_secrets
from hermesctl.hermes.agent import Agent

NOT_APPRISES = "Apprise does not accept the URL"
_SECONDS = 40
# A process of its own, as Apprise takes a second to import. Its command would have the URL on a command line.
_APPRISE = """
import json, sys, apprise
order, sender = json.load(sys.stdin), apprise.Apprise()
if not sender.add(order["url"]):
    sys.exit(3)
if order["text"] and not sender.notify(order["text"], title=order["title"], body_format="text"):
    sys.exit(4)
"""
_ERRORS = {0: None, 3: NOT_APPRISES, 4: "the service refuses the message, or cannot be reached"}
Wait = Callable[[], str | None]  # gives what went wrong


def begin(hosted: Agent, destination: str, text: str) -> Wait:
    try:
        if destination in PLATFORMS:
            return _to_the_home_channel(hosted, destination, text)
        return through_apprise(hosted, root_secrets.read().get(destination, ""), text)
    except (Failure, OSError):
        return lambda: "its sender cannot be started"


def through_apprise(hosted: Agent, url: str, text: str) -> Wait:
    """Without text, it only asks whether Apprise can read the URL."""
    order = {"url": url, "title": f"Hermes on {socket.gethostname()}", "text": redact.for_chat(text)}
    proxies = {name: value for name, value in hosted.managed_variables().items() if name.upper().endswith("_PROXY")}
    command = ["/usr/bin/python3", "-I", "-c", _APPRISE]
    result = process.start(command, stdin=json.dumps(order), env={"LANG": "C.UTF-8", **proxies}, timeout=_SECONDS)

    def wait() -> str | None:
        try:
            return _ERRORS.get(result().returncode, "Apprise does not run")
        except Failure:
            return f"no answer in {_SECONDS} s"

    return wait


def _to_the_home_channel(hosted: Agent, platform: str, text: str) -> Wait:
    """The agent has no say in where it goes."""
    declared = hosted.declared.required(Config)
    request = {"platform": platform, "chat": declared.env.get(PLATFORMS[platform].home_channel)}
    request["base_url"] = tree.get(declared.home, ("platforms", platform, "extra", "base_url"), None)
    answer = bridge.begin(hosted, "send", request | {"message": redact.for_chat(text)}, timeout=_SECONDS)

    def wait() -> str | None:
        try:
            answer()
        except Failure as failure:
            return redact.for_logs(str(failure), hosted.secrets())[:200].rstrip(".")
        return None

    return wait


def heartbeat(hosted: Agent) -> str:
    """Gives what went wrong, if anything."""
    parts = urlsplit(root_secrets.read().get(HEARTBEAT, ""))
    login, _, place = parts.netloc.rpartition("@")
    basic = "Basic " + base64.b64encode(unquote(login).encode()).decode()
    authorization = login and (basic if ":" in login else f"Bearer {unquote(login)}")
    url, method = parts._replace(netloc=place).geturl(), "POST" if parts.path.endswith("/external") else "GET"  # Gatus
    proxy = web.proxy_for(url, hosted.managed_variables())
    answer = web.begin(url, method=method, authorization=authorization, proxy=proxy)()
    return "" if 200 <= answer.status < 300 else str(answer)
