"""Keeping side tasks, such as titles, summaries and looking at pictures, to the providers that the config names.

When those fail or cannot see, Hermes would send the chat to any provider for which it finds a key or a login.
"""

import sys
from collections.abc import Callable
from typing import Any

from hermesctl.bridge.resident import patches

_SIDE = "agent.auxiliary_client"


def _no_providers(_original: Callable[..., Any], /, *_arguments: Any, **_options: Any) -> list[Any]:
    return []


def _no_client(_original: Callable[..., Any], /, *_arguments: Any, **_options: Any) -> tuple[None, None]:
    return None, None


def _vision_client(original: Callable[..., Any], provider: str, *arguments: Any, **options: Any) -> Any:
    """Hermes comes here for the provider that it was told to use, and also for each one that it guesses at."""
    side = sys.modules[_SIDE]
    named = (side._resolve_task_provider_model("vision")[0], side._read_main_provider())
    if side._normalize_vision_provider(provider) not in map(side._normalize_vision_provider, named):
        return None, None
    return original(provider, *arguments, **options)


PATCHES: dict[str, patches.Wrapper] = {
    f"{_SIDE}:_get_provider_chain": _no_providers,
    f"{_SIDE}:_resolve_api_key_provider": _no_client,
    f"{_SIDE}:_resolve_strict_vision_backend": _vision_client,
}
