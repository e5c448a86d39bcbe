"""Under a shared posture, keeping a chat to the files that were sent in it.

Hermes' vision tool opens any picture that the agent can read, and a reply can attach what any other chat has sent.
"""

import json
import os
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from hermesctl.base import log, tree
from hermesctl.base.files import Data
from hermesctl.bridge import api
from hermesctl.bridge.resident import patches
from hermesctl.contract import layout

Chat = tuple[str, str, str]  # the platform, the chat and the thread

_SOURCE_OF = {"vision_analyze": "image_url", "video_analyze": "video_url"}  # by tool, the argument that can be a path
_NO_PATH = ("http://", "https://", "data:")
_MOST_FILES = 10_000
_REFUSAL = "Only a web address, or a file that was sent in this chat, can be opened. Ask for it to be sent again."

_chat = ContextVar[Chat | None]("chat", default=None)
_sent = OrderedDict[tuple[Chat, str], None]()
guards: dict[str, Callable[[Callable[[Data], Any], Data], Any]] = {}  # by toolset. Each gets the tool and its arguments


def confine() -> None:
    """Wrap Hermes' functions if the policy is that of a shared posture. A change of the policy restarts Hermes."""
    if tree.get(api.load_config(), ("terminal", "cwd"), None) == str(layout.EMPTY):
        patches.wrap(PATCHES)


@contextmanager
def receiving(event: Any) -> Iterator[None]:
    """Note a message's files. The task that answers it, and the threads of its tools, inherit the context."""
    chat = ("", "", "")
    with log.ignoring(Exception):
        source = event.source
        chat = (str(source.platform), str(source.chat_id), str(source.thread_id or ""))
        note(event.media_urls, chat)
    with _within(chat):
        yield


def note(paths: Iterable[str], chat: Chat | None = None) -> None:
    """Count these files as sent in this chat, or in the one that is being answered."""
    if chat := chat or _chat.get():
        _sent.update(dict.fromkeys((chat, os.path.realpath(path)) for path in paths))
    while len(_sent) > _MOST_FILES:
        _sent.popitem(last=False)


@contextmanager
def _within(chat: Chat | None) -> Iterator[None]:
    token = _chat.set(chat)
    try:
        yield
    finally:
        _chat.reset(token)


def _is_allowed(path: str) -> bool:
    if chat := _chat.get():
        return (chat, os.path.realpath(path)) in _sent
    # The owner's jobs run outside any chat. A chat's turn that began some other way has sent nothing.
    return not api.get_session_env("HERMES_SESSION_CHAT_ID")


def _run_a_tool(original: Callable[..., Any], registry: Any, name: str, args: Data, *more: Any, **options: Any) -> Any:
    if name in _SOURCE_OF:
        source = str(args.get(_SOURCE_OF[name]) or "").strip()
        if not source.startswith(_NO_PATH):
            source = os.path.realpath(source.removeprefix("file://").replace("\0", ""))
            if not _is_allowed(source):
                return json.dumps({"success": False, "error": _REFUSAL})
            args = args | {_SOURCE_OF[name]: source} if _chat.get() else args  # the tool opens what was checked
    if guard := guards.get(registry.get_toolset_for_tool(name)):
        return guard(lambda checked: original(registry, name, checked, *more, **options), args)
    return original(registry, name, args, *more, **options)


def _deliver(original: Callable[..., Any], job: Data, /, *arguments: Any, **options: Any) -> Any:
    """Let a job that was made in a chat attach nothing."""
    with _within(("job", str(job.get("id")), "") if job.get("origin") else _chat.get()):
        return original(job, *arguments, **options)


def _attach(original: Callable[..., str | None], /, *arguments: Any, **options: Any) -> str | None:
    path = original(*arguments, **options)
    return path if path and _is_allowed(path) else None


PATCHES: dict[str, patches.Wrapper] = {
    "validate_media_delivery_path": _attach,
    "_deliver_result": _deliver,
    "ToolRegistry.dispatch": _run_a_tool,
}
