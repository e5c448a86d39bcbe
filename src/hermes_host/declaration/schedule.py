"""Schedules that repeat. To Hermes a bare `30m` means once."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache

_MINUTES = {"m": 1, "h": 60, "d": 1440}
_DURATION = r"([1-9]\d{0,5}) ?(?:(m)(?:in(?:ute)?s?)?|(h)(?:(?:ou)?rs?)?|(d)(?:ays?)?)"
_FIELDS = (("minute", 0, 59), ("hour", 0, 23), ("day", 1, 31), ("month", 1, 12), ("weekday", 0, 7))
_START = datetime(2024, 1, 1)  # of four years, with a leap day


def normalised(written: str) -> str:
    """As Hermes displays it."""
    text = " ".join(written.lower().split())
    if re.fullmatch(_DURATION, text):
        raise ValueError(f"would run only once. Write `every {text}`.")
    if found := re.fullmatch(f"every {_DURATION}", text):
        return f"every {int(found[1]) * _MINUTES[found[2] or found[3] or found[4]]}m"
    if len(text.split()) != len(_FIELDS) or text.startswith("every"):
        raise ValueError('must be like `every 30m`, or five cron fields such as "0 7 * * 1-5".')
    for part, field in zip(text.split(), _FIELDS, strict=True):
        _check(part, *field)
    if not any(_days(text.split(maxsplit=2)[2])):
        raise ValueError("names a day that never comes.")
    return text


@cache
def runs_per_month(schedule: str) -> int:
    """In the busiest month, by the library and version that Hermes uses."""
    if schedule.startswith("every "):
        return -(-31 * 1440 // int(schedule[6:-1]))
    minutes, hours, days = schedule.split(maxsplit=2)
    in_a_day = list(_runs(f"{minutes} {hours} * * *", until=_START + timedelta(days=1)))
    return len(in_a_day) * _most_days(days)


@cache
def _most_days(fields: str) -> int:
    return max(Counter((day.year, day.month) for day in _days(fields)).values())


def _days(fields: str) -> Iterator[datetime]:
    return _runs(f"0 0 {fields}", until=_START + timedelta(days=4 * 365))


def _runs(expression: str, until: datetime) -> Iterator[datetime]:
    from croniter import CroniterBadDateError, croniter  # slow to import, and most commands meet no such schedule

    times = croniter(expression, _START - timedelta(seconds=1), max_years_between_matches=4)
    with suppress(CroniterBadDateError):
        while (moment := times.get_next(datetime)) < until:
            yield moment


def _check(text: str, name: str, least: int, most: int) -> None:
    for part in text.split(","):
        found = re.fullmatch(r"(?:\*|(\d+)(?:-(\d+))?)(?:/[1-9]\d*)?", part)
        if not found or not least <= int(found[1] or least) <= int(found[2] or found[1] or most) <= most:
            raise ValueError(f"its {name} must be numbers from {least} to {most}.")
