"""Keeping the gateway to its one home, and noting that its event loop still runs."""

import time
from collections.abc import Callable
from typing import Any

from hermesctl.bridge.resident import patches
from hermesctl.hermes import traffic


def _only_this_home(original: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """From 0.21.5, Hermes starts the bots and jobs of each folder in profiles/, also of one that appears later."""
    return original(multiplex=False)


def _beat(original: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """Hermes' own heartbeat is on the disk, and stops when that is full. Ours is in RAM."""
    with patches.noting(traffic.Live) as live:
        live.heartbeat = time.monotonic()
    return original(*arguments, **options)


PATCHES: dict[str, patches.Wrapper] = {
    "hermes_cli.profiles:profiles_to_serve": _only_this_home,
    "gateway.shutdown_watchdog:write_loop_heartbeat": _beat,
}
