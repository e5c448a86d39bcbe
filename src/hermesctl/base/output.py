"""Printing for as long as someone reads it."""

import os
import select
import signal
import sys
from collections.abc import Iterator


def rounds(*, follow: bool) -> Iterator[None]:
    """Yield once or, with `follow`, each second for as long as someone reads our output."""
    signal.signal(signal.SIGPIPE, lambda *_: os._exit(0))  # the reader has had enough, as in `logs | head`
    yield
    if not follow:
        return
    listener = select.poll()
    listener.register(sys.stdout, 0)  # its only events are the end of the reader
    while not listener.poll(1000):
        yield
