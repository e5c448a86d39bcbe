"""The caps of hermes_spend, against what the minute's check has counted. The gateway reads this before each call."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hermesctl.base import files, tree, typed
from hermesctl.contract import billing, layout
from hermesctl.contract.desired import Gateway
from hermesctl.hermes import declared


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


def periods() -> list[Period]:
    """A period that has ended counts for nothing, whether or not a check has run since."""
    caps, counted = _declared("spend") or {}, files.read_record(file())
    current = {name: each for name, each in counted.items() if each["until"] > time.time()}
    return [Period(name, each["usd"], caps.get(name), each["until"]) for name, each in current.items()]


def as_json() -> files.Data:
    return {each.name: {"usd": each.usd, "cap": each.cap} for each in periods()}


def reached() -> Period | None:
    """The one that holds longest."""
    return max((each for each in periods() if each.is_capped), key=lambda each: each.until, default=None)


def entries() -> list[billing.Entry]:
    return [typed.load(billing.Entry, each, "models") for each in _declared("models") or ()]


def file() -> Path:
    return layout.STATE / "spend.json"


def _declared(name: str) -> Any:
    """Not as a whole part: a gateway that has long been running must read the record of a later hermesctl."""
    return tree.get(files.read_record(declared.file_of(Gateway.part)), ("watch", name), None)
