"""Downloads that fail for a moment."""

import time
from collections.abc import Callable

from hermesctl.base import log
from hermesctl.base.errors import Failure

PAUSES = (1.0, 4.0)


class Transient(Failure):
    """A failure that another try may not meet."""


def with_retries(action: Callable[[], None]) -> None:
    for pause in PAUSES:
        with log.ignoring(Transient):
            return action()
        time.sleep(pause)
    return action()
