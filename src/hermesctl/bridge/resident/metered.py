"""Whether a call would cost money, and counting the calls that Hermes leaves out of its own totals."""

import os
import sys
from contextlib import closing
from typing import Any

from hermesctl.bridge.serve import internal
from hermesctl.contract import billing
from hermesctl.hermes import spend

_KINDS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_provider_at: dict[str, str] = {}  # by address, as turns have shown it. A side task names only the address


def entry_of(provider: object, model: object, address: object) -> billing.Entry:
    name, place = str(provider or ""), str(address or "").rstrip("/")
    if billing.is_unnamed(name):
        name = _provider_at.get(place, name)
    elif place:
        _provider_at.setdefault(place, name)
    return billing.identify(billing.resolved(spend.entries(), os.environ), name, str(model or ""), place)


def is_metered(provider: object, model: object, address: object) -> bool:
    """What cannot be told counts as metered. So does an endpoint of the user's for which Hermes finds a price."""
    entry = entry_of(provider, model, address)
    if entry.billing == "self-hosted" and entry.price is None:
        sample = internal("CanonicalUsage", "agent.usage_pricing")(input_tokens=1, output_tokens=1)
        return bool(_cost(model, sample, provider, address))
    return entry.billing in ("metered", "unknown")


class Answer:
    """A response that Hermes has yet to count. It leaves out one that is too long, unusable or without figures."""

    def __init__(self, agent: Any, response: Any) -> None:
        self.response, self._agent, self._tokens_before = response, agent, agent.session_total_tokens
        self._calls_before = agent.session_api_calls
        self._route = agent.provider, agent.model, agent.base_url, agent.api_mode  # before any fallback

    def count_if_left_out(self) -> None:
        agent, (provider, model, address, api_mode) = self._agent, self._route
        # An agent without a database records nothing. Later releases make up for that after a background review.
        is_a_review = getattr(agent, "_persist_disabled", False)
        is_made_up = hasattr(sys.modules.get("agent.background_review"), "_record_review_usage_to_parent")
        if is_a_review and is_made_up and agent.session_api_calls != self._calls_before:
            return
        if agent._session_db is not None and agent.session_total_tokens != self._tokens_before:
            return
        normalised = internal("normalize_usage", "agent.usage_pricing")
        usage = normalised(getattr(self.response, "usage", None), provider=provider, api_mode=api_mode)
        counts = {kind: getattr(usage, kind) for kind in _KINDS}
        with closing(internal("SessionDB", "hermes_state")()) as database:
            database.record_auxiliary_usage(
                agent.session_id,
                "left_out" if any(counts.values()) else "left_out_without_figures",
                model=model,
                billing_provider=provider,
                billing_base_url=address,
                estimated_cost_usd=_cost(model, usage, provider, address),
                **counts,
            )


def _cost(model: object, usage: Any, provider: object, address: object) -> float:
    estimate = internal("estimate_usage_cost", "agent.usage_pricing")
    return float(estimate(model, usage, provider=provider, base_url=address).amount_usd or 0)
