"""Playing time forward: how far the rehearsal looks ahead, and a clock that Hermes' scheduler can be put on."""

from dataclasses import dataclass
from datetime import datetime, timedelta

HORIZON = timedelta(weeks=8)


@dataclass
class Clock:
    """A clock that stands still until it is moved. It keeps the time zone in which it began."""

    now: datetime

    def move_to(self, moment: datetime) -> None:
        """Move the clock forward. A moment in the past leaves it where it is."""
        self.now = max(self.now, moment.astimezone(self.now.tzinfo))
