"""Which entry a call to a model belongs to, how it is billed and what it costs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from string import Template

from hermesctl.contract import providers
from hermesctl.contract.chain import plain_provider

PERIODS = {"daily": "today", "monthly": "this month"}  # of hermes_spend
KEPT_DAYS = 400  # of the usage by day
_UNNAMED = ("", "auto", "main", "unknown")  # what Hermes calls the provider of a side task
_RELEASE_DATE = re.compile(r"-(\d{8}|\d{4}-\d\d-\d\d|latest)$")  # a reply may name its model so


@dataclass(frozen=True)
class Price:
    """In dollars for a million tokens."""

    input: float
    output: float
    cached_input: float

    def of(self, *, input_tokens: int, cached_tokens: int, output_tokens: int) -> float:
        """The cached tokens are among those of the input."""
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


def resolved(entries: Sequence[Entry], variables: Mapping[str, str]) -> list[Entry]:
    return [replace(each, base_url=Template(each.base_url).safe_substitute(variables)) for each in entries]


def is_unnamed(provider: str) -> bool:
    return provider in _UNNAMED


def identify(entries: Sequence[Entry], provider: str, model: str, address: str) -> Entry:
    """Hermes calls one endpoint `custom` as the primary, by its name as a fallback and `auto` in a side task."""
    name = plain_provider(provider)
    at_the_address = [each for each in entries if each.base_url and is_same_address(each.base_url, address)]
    by_name = [each for each in entries if plain_provider(each.provider) == name != "custom"]
    by_name.sort(key=lambda each: each not in at_the_address)
    candidates = by_name or at_the_address
    if is_unnamed(name) and not candidates:
        candidates = [each for each in entries if not each.base_url and _vendor(address) in (None, each.provider)]
    for spelling in (str.lower, _plain_model):
        if found := next((each for each in candidates if spelling(each.model) == spelling(model)), None):
            return found
    if own := [each for each in by_name or at_the_address if each.base_url]:
        billing = "metered" if any(each.billing == "metered" for each in own) else "self-hosted"
        return Entry(provider=own[0].provider, model=model, billing=billing, base_url=own[0].base_url)
    if name not in providers.BUILT_IN:
        name = _vendor(address) or name
    if is_unnamed(name):
        return Entry(provider="unknown", model=model, billing="unknown")
    known = providers.BUILT_IN.get(name)
    return Entry(provider=name, model=model, billing=known.billing if known else "self-hosted")


def is_same_address(one: str, other: str) -> bool:
    """For Anthropic's format Hermes drops the /v1."""
    return len({each.lower().rstrip("/").removesuffix("/v1") for each in (one, other)}) == 1


def is_same_model(one: str, other: str) -> bool:
    return _plain_model(one) == _plain_model(other)


def dollars(amount: float) -> str:
    """A small amount is not shown as nothing."""
    return f"${amount:.2f}" if amount == 0 or amount >= 0.01 else f"${max(amount, 0.0001):.4f}"


def _plain_model(name: str) -> str:
    return _RELEASE_DATE.sub("", name.lower().rpartition("/")[2].replace(".", "-"))


def _vendor(address: str) -> str | None:
    found = (name for host, name in providers.HOSTS.items() if f"//{host}" in address)
    return next((name for name in found if name in providers.BUILT_IN), None)
