"""The kind of value of hermes_timezone."""

from functools import cache
from typing import Annotated
from zoneinfo import available_timezones

from pydantic import AfterValidator

from hermes_host.declaration.problems import closest


@cache  # the zones are listed from the disk, and many hosts have the same one
def _a_zone(written: str) -> str:
    # Debian 13 leaves the old names, such as US/Eastern, to another package.
    areas = ("Africa", "America", "Antarctica", "Arctic", "Asia", "Atlantic", "Australia", "Etc", "Europe", "Indian")
    zones = {name for name in available_timezones() if name.partition("/")[0] in (*areas, "Pacific", "UTC")}
    if written not in zones:
        by_spelling = {name.lower(): name for name in zones}
        near = by_spelling.get(closest(written.lower(), by_spelling, cutoff=0.8) or "")
        advice = f"Did you mean {near}?" if near else "Name a city, as in America/New_York."
        raise ValueError(f"is no time zone of Debian 13. {advice}")
    return written


TimeZone = Annotated[str, AfterValidator(_a_zone)]
