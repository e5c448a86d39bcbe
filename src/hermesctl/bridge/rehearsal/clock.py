"""Playing time forward: how far the rehearsal looks ahead, and a clock that Hermes' scheduler can be put on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from hermesctl.bridge import api

HORIZON = timedelta(weeks=8)


@dataclass
class Clock:
    """A clock that stands still until it is moved. It keeps the time zone in which it began."""

    now: datetime

    def move_to(self, moment: datetime) -> None:
        """Move the clock forward. A moment in the past leaves it where it is."""
        self.now = max(self.now, moment.astimezone(self.now.tzinfo))


@contextmanager
def replaced(**functions: Callable[..., Any]) -> Iterator[None]:
    """Put these functions in the place of Hermes' own, and then put Hermes' back for the later parts."""
    originals = {name: getattr(api, name) for name in functions}
    api.replace(**functions)
    try:
        yield
    finally:
        api.replace(**originals)
