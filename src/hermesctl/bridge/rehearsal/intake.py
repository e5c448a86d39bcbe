"""The filters that some adapters have before the gateway's gate. A message that one drops never reaches the gate."""

from inspect import signature
from types import SimpleNamespace
from typing import Any


def passes(adapter: Any, user: str, group: str | None = None) -> bool:
    """Return whether the adapter hands on a user's message, in a direct chat or in a group. One with no filter does."""
    if hasattr(adapter, "_is_user_authorized_from_message"):
        return _passes_telegram(adapter, user, group)
    policy = getattr(adapter, "_access_policy", adapter)
    name = "_is_group_allowed" if group else "_is_dm_intake_allowed"
    if not (ask := getattr(policy, name, None) or getattr(policy, name[1:], None)):
        return True
    return bool(ask(*[group, user][: len(signature(ask).parameters)]) if group else ask(user))


def _passes_telegram(adapter: Any, user: str, group: str | None) -> bool:
    # In guest mode, a mention of the bot counts in any chat.
    if group and group not in (adapter._telegram_allowed_chats() or [group]) and not adapter._telegram_guest_mode():
        return False
    chat = SimpleNamespace(id=group or user, type="supergroup" if group else "private")
    message = SimpleNamespace(from_user=SimpleNamespace(id=user), chat=chat)
    return user.isdigit() and bool(adapter._is_user_authorized_from_message(message))
