"""What goes into the action log: each turn, with its calls, approvals and cost.

The hooks are registered as a turn begins, and not by an enabled plugin, so no setting of Hermes turns them off.
Calls come from the middleware `tool_execution`. Later releases block a tool while `pre_tool_call` is busy with another.
"""

import itertools
import json
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from hermesctl.base import files, log
from hermesctl.base.files import Data
from hermesctl.bridge import api
from hermesctl.bridge.resident import journal, metered
from hermesctl.contract.billing import Entry
from hermesctl.contract.desired import OWN_PLUGIN, PULL_JOB, SYNC_JOB, Cron, Gateway
from hermesctl.hermes import declared

# By tool, the arguments that are said in a chat or that retell one. Only their length is kept.
_CHAT_TEXT = {
    "send_message": ("message",),
    "yb_send_dm": ("message",),
    "clarify": ("question", "questions", "choices"),
    "text_to_speech": ("text",),
    "delegate_task": ("context",),
}


@dataclass
class _Turn:
    source: str
    user: str | None = None
    parent: str | None = None
    agent: Any = None
    id: str = field(default_factory=lambda: os.urandom(4).hex())
    numbers: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    running: dict[tuple[str, str], str] = field(default_factory=dict)  # our id of a call, by Hermes' and its tool
    costs: list[float | None] = field(default_factory=list)  # of each answer
    entry_of: Callable[..., Entry] = field(default_factory=lambda: cache(metered.entry_of))  # slow to look up

    def write(self, event: str, **fields: Any) -> None:
        who = {"source": self.source, "user": self.user, "turn": self.id, "parent": self.parent}
        journal.write(event=event, model=getattr(self.agent, "model", None), **who, **fields)

    def call(self, tool: str, arguments: Any) -> str:
        call = f"{self.id}.{next(self.numbers)}"
        self.write("call", call=call, tool=tool, arguments=_without_chat(arguments, _CHAT_TEXT.get(tool, ())))
        return call


_turn = ContextVar[_Turn | None]("turn", default=None)  # Hermes hands its context to the threads of tools and hooks
_call = ContextVar[tuple[str, str] | None]("call", default=None)  # its id and its tool
_parents: dict[str, _Turn] = {}  # by the session of a delegate that has yet to begin
_registering = threading.Lock()


def _is_on() -> bool:
    # Not loaded as a whole part: a gateway that has long been running must read the record of a later hermesctl.
    return bool(files.read_record(declared.file_of(Gateway.part)).get("action_days"))


@contextmanager
def turn_of(agent: Any) -> Iterator[Data]:
    """Log a turn. The caller puts Hermes' result into the mapping that it gets."""
    turn, result = None, Data()
    with journal.noting_a_loss():
        if _is_on():
            _register()
            turn = _who_asks(agent)
            turn.write("turn")
    token = _turn.set(turn)
    try:
        yield result
    finally:
        _turn.reset(token)
        if turn:
            has_failed = not result or result.get("failed") or result.get("error")
            status = "interrupted" if result.get("interrupted") else "error" if has_failed else "ok"
            known = [each for each in turn.costs if each is not None]
            turn.write("end", status=status, usd=round(sum(known), 8) if known and known == turn.costs else None)


def _register() -> None:
    """Add the hooks, unless they are there. Hermes drops all hooks when it looks for plugins anew."""
    with _registering:
        manager = api.get_plugin_manager()
        plugin = api.PluginContext(api.PluginManifest(name=f"{OWN_PLUGIN}_actions"), manager)
        if _around_a_call not in manager._middleware.get("tool_execution", ()):
            plugin.register_middleware("tool_execution", _around_a_call)
        for name, hook in _HOOKS.items():
            if hook not in manager._hooks.get(name, ()):
                plugin.register_hook(name, hook)


def _who_asks(agent: Any) -> _Turn:
    if parent := _parents.pop(agent.session_id, None):
        return _Turn(parent.source, parent.user, parent.id, agent)
    if job := re.match(r"cron_([^_]+)_", agent.session_id or ""):
        name = None
        with log.ignoring(Exception):
            name = api.get_job(job[1])["name"]
        return _Turn(f"cron:{name or job[1]}", agent=agent)
    # The agent of a shared chat is kept from message to message, with the id of whoever wrote first.
    user = api.get_session_env("HERMES_SESSION_USER_ID") or getattr(agent, "_user_id", None)
    return _Turn(str(agent.platform or "cli"), str(user) if user else None, agent=agent)


def _without_chat(value: Any, names: tuple[str, ...]) -> Any:
    if names and isinstance(value, dict):
        return {
            name: f"[{len(str(item))} characters]" if name in names and item else _without_chat(item, names)
            for name, item in value.items()
        }
    return [_without_chat(item, names) for item in value] if names and isinstance(value, list) else value


def _around_a_call(next_call: Callable[[], Any], tool_name: str, args: Any, tool_call_id: str = "", **_: Any) -> Any:
    if not (turn := _turn.get()):
        return next_call()
    call = ""
    with journal.noting_a_loss():
        call = turn.call(tool_name, args)
    if tool_call_id:
        turn.running[tool_call_id, tool_name] = call
    token, result = _call.set((call, tool_name)), '{"error": true}'
    try:
        return (result := next_call())
    finally:
        _call.reset(token)
        if not tool_call_id:  # it comes from execute_code, for whose calls later releases fire no hook
            _write_the_outcome(turn, call, tool_name, result, "ok")


def _after_a_call(tool_name: str, args: Any, result: Any, status: str = "ok", tool_call_id: str = "", **_: Any) -> None:
    if (turn := _turn.get()) and (tool_call_id or status == "blocked"):
        with journal.noting_a_loss():
            call = turn.running.pop((tool_call_id, tool_name), None) or turn.call(tool_name, args)  # it never ran
            _write_the_outcome(turn, call, tool_name, result, status)


def _write_the_outcome(turn: _Turn, call: str, tool: str, result: Any, status: str) -> None:
    """Write how a call has ended, and nothing of its result, which may hold a chat, a file or a page."""
    said = Data()
    with suppress(ValueError, TypeError, RecursionError):  # a result need not be JSON
        said |= json.JSONDecoder().raw_decode(result)[0]  # Hermes may append a hint
    code = said.get("exit_code") if type(said.get("exit_code")) is int else None
    if said.get("status") in ("blocked", "pending_approval"):  # by the guard against dangerous commands
        status, code = "blocked", None
    elif status == "ok" and (code or said.get("error")):
        status = "error"
    turn.write("outcome", call=call, tool=tool, status=status, exit_code=code)


def _after_an_approval(command: str = "", description: str = "", choice: str = "", **_: Any) -> None:
    if turn := _turn.get():
        call, tool = _call.get() or (None, None)
        about = {"command": command, "description": description}
        turn.write("approval", call=call, tool=tool, arguments=about, status=str(choice))


def _before_a_delegate(child_session_id: str = "", **_: Any) -> None:
    if turn := _turn.get():
        _parents[child_session_id] = turn


def _after_an_answer(provider: str, model: str, base_url: str, usage: Data | None = None, **_: Any) -> None:
    if turn := _turn.get():
        usd = None
        with log.ignoring(Exception):
            route = provider, model, base_url
            usd = metered.cost(turn.entry_of(*route), *route, usage or {}, turn.agent.session_cost_status)
        turn.costs.append(usd)


def around_a_script(original: Callable[..., Any], job: Data, script: str, /, *arguments: Any, **options: Any) -> Any:
    """Log a job's script, with its text, as a turn of one call. Our own jobs would only bury the others."""
    turn, call = None, ""
    with journal.noting_a_loss():
        name, text = job.get("name") or job.get("id"), None
        with log.ignoring(Exception):
            text = files.read_any_text(Path(os.environ["HERMES_HOME"], "scripts", script))
        ours = files.read_record(declared.file_of(Cron.part)).get("scripts", {}) if name in _OWN_JOBS else {}
        if _is_on() and text not in ours.values():
            turn = _Turn(f"cron:{name}")
            turn.write("turn")
            call = turn.call("script", {"script": script, "text": text})
    result = (False, "")
    try:
        return (result := original(job, script, *arguments, **options))
    finally:
        if turn:
            turn.write("outcome", call=call, tool="script", status="ok" if result[0] else "error")
            turn.write("end", status="ok" if result[0] else "error")


_OWN_JOBS = (SYNC_JOB, PULL_JOB)
_HOOKS: dict[str, Callable[..., None]] = {
    "post_tool_call": _after_a_call,
    "post_approval_response": _after_an_approval,
    "subagent_start": _before_a_delegate,
    "post_api_request": _after_an_answer,
}
