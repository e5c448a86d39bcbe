"""Dropping the `/model` pins that a new primary has released, from the gateway's memory and from its store."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hermesctl.base import log
from hermesctl.bridge import api
from hermesctl.bridge.resident import patches
from hermesctl.contract import chain
from hermesctl.hermes import chat_pins


def _drop_the_released(runner: Any) -> None:
    home = Path(os.environ["HERMES_HOME"])
    if not (waiting := chat_pins.releases(home)):
        return
    primary = chain.describe(chain.of(api.read_raw_config())[:1])
    if not (due := [each for each in waiting if each.primary == primary]):
        return
    with chat_pins.editing(home) as listed:
        for each in (each for each in due if each in listed):
            if (runner.session_store.get_model_override(each.chat) or {}).get("model") == each.model:
                runner.session_store.set_model_override(each.chat, None)
                runner._session_model_overrides.pop(each.chat, None)
                # After `/model --once`, Hermes would put the pin back from here.
                getattr(runner, "_pending_one_turn_model_restores", {}).pop(each.chat, None)
        listed[:] = [each for each in listed if each.chat not in {done.chat for done in due}]


def _before_a_turn(original: Callable[..., Any], runner: Any, /, *arguments: Any, **options: Any) -> Any:
    with log.ignoring(Exception):
        _drop_the_released(runner)
    return original(runner, *arguments, **options)


async def _before_a_new_pin(original: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """Drop the old pins first, or the same pin made anew would go with them."""
    return await _before_a_turn(original, *arguments, **options)


PATCHES: dict[str, patches.Wrapper] = {
    "GatewayRunner._rehydrate_session_model_override": _before_a_turn,
    "GatewayRunner._handle_model_command": _before_a_new_pin,
}
