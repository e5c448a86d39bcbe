"""Schedules that repeat. To Hermes a bare `30m` means once."""

import re
from datetime import date, timedelta
from functools import cache

_MINUTES = {"m": 1, "h": 60, "d": 1440}
_DURATION = r"([1-9]\d{0,5}) ?(?:(m)(?:in(?:ute)?s?)?|(h)(?:(?:ou)?rs?)?|(d)(?:ays?)?)"
_FIELDS = (("minute", 0, 59), ("hour", 0, 23), ("day", 1, 31), ("month", 1, 12), ("weekday", 0, 7))


def normalised(written: str) -> str:
    """As Hermes displays it."""
    text = " ".join(written.lower().split())
    if re.fullmatch(_DURATION, text):
        raise ValueError(f"would run only once. Write `every {text}`.")
    if found := re.fullmatch(f"every {_DURATION}", text):
        return f"every {int(found[1]) * _MINUTES[found[2] or found[3] or found[4]]}m"
    if len(text.split()) != len(_FIELDS) or text.startswith("every"):
        raise ValueError('must be like `every 30m`, or five cron fields such as "0 7 * * 1-5".')
    if not runs_per_month(text):
        raise ValueError("names a day that never comes.")
    return text


@cache
def runs_per_month(schedule: str) -> int:
    """In the busiest month."""
    if schedule.startswith("every "):
        return -(-31 * 1440 // int(schedule[6:-1]))
    written = schedule.split()
    minutes, hours, days, months, weekdays = (
        _values(text, *field) for text, field in zip(written, _FIELDS, strict=True)
    )
    either = "*" not in (written[2], written[4])  # cron's rule when both are given
    counts: dict[tuple[int, int], int] = {}
    for day in (date(2024, 1, 1) + timedelta(number) for number in range(4 * 365)):
        matches = (day.day in days, bool({day.isoweekday(), day.isoweekday() % 7} & weekdays))
        if day.month in months and (any(matches) if either else all(matches)):
            counts[day.year, day.month] = counts.get((day.year, day.month), 0) + 1
    return max(counts.values(), default=0) * len(hours) * len(minutes)


def _values(text: str, name: str, least: int, most: int) -> set[int]:
    values: set[int] = set()
    for part in text.split(","):
        found = re.fullmatch(r"(?:\*|(\d+)(?:-(\d+))?)(?:/([1-9]\d*))?", part)
        first = int(found[1] or least) if found else -1
        last = int(found[2] or (found[1] if found[1] and not found[3] else most)) if found else -1
        if not found or not least <= first <= last <= most:
            raise ValueError(f"its {name} must be numbers from {least} to {most}.")
        values.update(range(first, last + 1, int(found[3] or 1)))
    return values
