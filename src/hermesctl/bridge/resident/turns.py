"""Noting which model answers each turn, and keeping a turn from a metered model that a cap forbids."""

import itertools
import os
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from hermesctl.base import log
from hermesctl.base.files import Data
from hermesctl.bridge import api
from hermesctl.bridge.resident import actions, declared_models, metered, patches
from hermesctl.contract import billing, chain
from hermesctl.hermes import spend
from hermesctl.hermes.traffic import Fallback, History, Live, Turn

# By the reasons of Hermes' classifier.
_REASONS = {
    **dict.fromkeys(("billing", "rate_limit", "upstream_rate_limit"), "quota"),
    **dict.fromkeys(("auth", "auth_permanent"), "auth"),
    **dict.fromkeys(("overloaded", "server_error", "timeout", "ssl_cert_verification"), "unavailable"),
    **dict.fromkeys(("model_not_found", "model_entitlement", "provider_policy_blocked"), "entitlement"),
}
_NOBODYS = ("subagent", "curator", "cli")  # nobody in chat waits for these
_REFUSED = "stopped by hermes_spend"  # without a word that Hermes' classifier would take for a provider's

are_noted = False  # only in the gateway and in its jobs
_numbers = itertools.count()
_begun = ContextVar[list[bool]]("begun")  # within one message, whether Hermes has got as far as a turn


@dataclass
class _Progress:
    key: str = field(default_factory=lambda: f"{os.getpid()}.{next(_numbers)}")
    began: int = field(default_factory=lambda: int(time.time()))
    is_noted: bool = False
    reasons: dict[str, str] = field(default_factory=dict)  # by model, in the order of their failures
    refusal: spend.Refusal | None = None
    was_stopped: bool = False  # by us
    answer: metered.Answer | None = None  # the last one

    def settle(self) -> None:
        answer, self.answer = self.answer, None
        with log.ignoring(Exception):
            if answer:
                answer.count_if_left_out()


class _Refused(ValueError):
    pass


def _turn(original: Callable[..., Any], agent: Any, /, *arguments: Any, **options: Any) -> Any:
    progress = agent.hermes_host_turn = _Progress()
    is_a_review = getattr(agent, "_persist_disabled", False)
    progress.is_noted = are_noted and not is_a_review and getattr(agent, "platform", None) not in _NOBODYS
    _begun.get([]).append(True)
    result: Data = {"failed": True}
    try:
        with actions.turn_of(agent) as logged:
            result = original(agent, *arguments, **options)
            if progress.refusal and (progress.was_stopped or result.get("failed")):
                why = progress.refusal.message
                result |= {"final_response": why, "error": why}
                result |= {"failed": True, "interrupted": False, "completed": False}
            logged |= result
        return result
    finally:
        progress.settle()
        if progress.is_noted:
            with patches.noting(Live) as live:
                live.turns.pop(progress.key, None)
            with log.ignoring(Exception):
                _note_the_outcome(agent, progress, result)


def _call(original: Callable[..., Any], agent: Any, /, *arguments: Any, **options: Any) -> Any:
    progress = getattr(agent, "hermes_host_turn", None) or _Progress()
    progress.settle()
    name = _name(agent)
    if progress.is_noted:
        with patches.noting(Live) as live:
            live.turns[progress.key] = Turn(progress.began, name, str(agent.platform))
    if refusal := metered.refusal(agent.provider, agent.model, agent.base_url, agent.api_key):
        progress.refusal, progress.reasons[name] = refusal, refusal.reason
        remaining = getattr(agent, "_fallback_chain", [])[getattr(agent, "_fallback_index", 0) :]
        if not all(metered.refusal(*map(each.get, ("provider", "model", "base_url"))) for each in remaining):
            raise ValueError(_REFUSED)  # Hermes goes on to its next fallback, and tries nothing again
        progress.was_stopped = True
        raise InterruptedError(_REFUSED)  # Hermes ends the turn in order, and blames no provider
    request = arguments[0] if arguments else options.get("api_kwargs", {})
    try:
        response = original(agent, *arguments, **options)
    except Exception as error:
        with log.ignoring(Exception):
            if isinstance(error, InterruptedError):  # the provider bills what it has read
                progress.answer = metered.Answer(agent, request, None)
            reason = api.classify_api_error(error, provider=agent.provider, model=agent.model).reason.value
            progress.reasons[name] = _REASONS.get(reason, "other")
        raise
    with log.ignoring(Exception):  # a response can pass both patches, and the outer one replaces the inner one's
        progress.answer = metered.Answer(agent, request, response) if response is not None else None
    return response


def _closing_call(original: Callable[..., Any], agent: Any, messages: list[Data], *rest: Any, **options: Any) -> Any:
    """Cap and count the summary of a turn that has used up its steps. Hermes would drop its figures."""
    progress = getattr(agent, "hermes_host_turn", None) or _Progress()
    progress.settle()
    if refusal := metered.refusal(agent.provider, agent.model, agent.base_url, agent.api_key):
        return refusal.message
    summary = original(agent, messages, *rest, **options)
    with log.ignoring(Exception):
        request = {"messages": messages, "system": agent._cached_system_prompt}
        progress.answer = progress.answer or metered.Answer(agent, request, summary)
    return summary


def _side_call(original: Callable[..., Any], provider: Any, model: Any, *arguments: Any, **options: Any) -> Any:
    if refusal := metered.refusal(provider, model, options.get("base_url")):
        raise _Refused(refusal.message)
    request = original(provider, model, *arguments, **options)
    metered.note_a_side_call(provider, model, options.get("base_url"), request)
    return request


def _keep_warm(original: Callable[..., Any], warmer: Any, /, *arguments: Any, **options: Any) -> Any:
    """Stop, at the cap, the timer that repeats a chat's last request to keep the prompt cache warm."""
    if refusal := metered.refusal(warmer.agent.provider, warmer.agent.model, warmer.agent.base_url):
        raise _Refused(refusal.message)
    return original(warmer, *arguments, **options)


def _summary(original: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """Have a free model compress a chat at the cap, where Hermes would ask the primary."""
    try:
        return original(*arguments, **options)
    except _Refused:
        for route in _routes():
            if not metered.refusal(route.provider, route.model, address := route.endpoint.get("base_url")):
                entry = chain.as_fallback(route)
                key = entry.get("api_key") or os.environ.get(entry.get("key_env", ""))
                free = {"provider": route.provider, "model": route.model, "base_url": address, "api_key": key}
                return original(*arguments, **options | free | {"api_mode": entry.get("api_mode")})
        raise


async def _message(original: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """Note a message that fails before its turn begins, as without a key or with too small a window."""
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
    elif why is not None and _began_elsewhere(agent, routes[0]):
        why = None
    with patches.noting(History) as history:
        history.last_turn, last = Turn(now, name, str(agent.platform)), history.fallback
        if is_primary:
            history.fallback = None
        elif why is not None:  # after a rate limit Hermes stays on the fallback for a while, and no error shows why
            last = last if last and last.primary == routes[0].model else Fallback(now, name, routes[0].model, "other")
            history.fallback = Fallback(last.since, name, last.primary, why or last.reason)


def _began_elsewhere(agent: Any, primary: chain.Route) -> bool:
    """Return whether the chat or the job has a model of its own, so that its failure says nothing of the primary."""
    with log.ignoring(Exception):
        first, runtime = agent._primary_runtime, api.resolve_runtime_provider(requested=primary.provider)
        names = (primary.model, api.normalize_model_for_provider(primary.model, runtime["provider"]))
        is_named = any(billing.is_same_model(name, first["model"]) for name in names)
        is_there = first["provider"] == runtime["provider"] != "custom"
        return not (is_named and (is_there or billing.is_same_address(first["base_url"], runtime["base_url"])))
    return False


def _name(agent: Any) -> str:
    with log.ignoring(Exception):
        return str(metered.entry_of(agent.provider, agent.model, agent.base_url))
    return str(agent.model)


def _routes() -> list[chain.Route]:
    return chain.of(api.load_config())


def _answering(routes: list[chain.Route], agent: Any) -> chain.Route | None:
    """Return the entry of the chain that the agent is on. Two may have one model, at two providers or addresses."""
    config = api.load_config()

    def is_there(route: chain.Route) -> bool:
        address = (route.endpoint | (chain.named_endpoint(config, route.provider) or {})).get("base_url")
        return billing.is_same_address(address, agent.base_url) if address else route.provider == agent.provider

    named = [each for each in routes if billing.is_same_model(each.model, agent.model)]
    return next((each for each in named if len(named) == 1 or is_there(each)), None)


def _resolves(route: chain.Route) -> bool:
    with log.ignoring(Exception):
        return bool(api.resolve_runtime_provider(requested=route.provider))
    return False


PATCHES: dict[str, patches.Wrapper] = {
    "run_conversation": _turn,
    "interruptible_api_call": _call,
    "interruptible_streaming_api_call": _call,
    "handle_max_iterations": _closing_call,
    "_build_call_kwargs": _side_call,
    "PromptCacheWarmer._send": _keep_warm,
    "call_llm": _summary,
    "GatewayRunner._run_agent": _message,
    "_run_job_script_with_claim_heartbeat": actions.around_a_script,
    **metered.PATCHES,
    **declared_models.PATCHES,
}
