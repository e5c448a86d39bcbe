"""Keep secrets out of the journal. Hermes' own filter misses some, such as a bot token that Telegram has rejected."""

import os
import sys
from collections.abc import Callable
from functools import partial

from hermesctl.base import log, redact
from hermesctl.hermes import file_secrets
from hermesctl.hermes.declared import Declared


def hide_secrets() -> None:
    """Change the streams themselves, as Hermes' log handlers already hold them."""
    names = [*filter(redact.is_secret_name, os.environ), *getattr(Declared().config(), "secret_names", ())]
    secrets = {value for name, value in os.environ.items() if name in names and value[:1] != "/"}
    log.to_journal(lambda: secrets.union(file_secrets.read()))
    for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
        stream.write = partial(_write, stream.write, secrets)  # type: ignore[method-assign]


def _write(original: Callable[[str], int], secrets: set[str], text: str) -> int:
    original(redact.for_logs(text, secrets.union(file_secrets.read())))  # a file can change without a restart
    return len(text)
