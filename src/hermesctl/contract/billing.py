"""Which entry a call to a model belongs to, how it is billed and what it costs."""

import ipaddress
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from hermesctl.base import references
from hermesctl.base.files import Data
from hermesctl.contract import providers
from hermesctl.contract.chain import Route, named_endpoint, plain_provider

PERIODS = {"daily": "today", "monthly": "this month"}  # of hermes_spend
KEPT_DAYS = 400  # of the usage by day
HOW_TO_PRICE = (
    "Give the model an entry in hermes_models with price: {input: N, output: N}, in dollars for a million tokens. "
    "Both are 0 if it is free."
)
_PRIVATE_NAME = re.compile(r"[^.]*|.*\.(localhost|local|localdomain|lan|home|internal|home\.arpa|ts\.net|test|example)")
PRICED = ("estimated", "actual")  # Hermes' words for a call whose price it knows
_UNNAMED = ("", "auto", "main", "unknown")  # what Hermes calls the provider of a side task
_RELEASE_DATE = re.compile(r"-(\d{8}|\d{4}-\d\d-\d\d|latest)$")  # a reply may name its model so


@dataclass(frozen=True)
class Price:
    """In dollars for a million tokens."""

    input: float
    output: float
    cached_input: float

    def of(self, *, input_tokens: int, cached_tokens: int, output_tokens: int) -> float:
        """Return the cost in dollars. The cached tokens are among those of the input."""
        fresh = input_tokens - cached_tokens
        return (fresh * self.input + cached_tokens * self.cached_input + output_tokens * self.output) / 1e6


@dataclass(frozen=True, kw_only=True)
class Entry:
    provider: str
    model: str
    billing: str  # one of providers.Billing, `free` by its declared price, or `unknown`
    base_url: str = ""  # of an endpoint of the user's
    price: Price | None = None  # the declared one
    listed_price: Price | None = None  # the release's, for the calls that Hermes does not price itself

    def __str__(self) -> str:
        return f"{self.model} on {self.provider}"

    def cost(self, tokens: Sequence[float], estimate: float, status: str | None) -> float | None:
        """Return the dollars for input, cached and output tokens, or None if there is no price. Hermes writes 0."""
        counts = dict(zip(("input_tokens", "cached_tokens", "output_tokens"), map(int, tokens), strict=True))
        if not any(tokens):  # the provider has sent no figures
            return None
        if self.price:
            return self.price.of(**counts)
        if self.billing == "subscription":
            return 0.0 if status == "included" else None
        if estimate > 0 or status in PRICED:
            return max(estimate, 0.0)
        return self.listed_price.of(**counts) if self.listed_price else None


def resolved(entries: Sequence[Entry], variables: Mapping[str, str]) -> list[Entry]:
    return [replace(each, base_url=references.filled(each.base_url, variables)) for each in entries]


def is_unnamed(provider: str) -> bool:
    return provider in _UNNAMED


def identify(entries: Sequence[Entry], provider: str, model: str, address: str) -> Entry:
    """Find a call's entry. One endpoint is `custom` as the primary, named as a fallback and `auto` in a side task."""
    name = plain_provider(provider)
    at_the_address = [each for each in entries if each.base_url and is_same_address(each.base_url, address)]
    by_name = [each for each in entries if plain_provider(each.provider) == name != "custom"]
    by_name.sort(key=lambda each: each not in at_the_address)
    candidates = by_name or at_the_address
    if is_unnamed(name) and not candidates:
        candidates = [each for each in entries if not each.base_url and _vendor(address) in (None, each.provider)]
    for spelling in (str.lower, plain_model):
        if found := next((each for each in candidates if spelling(each.model) == spelling(model)), None):
            return found
    if own := [each for each in by_name or at_the_address if each.base_url]:
        billing = next((kind for kind in ("metered", "unknown") for each in own if each.billing == kind), "self-hosted")
        return Entry(provider=own[0].provider, model=model, billing=billing, base_url=own[0].base_url)
    if name not in providers.BUILT_IN:
        name = _vendor(address) or name
    if is_unnamed(name):
        return Entry(provider="unknown", model=model, billing="unknown")
    if known := providers.BUILT_IN.get(name):
        return Entry(provider=name, model=model, billing=known.billing)
    return Entry(provider=name, model=model, billing="unknown" if is_public(address) else "self-hosted")


def to_look_up(setting: str, route: Route, config: Data, entries: Sequence[Entry]) -> Data | None:
    """Return what Hermes needs to look up the price of a route, or None if a cap has no need of that."""
    endpoint = (named_endpoint(config, route.provider) or {}) | route.endpoint
    entry = identify(entries, route.provider, route.model, str(endpoint.get("base_url") or ""))
    if entry.billing not in ("metered", "unknown") or entry.price or entry.listed_price:
        return None
    where = {name: endpoint[name] for name in ("base_url", "key_env") if endpoint.get(name)}
    return {"setting": setting, "provider": entry.provider, "model": route.model, **where}


def is_public(address: str) -> bool:
    """Return whether an endpoint may be a vendor's, which would send a bill. Any other is taken for the user's own."""
    host = ""
    try:
        host = urlsplit(address).hostname or ""
        return ipaddress.ip_address(host).is_global
    except ValueError:
        return not _PRIVATE_NAME.fullmatch(host)


def is_same_address(one: str, other: str) -> bool:
    """Compare two addresses without their /v1, which Hermes drops for Anthropic's format."""
    return len({each.lower().rstrip("/").removesuffix("/v1") for each in (one, other)}) == 1


def is_same_model(one: str, other: str) -> bool:
    return plain_model(one) == plain_model(other)


def dollars(amount: float) -> str:
    """Format an amount, so that a small one is not shown as nothing."""
    return f"${amount:.2f}" if amount == 0 or amount >= 0.01 else f"${max(amount, 0.0001):.4f}"


def plain_model(name: str) -> str:
    return _RELEASE_DATE.sub("", name.lower().rpartition("/")[2].replace(".", "-"))


def _vendor(address: str) -> str | None:
    found = (name for host, name in providers.HOSTS.items() if f"//{host}" in address)
    return next((name for name in found if name in providers.BUILT_IN), None)
