"""Noting which model answers each turn, and keeping a turn from a metered model that a cap forbids."""

import itertools
import os
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from hermesctl.base.files import Data
from hermesctl.bridge.resident import declared_models, metered, patches
from hermesctl.bridge.serve import internal
from hermesctl.contract import billing, chain
from hermesctl.hermes.traffic import Fallback, History, Live, Turn

# By the reasons of Hermes' classifier.
_REASONS = {
    **dict.fromkeys(("billing", "rate_limit", "upstream_rate_limit"), "quota"),
    **dict.fromkeys(("auth", "auth_permanent"), "auth"),
    **dict.fromkeys(("overloaded", "server_error", "timeout", "ssl_cert_verification"), "unavailable"),
    **dict.fromkeys(("model_not_found", "model_entitlement", "provider_policy_blocked"), "entitlement"),
}
_NOBODYS = ("subagent", "curator", "cli")  # nobody in chat waits for these
_HELD = "held by hermes_spend"  # without a word that Hermes' classifier would take for a provider's

are_noted = False  # only in the gateway and in its jobs
_numbers = itertools.count()
_begun = ContextVar[list[bool]]("begun")  # within one message, whether Hermes has got as far as a turn


@dataclass
class _Progress:
    key: str = field(default_factory=lambda: f"{os.getpid()}.{next(_numbers)}")
    began: int = field(default_factory=lambda: int(time.time()))
    is_noted: bool = False
    reasons: dict[str, str] = field(default_factory=dict)  # by model, in the order of their failures
    held_by: metered.Hold | None = None
    was_stopped: bool = False  # by us
    answer: metered.Answer | None = None  # the last one

    def settle(self) -> None:
        answer, self.answer = self.answer, None
        with suppress(Exception):
            if answer:
                answer.count_if_left_out()


class _Held(ValueError):
    pass


def _turn(original: Callable[..., Any], agent: Any, /, *arguments: Any, **options: Any) -> Any:
    progress = agent.hermes_host_turn = _Progress()
    is_a_review = getattr(agent, "_persist_disabled", False)
    progress.is_noted = are_noted and not is_a_review and getattr(agent, "platform", None) not in _NOBODYS
    _begun.get([]).append(True)
    result: Data = {"failed": True}
    try:
        result = original(agent, *arguments, **options)
        if progress.held_by and (progress.was_stopped or result.get("failed")):
            why = progress.held_by.message
            result |= {"final_response": why, "error": why, "failed": True, "interrupted": False, "completed": False}
        return result
    finally:
        progress.settle()
        if progress.is_noted:
            with patches.noting(Live) as live:
                live.turns.pop(progress.key, None)
            with suppress(Exception):
                _note_the_outcome(agent, progress, result)


def _call(original: Callable[..., Any], agent: Any, /, *arguments: Any, **options: Any) -> Any:
    progress = getattr(agent, "hermes_host_turn", None) or _Progress()
    progress.settle()
    name = _name(agent)
    if progress.is_noted:
        with patches.noting(Live) as live:
            live.turns[progress.key] = Turn(progress.began, name, str(agent.platform))
    if hold := metered.hold(agent.provider, agent.model, agent.base_url, agent.api_key):
        progress.held_by, progress.reasons[name] = hold, hold.reason
        remaining = getattr(agent, "_fallback_chain", [])[getattr(agent, "_fallback_index", 0) :]
        if not all(metered.hold(each.get("provider"), each.get("model"), each.get("base_url")) for each in remaining):
            raise ValueError(_HELD)  # Hermes goes on to its next fallback, and tries nothing again
        progress.was_stopped = True
        raise InterruptedError(_HELD)  # Hermes ends the turn in order, and blames no provider
    request = arguments[0] if arguments else options.get("api_kwargs", {})
    try:
        response = original(agent, *arguments, **options)
    except Exception as error:
        with suppress(Exception):
            if isinstance(error, InterruptedError):  # the provider bills what it has read
                progress.answer = metered.Answer(agent, request, None)
            classify = internal("classify_api_error", "agent.error_classifier")
            reason = classify(error, provider=agent.provider, model=agent.model).reason.value
            progress.reasons[name] = _REASONS.get(reason, "other")
        raise
    with suppress(Exception):  # a response can pass both seams, and the outer one replaces the inner one's
        progress.answer = metered.Answer(agent, request, response) if response is not None else None
    return response


def _closing_call(original: Callable[..., Any], agent: Any, messages: list[Data], *rest: Any, **options: Any) -> Any:
    """When a turn has used up its steps, Hermes asks for a summary by a way of its own, and drops the figures."""
    progress = getattr(agent, "hermes_host_turn", None) or _Progress()
    progress.settle()
    if hold := metered.hold(agent.provider, agent.model, agent.base_url, agent.api_key):
        return hold.message
    summary = original(agent, messages, *rest, **options)
    with suppress(Exception):
        request = {"messages": messages, "system": agent._cached_system_prompt}
        progress.answer = progress.answer or metered.Answer(agent, request, summary)
    return summary


def _side_call(original: Callable[..., Any], provider: Any, model: Any, *arguments: Any, **options: Any) -> Any:
    if hold := metered.hold(provider, model, options.get("base_url")):
        raise _Held(hold.message)
    request = original(provider, model, *arguments, **options)
    metered.note_a_side_call(provider, model, options.get("base_url"), request)
    return request


def _keep_warm(original: Callable[..., Any], warmer: Any, /, *arguments: Any, **options: Any) -> Any:
    """Hermes repeats a chat's last request from a timer, to keep the prompt cache warm. An error ends that."""
    if hold := metered.hold(warmer.agent.provider, warmer.agent.model, warmer.agent.base_url):
        raise _Held(hold.message)
    return original(warmer, *arguments, **options)


def _summary(original: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """A chat that a free model carries on still has to be compressed, and Hermes would ask the primary."""
    try:
        return original(*arguments, **options)
    except _Held:
        for route in _routes():
            if not metered.hold(route.provider, route.model, address := route.endpoint.get("base_url")):
                entry = chain.as_fallback(route)
                key = entry.get("api_key") or os.environ.get(entry.get("key_env", ""))
                free = {"provider": route.provider, "model": route.model, "base_url": address, "api_key": key}
                return original(*arguments, **options | free | {"api_mode": entry.get("api_mode")})
        raise


async def _message(original: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """Without a key, or with too small a window, Hermes fails before a turn begins."""
    begun: list[bool] = []
    token, result = _begun.set(begun), None
    try:
        result = await original(*arguments, **options)
    except Exception:
        result = {"final_response": "an error"}
        raise
    finally:
        _begun.reset(token)
        if not begun and isinstance(result, dict) and result.get("final_response") and not result.get("api_calls"):
            with patches.noting(History) as history:
                primary = _routes()[0]
                reason = "setup" if _resolves(primary) else "login"
                history.last_turn = Turn(int(time.time()), str(primary), options["source"].platform.value, reason)
    return result


def _note_the_outcome(agent: Any, progress: _Progress, result: Data) -> None:
    if result.get("interrupted"):
        return
    now, name, routes = int(time.time()), _name(agent), _routes()
    is_empty = not result.get("final_response") or str(result.get("turn_exit_reason")).startswith("empty_response")
    if result.get("failed") or (result.get("error") and not result.get("api_calls")) or is_empty:
        name, reason = next(iter(progress.reasons.items()), (name, "other"))
        with patches.noting(History) as history:
            history.last_turn = Turn(now, name, str(agent.platform), reason)
        return
    route = _answering(routes, agent)
    is_primary = route is not None and route == routes[0] and not agent._fallback_activated
    why = next(iter(progress.reasons.values()), "") if agent._fallback_activated else None
    if why is None and route in routes[1:] and not _resolves(routes[0]):
        why = "login"  # with a primary that resolves, someone has chosen this model for the chat or the job
    with patches.noting(History) as history:
        history.last_turn, last = Turn(now, name, str(agent.platform)), history.fallback
        if is_primary:
            history.fallback = None
        elif why is not None:  # after a rate limit Hermes stays on the fallback for a while, and no error shows why
            last = last if last and last.primary == routes[0].model else Fallback(now, name, routes[0].model, "other")
            history.fallback = Fallback(last.since, name, last.primary, why or last.reason)


def _name(agent: Any) -> str:
    with suppress(Exception):
        return str(metered.entry_of(agent.provider, agent.model, agent.base_url))
    return str(agent.model)


def _routes() -> list[chain.Route]:
    return chain.of(internal("load_config", "hermes_cli.config")())


def _answering(routes: list[chain.Route], agent: Any) -> chain.Route | None:
    """The entry of the chain that the agent is on. Two of them may have one model, at two providers or addresses."""
    config = internal("load_config", "hermes_cli.config")()

    def is_there(route: chain.Route) -> bool:
        address = (route.endpoint | (chain.named_endpoint(config, route.provider) or {})).get("base_url")
        return billing.is_same_address(address, agent.base_url) if address else route.provider == agent.provider

    named = [each for each in routes if billing.is_same_model(each.model, agent.model)]
    return next((each for each in named if len(named) == 1 or is_there(each)), None)


def _resolves(route: chain.Route) -> bool:
    with suppress(Exception):
        return bool(internal("resolve_runtime_provider", "hermes_cli.runtime_provider")(requested=route.provider))
    return False


CACHE_WARMER = "agent.prompt_cache_lifecycle.warmer:PromptCacheWarmer._send"  # only in Hermes 0.23
OF_THE_CAP: dict[str, patches.Wrapper] = {
    CACHE_WARMER: _keep_warm,
    "agent.conversation_loop:run_conversation": _turn,
    "agent.chat_completion_helpers:interruptible_api_call": _call,
    "agent.chat_completion_helpers:interruptible_streaming_api_call": _call,
    "agent.auxiliary_client:_build_call_kwargs": _side_call,
    **metered.PATCHES,
}
PATCHES: dict[str, patches.Wrapper] = {
    **OF_THE_CAP,
    **declared_models.PATCHES,
    "gateway.run:GatewayRunner._run_agent": _message,
    "agent.chat_completion_helpers:handle_max_iterations": _closing_call,
    "agent.context_compressor:call_llm": _summary,
}
