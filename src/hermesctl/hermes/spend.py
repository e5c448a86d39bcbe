"""The caps of hermes_spend, against what the monitor has counted. The gateway reads this before each call."""

import logging
import sqlite3
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Any

from hermesctl.base import files, typed
from hermesctl.base.errors import Failure
from hermesctl.contract import billing, layout
from hermesctl.contract.desired import Gateway
from hermesctl.hermes import declared


@dataclass(frozen=True)
class Sum:
    """A period's entry in spend.json. A gateway that still runs earlier code would refuse a new field."""

    usd: float
    until: int


@dataclass(frozen=True)
class Period:
    name: str
    usd: float
    cap: float | None
    until: int

    @property
    def is_capped(self) -> bool:
        return self.cap is not None and self.usd >= self.cap

    @property
    def end(self) -> str:
        return time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(self.until))


@dataclass(frozen=True)
class Refusal:
    """Why a call must not be made."""

    reason: str  # a key of traffic.REASONS
    message: str  # for whoever is waiting for the answer


# In the place of a cap that cannot be read, or whose sums cannot. It counts as one that is reached.
UNKNOWN = Period("unknown", usd=0, cap=0, until=0)
WHY_UNKNOWN = "The host's record of its spend caps is damaged. Paid models answer again once the owner has mended it."


def caps() -> dict[str, float]:
    """Return the declared caps, by period."""
    return _declared("spend") or {}


def periods() -> list[Period]:
    """Return the periods that have not ended, whether or not the monitor has run since."""
    limits, sums = caps(), typed.load(dict[str, Sum], files.read_record(layout.SPEND), str(layout.SPEND))
    return [Period(name, it.usd, limits.get(name), it.until) for name, it in sums.items() if it.until > time.time()]


def as_json() -> files.Data:
    return {each.name: {"usd": each.usd, "cap": each.cap} for each in periods()}


def reached(at_least: Mapping[str, float] | None = None) -> Period | None:
    """Return the cap that lasts longest, if any is reached. `at_least` has sums that are newer than the monitor's."""
    try:
        if _are_the_caps_lost() or (caps() and _has_counted() and not files.read_record(layout.SPEND)):
            return UNKNOWN
        newest = (replace(each, usd=max(each.usd, (at_least or {}).get(each.name, 0))) for each in periods())
        return max((each for each in newest if each.is_capped), key=lambda each: each.until, default=None)
    except (Failure, OSError, TypeError, AttributeError) as error:
        logging.getLogger(__name__).info("The spend caps cannot be read: %s", error)
        return UNKNOWN


def refusal(entry: billing.Entry, price: billing.Price | None, period: Period | None) -> Refusal | None:
    """Return why a cap forbids a call: it has no price, or the cap of this period is reached."""
    # An endpoint of the user's is metered only if a price is found for it.
    is_free = not (price.input or price.output) if price else entry.billing == "self-hosted"
    if is_free or entry.billing in ("subscription", "free") or (price and not period):
        return None
    if period:
        return Refusal("capped", why_capped(period))
    message = f"No price is known for {entry}, so the spend cap could not count it, and it was not called."
    return Refusal("unpriced", f"{message} The owner can give it a price in hermes_models.")


def why_capped(period: Period) -> str:
    if period is UNKNOWN:
        return WHY_UNKNOWN
    return (
        f"The {period.name} spend cap of {billing.dollars(period.cap or 0)} is reached, and no other model has "
        f"answered. Paid models answer again from {period.end}, or when the owner raises hermes_spend."
    )


def entries() -> list[billing.Entry]:
    return [typed.load(billing.Entry, each, "models") for each in _declared("models") or ()]


def is_the_ledger_damaged() -> bool:
    """Return whether SQLite finds it corrupt, or it is empty or missing although it has been summed before."""
    was_summed, path = files.has_record(layout.SPEND), layout.USAGE_LEDGER
    if not (path.exists() and path.stat().st_size):
        return was_summed
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=20)) as ledger:
            is_blank = not ledger.execute("PRAGMA user_version").fetchone()[0]
            return bool((is_blank and was_summed) or ledger.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok")
    except sqlite3.Error as error:  # one that is only busy is not damaged
        return error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def set_a_damaged_ledger_aside() -> None:
    """Make room for a new ledger before a count. Refuse the count while the prices are lost, as it would be too low."""
    if _are_the_caps_lost():
        raise Failure(
            f"No usage is counted without the prices in {declared.file_of(Gateway.part)}.\nRun: hermes-host up"
        )
    if is_the_ledger_damaged():
        files.mark_as_damaged(path := layout.USAGE_LEDGER)
        with suppress(FileNotFoundError):
            path.replace(f"{path}.old")


def _are_the_caps_lost() -> bool:
    """Tell a lost record from one that a new host has yet to write."""
    path = declared.file_of(Gateway.part)
    return (files.has_record(path) or _has_counted()) and "watch" not in files.read_record(path)


def _has_counted() -> bool:
    return files.has_record(layout.SPEND) or layout.USAGE_LEDGER.exists()


def _declared(name: str) -> Any:
    # Not loaded as a whole part: a gateway that has long been running must read the record of a later hermesctl.
    return files.read_record(declared.file_of(Gateway.part)).get("watch", {}).get(name)
