"""The spend cap at the broker: which calls to a model may go, and what they have cost. The ledger takes in the sums."""

import json
import operator
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import lru_cache
from urllib.parse import unquote, urlsplit

from hermesctl.base import files, log, record, typed, web
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.broker.figures import Figures
from hermesctl.broker.swapping import Key, Refused
from hermesctl.contract import billing, layout
from hermesctl.hermes import spend

_COUNTED = re.compile(r"/(completions|responses|messages|embeddings)$|:(stream)?generatecontent$")
_UNCOUNTED = re.compile(r"/(audio/\w+|images/\w+|count_tokens)$|:counttokens$")  # paid tools, which stop at the cap
_MODEL_IN_THE_PATH = re.compile(r"/models/([^/:]+):")
_KEPT_DAYS = 35
_LIST_SECONDS = 3600  # for which an endpoint's list of prices is good
_LARGEST_LIST = 8_000_000


@dataclass
class Total:
    """The calls of one day to one model."""

    day: str
    provider: str
    model: str
    billing: str
    is_priced: bool
    figures: list[float]  # calls; input, cached and output tokens; dollars
    since: float = field(default_factory=time.time)  # its first call. It tells it from one that a lost file had

    @property
    def key(self) -> str:
        return files.digest([self.day, self.provider, self.model, self.billing, self.is_priced])


_unwritten: list[Total] = []  # on a full disk, calls stay here
_moving = threading.Lock()  # or a call could be seen both in memory and on the disk, or in neither


def totals() -> list[Total]:
    return record.value(list[Total], layout.BROKER_USAGE, "totals") or []


def is_counted(path: str) -> bool:
    return bool(_COUNTED.search(unquote(path).lower()))


@dataclass
class Call:
    entry: billing.Entry
    price: billing.Price | None
    figures: Figures
    body: bytes = field(repr=False)  # to send

    def count(self, *, is_whole: bool) -> None:
        tokens, billed = self.figures.used(is_whole=is_whole)
        entry, today = self.entry, date.today().isoformat()
        status = "included" if entry.billing == "subscription" else None if billed is None else "actual"
        usd = replace(entry, listed_price=self.price).cost(tokens, billed or 0, status)
        figures = list(map(float, (1, *tokens, usd or 0)))
        _unwritten.append(Total(today, entry.provider, entry.model[:200], entry.billing, usd is not None, figures))


def write() -> None:
    """Move the counted calls to the disk. Until then they count towards the cap from memory."""
    oldest, summed = (date.today() - timedelta(_KEPT_DAYS)).isoformat(), dict[str, Total]()
    lock = layout.BROKER_USAGE.with_suffix(".lock")  # a trial counts here too
    with log.ignoring(Failure, OSError), _moving, files.locked(lock, wait=10):
        new = _unwritten[:]
        for each in (each for each in (*totals(), *new) if each.day >= oldest):
            so_far = summed.get(each.key) or replace(each, figures=[0] * len(each.figures))
            summed[each.key] = replace(so_far, figures=list(map(operator.add, so_far.figures, each.figures)))
        files.write_record(layout.BROKER_USAGE, {"totals": typed.dump(list(summed.values()))}, 0o600)
        del _unwritten[: len(new)]


def admit(key: Key, models: list[billing.Entry], path: str, body: bytes, *, is_capped: bool) -> Call:
    """Return the call that is to be counted, or refuse it. It may wait for the endpoint's list of prices."""
    asked: Data = {}
    with suppress(ValueError, TypeError, RecursionError):
        asked |= json.loads(body)
    model = found[1] if (found := _MODEL_IN_THE_PATH.search(unquote(path))) else str(asked.get("model"))
    entry = _entry(key, models, model, path)
    price = entry.price or entry.listed_price
    if (caps := spend.caps()) and not price and entry.billing not in ("subscription", "free"):
        with suppress(LookupError):
            price = _listed_prices(key.binding.address, key.value, int(time.time() / _LIST_SECONDS))[model]
    if is_capped and (caps or spend.reached()) and (refusal := spend.refusal(entry, price, _reached())):
        raise Refused(refusal.message, 402)
    figures = Figures(len(body))
    asks_for_figures = asked.get("stream_options") == {"include_usage": True}
    if caps and price and asked.get("stream") and path.endswith("/completions") and not asks_for_figures:
        body = json.dumps(asked | {"stream_options": {"include_usage": True}}).encode()
    return Call(entry, price, figures, body)


def admit_uncounted(key: Key, models: list[billing.Entry], path: str) -> None:
    """Refuse, under a cap, a request to a paid provider that could cost money unseen, such as a batch of calls."""
    if not spend.caps() or _entry(key, models, "", path).billing not in ("metered", "unknown"):
        return
    if period := _reached():
        raise Refused(spend.why_capped(period), 402)
    if not _UNCOUNTED.search(path.lower()):
        raise Refused("The spend cap could not count a request of this kind, so it was not sent.")


def _entry(key: Key, models: list[billing.Entry], model: str, path: str) -> billing.Entry:
    binding = key.binding
    entry = billing.identify(models, binding.provider, model, binding.address)
    plan = urlsplit(binding.address).path.rstrip("/").removesuffix("/v1")
    if entry.billing == "subscription" and (not path.startswith(f"{plan}/") or re.search(r"%|/\.\./", path)):
        return replace(entry, billing="unknown")  # beside a plan's own address, its key may draw on a balance
    return entry


def _reached() -> spend.Period | None:
    """Return the cap that is reached, by the ledger or by our own sums, which are up to a minute ahead of it."""
    with _moving:
        today, own = date.today().isoformat(), [*totals(), *_unwritten]
    starts = {"daily": today, "monthly": today[:8]}
    ahead = {name: sum(each.figures[-1] for each in own if each.day >= start) for name, start in starts.items()}
    return spend.reached(ahead)


@lru_cache(8)
def _listed_prices(address: str, key: str, _period: int) -> dict[str, billing.Price]:
    """Return the prices in an endpoint's list of models, as OpenRouter has them. A failure is not remembered."""
    answer = web.ask(f"{address.rstrip('/')}/models", authorization=f"Bearer {key}", largest=_LARGEST_LIST)
    if not 0 < answer.status < 500:
        raise LookupError
    prices, listed = {}, []
    with suppress(ValueError, TypeError, KeyError):
        listed = list(json.loads(answer.body)["data"])
    for each in listed:
        with suppress(ValueError, TypeError, KeyError, AttributeError):
            rates = each["pricing"]
            written = rates["prompt"], rates["completion"], rates.get("input_cache_read") or rates["prompt"]
            if min(map(float, written)) >= 0:  # OpenRouter's routers cost -1
                prices[each["id"]] = billing.Price(*(float(rate) * 1e6 for rate in written))
    return prices
