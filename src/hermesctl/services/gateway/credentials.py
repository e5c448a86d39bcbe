"""Asking a chat platform whether it is there and takes our credentials. The calls take no message from the gateway."""

import json
import re
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Literal

from hermesctl.base import process, tree, web
from hermesctl.contract.platforms import PLATFORMS, Call
from hermesctl.hermes import brokered
from hermesctl.services.gateway.network import Network

# Slack and signal-cli refuse with HTTP 200.
_REFUSAL = re.compile(r"\w*(auth|token)\w*|account_inactive|account does not exist|not registered", re.IGNORECASE)
_NO_SUCH_METHOD = -32601  # in JSON-RPC


@dataclass(frozen=True)
class Verdict:
    state: Literal["ok", "rejected", "unreachable", "unchecked"]
    detail: str = ""  # for one that is ok, the bot's name if the platform gives it
    variable: str = ""  # the one that is rejected
    doubt: str = ""  # why an answer that is no outage is no proof either
    status: int = field(default=0, compare=False)  # of HTTP, where that is what rejects


def ask(name: str, network: Network) -> Future[Verdict]:
    """Start all of the platform's calls at once. The worst answer is the verdict."""
    row, proxy = PLATFORMS[name], network.proxy(name)
    if kind := re.match(r"socks|https", proxy, re.IGNORECASE):
        reason = f"the check can use only an http:// proxy, and this one is {kind[0].upper()}"
        return process.in_a_thread(lambda: Verdict("unchecked", reason))
    known = network.variables | {"address": network.base_url(name) or row.address, "version": network.version}
    tls = cache(lambda: network.tls(name))  # reading the CAs is slow, and a platform may take several calls

    def begin(call: Call, credential: str) -> Future[Verdict]:
        def filled(text: str) -> str:
            return re.sub(r"\{(\w+)\}", lambda found: (known | {call.proves: credential}).get(found[1], ""), text)

        send = partial(
            web.ask,
            url := filled(call.url),
            authorization=filled(call.authorization),
            proxy=proxy,
            body=call.body and filled(call.body),
            user_agent=filled(call.user_agent),
            tls=tls() if url.startswith("https") else None,
        )
        return process.in_a_thread(lambda: _judged(call, send()))

    def worst() -> Verdict:
        return max((call.result() for call in calls), key=lambda each: (each.state != "ok", bool(each.doubt)))

    calls = [begin(call, each) for call in row.calls for each in _credentials(call, known.get(call.proves, ""))]
    return process.in_a_thread(worst)


def with_the_real_keys(network: Network) -> Network:
    """Return the network for root's own calls, which do not go through the broker. Others keep the placeholders."""
    return replace(network, variables=network.variables | brokered.real_keys())


def only_through_the_broker(name: str, verdict: Verdict) -> str:
    """Return what to say of a platform that is not connected, if it takes a token from root that the broker holds."""
    if verdict.state != "ok" or not (held := sorted(brokered.real_keys().keys() & set(PLATFORMS[name].secrets))):
        return ""
    return (
        f"Without the broker, {name} takes the token. For what the broker has refused: hermes-host actions HOST\n"
        f"If {name} fails only through the broker, list {' and '.join(held)} in hermes_broker.except."
    )


def _credentials(call: Call, written: str) -> list[str]:
    listed = [each.strip() for each in written.split(",") if each.strip()] if call.takes_a_list else []
    return listed or [written]


def _judged(call: Call, answer: web.Answer) -> Verdict:
    if answer.status in call.rejections:
        return Verdict("rejected", str(answer), call.proves, status=answer.status)
    if answer.status == 429:
        return Verdict("ok", doubt="the platform says that it is asked too often")
    with suppress(ValueError, AttributeError):  # a captive portal says 200 too
        said = json.loads(answer.body)
        if tree.get(said, ("error", "code"), None) == _NO_SUCH_METHOD:
            return Verdict("ok", doubt="signal-cli runs with --account, and then answers for any number")
        if error := said.get("error"):
            found = _REFUSAL.search(str(error))  # the rest could hold anything
            return Verdict("rejected", found[0], call.proves) if found else Verdict("unreachable", "it gives an error")
        for place in (said, said.get("result")):  # Telegram wraps its answer
            if answer.status == 200 and isinstance(place, dict) and call.answer in place:
                return Verdict("ok", name if isinstance(name := place[call.answer], str) else "")
    return Verdict("unreachable", str(answer))


def advice(name: str, variable: str) -> str:
    return f"Put a valid one in {PLATFORMS[name].place_of(variable)}"


def what_it_is(variable: str) -> str:
    return {"SLACK_APP_TOKEN": "the app token", "SIGNAL_ACCOUNT": "the account"}.get(variable, "the bot token")
