"""Whether a spend cap lets a call go to a model, and counting the calls that Hermes leaves out of its own totals."""

import logging
import os
from collections.abc import Callable
from contextlib import closing
from contextvars import ContextVar
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from hermesctl.base import log
from hermesctl.base.files import Data
from hermesctl.bridge import api, prices
from hermesctl.bridge.resident import patches
from hermesctl.contract import billing
from hermesctl.hermes import spend

_KINDS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_CHARACTERS_PER_TOKEN = 4
_provider_at: dict[str, str] = {}  # by address, as turns have shown it. A side task names only the address
_price_of: dict[str, billing.Price] = {}  # by entry, the price for which a cap has let a call pass


@dataclass(frozen=True)
class _Call:
    provider: Any
    model: Any
    address: Any
    request: Data


_side_call = ContextVar[_Call | None]("side_call", default=None)  # the last one in this thread or task


def entry_of(provider: object, model: object, address: object) -> billing.Entry:
    name, place = str(provider or ""), str(address or "").rstrip("/")
    if billing.is_unnamed(name):
        name = _provider_at.get(place, name)
    elif place:
        _provider_at.setdefault(place, name)
    return billing.identify(billing.resolved(spend.entries(), os.environ), name, str(model or ""), place)


def refusal(provider: object, model: object, address: object, key: object = None) -> spend.Refusal | None:
    """Return why a cap forbids this call: the cap is reached, or the call has no price. In doubt it is forbidden."""
    period = None
    try:
        if not ((period := spend.reached()) or spend.caps()):
            return None
        entry = entry_of(provider, model, address)
        if entry.billing in ("subscription", "free"):
            return None
        if price := _price(entry, str(address or ""), key if isinstance(key, str) else None):
            _price_of[str(entry)] = price
        return spend.refusal(entry, price, period)
    except Exception as error:
        logging.getLogger(__name__).warning("The spend cap cannot be checked: %r", error)
    if period:
        return spend.Refusal("capped", spend.why_capped(period))
    return spend.Refusal("unpriced", "The spend cap cannot be checked. The owner can mend that with hermes-host up.")


def _price(entry: billing.Entry, address: str, key: str | None) -> billing.Price | None:
    if known := entry.price or entry.listed_price or _price_of.get(str(entry)):
        return known
    if entry.billing == "self-hosted" and not spend.reached():
        return None  # it may be called either way, so no call waits for the answer
    with log.ignoring(Exception):
        return prices.look_up(entry.provider, entry.model, address, key)
    return None


def cost(entry: billing.Entry, provider: str, model: str, address: str, usage: Data, status: str) -> float | None:
    """Return the dollars of one answer, as the ledger will count them. `status` is Hermes' word on its own estimate."""
    estimate = 0.0
    fresh, output, cached, written = counts = [int(usage.get(kind) or 0) for kind in _KINDS]
    if not entry.price and status in billing.PRICED:  # Hermes has just found the price, so this waits for no server
        tokens = api.CanonicalUsage(**dict(zip(_KINDS, counts, strict=True)))
        estimate = float(api.estimate_usage_cost(model, tokens, provider=provider, base_url=address).amount_usd)
    return entry.cost([fresh + cached + written, cached, output], estimate, status)


def _complete_the_price(original: Callable[..., Any], model_name: str, *arguments: Any, **options: Any) -> Any:
    """Fill in missing rates. Hermes counts $0 without one for cached tokens, or if it cannot fetch the list."""
    found = original(model_name, *arguments, **options)
    with log.ignoring(Exception):
        entry = _price_of and entry_of(options.get("provider"), model_name, options.get("base_url"))
        if price := _price_of.get(str(entry)):
            found = found or api.PricingEntry(source="provider_models_api")
            rates = {"input": price.input, "output": price.output}
            rates |= {"cache_read": price.cached_input, "cache_write": price.input}
            named = {f"{kind}_cost_per_million": Decimal(str(rate)) for kind, rate in rates.items()}
            return replace(found, **{name: rate for name, rate in named.items() if getattr(found, name) is None})
    return found


class Answer:
    """A response that Hermes has yet to count. It leaves out one that is too long, unusable or without figures."""

    def __init__(self, agent: Any, request: Data, response: Any) -> None:
        self.response, self._agent, self._tokens_before = response, agent, agent.session_total_tokens
        self._calls_before = agent.session_api_calls
        self._call = _Call(agent.provider, agent.model, agent.base_url, request)  # before any fallback
        self._api_mode = agent.api_mode

    def count_if_left_out(self) -> None:
        agent = self._agent
        # An agent without a database records nothing. Later releases make up for that after a background review.
        is_a_review = getattr(agent, "_persist_disabled", False)
        if is_a_review and api._record_review_usage_to_parent and agent.session_api_calls != self._calls_before:
            return
        if agent._session_db is None or agent.session_total_tokens == self._tokens_before:
            _count(agent.session_id, "left_out", self._call, self.response, self._api_mode)


def note_a_side_call(provider: object, model: object, address: object, request: Data) -> None:
    """Remember where a side task's request goes, if a cap has to count it."""
    _side_call.set(None)
    with log.ignoring(Exception):
        if spend.caps() and str(entry := entry_of(provider, model, address)) in _price_of:
            _side_call.set(_Call(entry.provider, model, address, request))


def _count_a_side_call(original: Callable[..., Any], response: Any, task: Any, *more: Any, **options: Any) -> None:
    """Count a side call under its entry. Hermes drops one without figures or a session, and goes by the reply."""
    with log.ignoring(Exception):
        if (call := _side_call.get()) and task not in api._EXCLUDED_TASKS:  # those count with their turn
            *_, session = api._accounting.get() or ["side-tasks"]  # what comes before it differs by release
            return _count(session, task or "side_task", call, response)
    original(response, task, *more, **options)
    return None


def _count(session: str, task: str, call: _Call, response: Any, api_mode: str | None = None) -> None:
    usage = api.normalize_usage(getattr(response, "usage", None), provider=call.provider, api_mode=api_mode)
    if not usage.total_tokens:
        if spend.caps() and str(entry_of(call.provider, call.model, call.address)) in _price_of:
            usage = _estimated_usage(call.request, response)
        else:
            task += "_without_figures"
    cost = api.estimate_usage_cost(call.model, usage, provider=call.provider, base_url=call.address)
    with closing(api.SessionDB()) as database:
        database.record_auxiliary_usage(
            session,
            task,
            model=call.model,
            billing_provider=call.provider,
            billing_base_url=call.address,
            estimated_cost_usd=float(cost.amount_usd or 0),
            **{kind: getattr(usage, kind) for kind in _KINDS},
        )


def _estimated_usage(request: Data, response: Any) -> Any:
    """Estimate the tokens from the length of the texts, for a provider that reports none."""
    sent = api.estimate_request_tokens_rough(
        request.get("messages") or request.get("input") or [],
        system_prompt=str(request.get("system") or request.get("instructions") or ""),
        tools=request.get("tools"),
    )
    received = len(str(response)) // _CHARACTERS_PER_TOKEN
    return api.CanonicalUsage(input_tokens=sent, output_tokens=received)


PATCHES: dict[str, patches.Wrapper] = {
    "get_pricing_entry": _complete_the_price,
    "record_aux_usage": _count_a_side_call,
}
