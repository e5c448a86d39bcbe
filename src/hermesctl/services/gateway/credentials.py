"""Asking a chat platform whether it is there and takes our credentials. The calls take no message from the gateway."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from string import Template
from typing import Literal

from hermesctl.base import tree, web
from hermesctl.base.files import Data
from hermesctl.contract.platforms import ONLY_AS_DECLARED, PLATFORMS, Call

# Slack and signal-cli refuse with HTTP 200.
_REFUSAL = re.compile(r"\w*(auth|token)\w*|account_inactive|account does not exist|not registered", re.IGNORECASE)


@dataclass(frozen=True)
class Verdict:
    state: Literal["ok", "rejected", "unreachable", "unchecked"]
    detail: str = ""  # for one that is ok, the bot's name if the platform gives it
    variable: str = ""  # the one that is rejected
    is_throttled: bool = False  # that is no outage, and no proof either


def ask(name: str, config: Data, variables: dict[str, str]) -> Callable[[], Verdict]:
    """Gives the function that waits."""
    row = PLATFORMS[name]
    own = tree.get(config, ("platforms", name, "extra", "base_url"), None) if name in ONLY_AS_DECLARED else None
    known = variables | {"address": Template(str(own or row.address)).safe_substitute(variables)}

    def filled(text: str) -> str:
        return re.sub(r"\{(\w+)\}", lambda found: known.get(found[1], ""), text)

    def begin(call: Call) -> Callable[[], Verdict]:
        proxy = web.proxy_for(url := filled(call.url), variables, row.variable("proxy"))
        if proxy.startswith("socks"):
            return lambda: Verdict("unchecked", "the check cannot use a SOCKS proxy")
        wait = web.begin(
            url, authorization=filled(call.authorization), proxy=proxy, body=call.body and filled(call.body)
        )
        return lambda: _judged(call, wait())

    def worst() -> Verdict:
        verdicts = [wait() for wait in waits]
        return next(
            (each for each in verdicts if each.state != "ok"), max(verdicts, key=lambda each: each.is_throttled)
        )

    waits = list(map(begin, row.calls))
    return worst


def _judged(call: Call, answer: web.Answer) -> Verdict:
    if answer.status in call.rejections:
        return Verdict("rejected", str(answer), call.proves)
    if answer.status == 429:
        return Verdict("ok", is_throttled=True)
    with suppress(ValueError, AttributeError):  # a captive portal says 200 too
        said = json.loads(answer.body)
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
