"""Noting when a message comes in, is refused or is answered, and whether Telegram's updates still arrive."""

import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from hermesctl.base import log
from hermesctl.bridge.resident import backlog, chat_files, matrix, patches
from hermesctl.hermes import traffic
from hermesctl.hermes.traffic import History, Live, Message

_SECONDS_BETWEEN_NOTES = 10
_is_replying = ContextVar("is_replying", default=False)  # as opposed to a notice, or the result of a job
_noted_poll = 0.0


def _note(what: str, where: Any, user: object = "") -> None:
    with patches.noting(History) as history:
        setattr(history, what, Message(int(time.time()), str(where.platform.value), str(user)[:100]))


def _new_adapter(original: Callable[..., Any], adapter: Any, *arguments: Any, **options: Any) -> None:
    with log.ignoring(Exception):
        patches.around(type(adapter), "send", _send)
        patches.around(type(adapter), "_is_allowed_user", _discords_own_gate)
        patches.around(type(adapter), "_dispatch_sync", matrix.dispatch_sync)
    original(adapter, *arguments, **options)


async def _receive(original: Callable[..., Any], adapter: Any, event: Any, *arguments: Any, **options: Any) -> Any:
    if not getattr(event, "internal", False):
        _note("last_in", adapter)
    token = _is_replying.set(True)
    try:
        with chat_files.receiving(event):
            return await original(adapter, event, *arguments, **options)
    finally:
        _is_replying.reset(token)


async def _send(original: Callable[..., Any], adapter: Any, /, *arguments: Any, **options: Any) -> Any:
    result = await original(adapter, *arguments, **options)
    is_sent = bool(getattr(result, "success", False))
    with patches.noting(History) as history:
        now = Message(int(time.time()), str(adapter.platform.value))
        if _is_replying.get():
            setattr(history, "last_out" if is_sent else "unsent", now)
        if is_sent and history.unsent and history.unsent.platform == now.platform:
            history.unsent = None
    return result


def _gate(original: Callable[..., Any], runner: Any, source: Any, *arguments: Any, **options: Any) -> Any:
    if not (is_in := original(runner, source, *arguments, **options)) and getattr(source, "user_id", None):
        _note("refused", source, source.user_id)
    return is_in


def _discords_own_gate(original: Callable[..., Any], adapter: Any, user_id: Any, *rest: Any, **options: Any) -> Any:
    if not (is_in := original(adapter, user_id, *rest, **options)):
        _note("refused", adapter, user_id)
    return is_in


async def _poll(original: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    global _noted_poll
    try:
        updates = await original(*arguments, **options)
    except Exception as error:
        _noted_poll = 0
        with patches.noting(Live) as live:
            live.polled_at, live.has_polled = 0, False
        if type(error).__name__ == "Conflict":
            _note_a_conflict()
        raise
    if abs(time.time() - _noted_poll) >= _SECONDS_BETWEEN_NOTES:
        _noted_poll = time.time()
        with patches.noting(Live) as live:
            live.polled_at, live.has_polled = int(_noted_poll), True
    return await backlog.to_hand_over(updates)


def _note_a_conflict() -> None:
    with patches.noting(History) as history:
        now, last = int(time.time()), history.conflict
        since = last.since if last and now - last.at < traffic.CONFLICT_SECONDS else now
        history.conflict = traffic.Conflict(since, now)


PATCHES: dict[str, patches.Wrapper] = {
    "BasePlatformAdapter.__init__": _new_adapter,
    "BasePlatformAdapter.handle_message": _receive,
    "GatewayRunner._is_user_authorized": _gate,
    "Bot.get_updates": _poll,
}
