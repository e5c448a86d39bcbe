"""Keeping the gateway to its one home, and noting that its event loop still runs."""

import time
from collections.abc import Callable
from typing import Any

from hermesctl.bridge.resident import patches
from hermesctl.hermes import traffic


def _only_this_home(original: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """Serve no other profile. From 0.21.5, Hermes would start the bots and jobs of each folder in profiles/."""
    return original(multiplex=False)


def _beat(original: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """Note a heartbeat in RAM. Hermes' own is on the disk, and stops when that is full."""
    with patches.noting(traffic.Live) as live:
        live.heartbeat = time.monotonic()
    return original(*arguments, **options)


PATCHES: dict[str, patches.Wrapper] = {
    "profiles_to_serve": _only_this_home,
    "write_loop_heartbeat": _beat,
}
