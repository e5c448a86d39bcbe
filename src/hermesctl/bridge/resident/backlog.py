"""Having each Telegram message answered once, whenever it was sent.

Telegram keeps an update for a day, until a request with a higher offset confirms it. So an update that the gateway
cannot answer now is simply not handed to it, and stays at Telegram for the next request, or for the next gateway.
"""

import asyncio
import itertools
import os
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from hermesctl.base import log, tree
from hermesctl.bridge import api
from hermesctl.bridge.resident import patches
from hermesctl.contract import layout
from hermesctl.contract.platforms import PLATFORMS
from hermesctl.hermes import stopped, traffic

_GATHERING_SECONDS = 2.5  # Hermes waits up to 2 s for the next part of a long text or of an album
_TURN_SECONDS = 20  # with Hermes' own wait of 30 s, well inside the unit's TimeoutStopSec=
_REPLY_SECONDS = 5
_PAUSE_SECONDS = 0.5  # Telegram answers at once while an update waits
_MOST_UNCONFIRMED = 200  # Telegram's largest answer, and as many again that have overtaken it

_is_stopping = False
_has_split_a_batch = False
_busy_before = set[str]()  # the sessions that had a turn when the last updates were handed over
_dispatched_at = float("-inf")


async def _keep_pending(original: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """Keep the updates that Hermes would have Telegram drop: at each start, and from 0.21.5 after a conflict."""
    is_asked_for = False
    with log.ignoring(Exception):
        config = api.load_config()
        is_asked_for = tree.get(config, ("platforms", "telegram", "extra", "drop_pending_on_cold_boot")) is True
    return await original(*arguments, **options | ({} if is_asked_for else {"drop_pending_updates": False}))


async def to_hand_over(updates: Sequence[Any]) -> Sequence[Any]:
    """Return the first few of the fetched updates. The library confirms only those."""
    global _has_split_a_batch, _dispatched_at
    if not updates:
        return updates
    taken = updates
    with log.ignoring(Exception):  # a release that differs still gets its messages
        taken = _answerable(api._gateway_runner_ref(), updates)
    if taken:
        _has_split_a_batch, _dispatched_at = len(taken) < len(updates), time.monotonic()
    else:
        await asyncio.sleep(_PAUSE_SECONDS)
    return tuple(taken)


def _answerable(runner: Any, updates: Sequence[Any]) -> Sequence[Any]:
    global _busy_before
    if _is_stopping or runner._draining:
        if runner._running_agents:
            _let_overtake(runner, [each for each in updates if _is_a_decision(each) or _command(each) == "/stop"])
        return ()
    # A turn that Hermes resumes at its start may have to ask for an approval.
    is_starting = runner._startup_restore_in_progress and not runner._startup_restore_tasks
    telegram = PLATFORMS["telegram"]
    if is_starting or (os.environ.get(telegram.allowed_users) == telegram.nobody and layout.LOCK_HOLDER.exists()):
        return ()
    # An /approve that waited for its turn would grant whatever is asked by then, which its sender has not seen.
    _let_overtake(runner, list(filter(_is_a_decision, updates)))
    if _has_split_a_batch and _has_to_wait(runner, updates[0]):
        return ()
    _busy_before = _busy_sessions(runner)
    # A command goes alone. Otherwise /new or /restart would overtake the text before it, and cut off the text after it.
    return list(itertools.takewhile(lambda update: not _command(update), updates)) or updates[:1]


def _has_to_wait(runner: Any, update: Any) -> bool:
    """Return whether the updates before this one are still being answered in its chat. A /stop is meant for those."""
    chat = str(getattr(update.effective_chat, "id", ""))
    is_answering = any(chat in session.split(":") for session in _busy_sessions(runner) - _busy_before)
    waits_for_a_turn = is_answering and _command(update) != "/stop"
    return time.monotonic() - _dispatched_at < (_TURN_SECONDS if waits_for_a_turn else _GATHERING_SECONDS)


def _let_overtake(runner: Any, updates: Sequence[Any]) -> None:
    """Dispatch these now, and leave them unconfirmed. When they come again, they are known."""
    with log.ignoring(Exception):
        [adapter] = [each for platform, each in runner.adapters.items() if platform.value == "telegram"]
        for update in updates:
            adapter._app.update_queue.put_nowait(update)


def _command(update: Any) -> str:
    text = getattr(update.message, "text", None) or ""
    return text.split()[0].partition("@")[0].lower() if text.startswith("/") else ""


def _is_a_decision(update: Any) -> bool:
    return bool(update.callback_query) or _command(update) in ("/approve", "/deny")


async def _dispatch(original: Callable[..., Any], application: Any, update: Any) -> None:
    """Dispatch an update only once, as Telegram may send it again, and none from before the end of a stop."""
    global _dispatched_at
    with log.ignoring(Exception):
        # The date tells an update from that of another bot, or from one after Telegram has begun its ids anew.
        if not is_new("telegram", f"{update.update_id} {getattr(update.effective_message, 'date', '')}"):
            return
        if (message := update.effective_message) and message.date.timestamp() < stopped.until():
            return
    try:
        await original(application, update)
    finally:
        _dispatched_at = time.monotonic()


def is_new(platform: str, key: str) -> bool:
    """Note a message, and return whether it is new. It is noted before it is handled, so that no /restart can loop."""
    known = _dispatched()
    if key in known.get(platform, ()):
        return False
    known[platform] = [*known.get(platform, ()), key][-_MOST_UNCONFIRMED:]
    with patches.noting(traffic.History) as history:
        history.dispatched = known
    return True


@cache
def _dispatched() -> dict[str, list[str]]:
    """Read the notes once. On a full disk, they then live on in this process."""
    return traffic.read(traffic.History, Path(os.environ["HERMES_HOME"])).dispatched


async def _stop(original: Callable[..., Any], runner: Any, /, *arguments: Any, **options: Any) -> Any:
    """Wait before a stop. Hermes would turn away a message that it has fetched, but whose turn has not begun."""
    global _is_stopping
    _is_stopping = True
    await _wait_until_idle(runner, _TURN_SECONDS)
    return await original(runner, *arguments, **options)


async def _drain(original: Callable[..., Any], runner: Any, /, *arguments: Any, **options: Any) -> Any:
    """Wait for the replies too. Hermes waits for the turns, and would then disconnect."""
    result = await original(runner, *arguments, **options)
    if not getattr(runner, "_running_agents", None):
        await _wait_until_idle(runner, _REPLY_SECONDS)
    return result


async def _wait_until_idle(runner: Any, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    with log.ignoring(Exception):
        while not _is_idle(runner) and time.monotonic() < deadline:
            await asyncio.sleep(0.1)


def _is_idle(runner: Any) -> bool:
    is_gathering = time.monotonic() - _dispatched_at < _GATHERING_SECONDS
    return not (is_gathering or _busy_sessions(runner))


def _busy_sessions(runner: Any) -> set[str]:
    return {session for adapter in runner.adapters.values() for session in adapter._active_sessions}


PATCHES: dict[str, patches.Wrapper] = {
    "GatewayRunner.stop": _stop,
    "GatewayRunner._drain_active_agents": _drain,
    "Bot.delete_webhook": _keep_pending,
    "Bot.set_webhook": _keep_pending,
    "Application.process_update": _dispatch,
}
