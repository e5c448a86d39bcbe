"""Putting the declared persona in the place of the home's SOUL.md, in new chats and in those that go on."""

import os
from collections.abc import Callable
from typing import Any

from hermesctl.bridge import api
from hermesctl.bridge.resident import patches
from hermesctl.contract import prompt
from hermesctl.hermes import soul


def _load(original: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """Return the declared persona whole. Hermes scans and shortens a file that the agent may have written."""
    return prompt.identity(soul.declared()) or original(*arguments, **options)


def _is_current(original: Callable[..., Any], agent: Any, stored: str, /, *arguments: Any, **options: Any) -> Any:
    """Have a chat's stored prompt built anew if our parts of it have changed. Hermes would keep it until /new."""
    has_a_soul = agent.load_soul_identity or not agent.skip_context_files
    is_outranked = os.environ.get(prompt.HINT_VARIABLE, "").strip()
    parts = {
        prompt.AFTER_THE_SOUL: prompt.identity(soul.declared()) if has_a_soul else "",
        prompt.ABOUT_THE_HOST: "" if is_outranked else prompt.split_hint(api.load_config())[1],
    }
    are_current = all(text in stored if text else words not in stored for words, text in parts.items())
    is_whole = stored.startswith(parts[prompt.AFTER_THE_SOUL])  # the persona may have lost only its first lines
    return are_current and is_whole and original(agent, stored, *arguments, **options)


PATCHES: dict[str, patches.Wrapper] = {"load_soul_md": _load, "_stored_prompt_matches_runtime": _is_current}
