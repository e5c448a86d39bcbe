"""Keeping side tasks, such as titles, summaries and looking at pictures, to the providers that the config names.

When those fail or cannot see, Hermes would send the chat to any provider for which it finds a key or a login.
"""

from collections.abc import Callable
from typing import Any

from hermesctl.bridge import api
from hermesctl.bridge.resident import patches


def _vision_client(original: Callable[..., Any], provider: str, *arguments: Any, **options: Any) -> Any:
    """Return a client only for a provider that Hermes was told to use, and none for one that it guesses at."""
    named = (api._resolve_task_provider_model("vision")[0], api._read_main_provider())
    if api._normalize_vision_provider(provider) not in map(api._normalize_vision_provider, named):
        return None, None
    return original(provider, *arguments, **options)


PATCHES: dict[str, patches.Wrapper] = {
    "_get_provider_chain": lambda *_, **__: [],
    "_resolve_api_key_provider": lambda *_, **__: (None, None),  # no client and no model
    "_resolve_strict_vision_backend": _vision_client,
}
