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
_NAMES = {
    "month": "january february march april may june july august september october november december",
    "weekday": "sunday monday tuesday wednesday thursday friday saturday",
}
_START = datetime(2024, 1, 1)  # of four years, with a leap day


def normalised(written: str) -> str:
    """Return the schedule in a form that every release of Hermes runs as it is written here."""
    text = " ".join(written.lower().split())
    if re.fullmatch(_DURATION, text):
        raise ValueError(f"would run only once. Write `every {text}`.")
    if found := re.fullmatch(f"every {_DURATION}", text):
        return f"every {int(found[1]) * _MINUTES[found[2] or found[3] or found[4]]}m"
    if len(text.split()) != len(_FIELDS) or text.startswith("every"):
        raise ValueError('must be like `every 30m`, or five cron fields such as "0 7 * * 1-5".')
    text = " ".join(
        ",".join(_in_numbers(item, *field) for item in items.split(","))
        for items, field in zip(text.split(), _FIELDS, strict=True)
    )
    if not any(_days(text.split(maxsplit=2)[2])):
        raise ValueError("names a day that never comes.")
    return text


@cache
def runs_per_month(schedule: str) -> int:
    """Return the runs in the busiest month, by the library and version that Hermes uses."""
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


def _in_numbers(item: str, field: str, least: int, most: int) -> str:
    """Return one item of a field's list without names, which 0.19.0 refuses, and without what croniter misreads."""
    names = _NAMES.get(field, "").split()
    numbers = {form: number for number, name in enumerate(names, least) for form in (name, name[:3])}
    also = f", or names such as {names[1][:3].upper()}" if names else ""
    wrong = ValueError(f"its {field} must be numbers from {least} to {most}{also}.")
    if not (found := re.fullmatch(r"(?:\*|([a-z]+|[0-9]{1,9})(?:-([a-z]+|[0-9]{1,9}))?)(/[1-9][0-9]{0,8})?", item)):
        raise wrong
    start, end, suffix = found.groups("")
    step, count = int(suffix[1:] or 1), len(names) or most - least + 1
    if step > count:
        raise ValueError(f"its {field} has a step of {step}, but cron starts again after {count}. Use `every ...`.")
    if not start:
        return item

    last_of_cycle = least + count - 1  # for weekdays it is Saturday, as 7 is Sunday again
    first, last = (int(each) if each.isdigit() else numbers.get(each, -1) for each in (start, end or start))
    if not end and suffix:
        last = max(first, last_of_cycle)
    is_named = not f"{start}{end}".isdigit()
    if not (least <= first <= most and least <= last <= most):
        raise wrong
    if first > last and not is_named:
        raise ValueError(f"its {field} has a range that runs backwards. Write {first}-{most},{least}-{last}.")
    if first > last:  # such as FRI-MON
        return ",".join(str((each - least) % count + least) for each in range(first, last + count + 1, step))
    if first == last and (end or suffix):  # croniter takes 7-7, and 59/5, for *
        return str(first)
    return f"{first}{f'-{last}' if end else ''}{suffix}" if is_named else item
