"""Keeping side tasks and cron jobs to the providers and the keys that are declared.

Side tasks write titles and summaries, and look at pictures. When the providers that the config names fail or cannot
see, Hermes would send the chat to any provider for which it finds a key or a login.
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


def _with_the_managed(original: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """Give a job the managed variables, as 0.22 does. Hermes 0.19.0 would give it only those of the home's .env."""
    return original(*arguments, **options) | api.load_managed_env()


PATCHES: dict[str, patches.Wrapper] = {
    "_get_provider_chain": lambda *_, **__: [],
    "_resolve_api_key_provider": lambda *_, **__: (None, None),  # no client and no model
    "_resolve_strict_vision_backend": _vision_client,
    "build_profile_secret_scope": _with_the_managed,
}
