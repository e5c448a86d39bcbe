"""The agent for one slot of the chain: as the gateway builds it, or with a short prompt and one tool."""

import os
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib import import_module
from typing import Any, NoReturn

from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.bridge import api, credentials, models
from hermesctl.bridge.serve import describe

_NEVER_CALLED = {"provider": "custom", "model": "none", "api_key": "none", "base_url": "http://primary.invalid/v1"}
_LARGE_WINDOW = 256_000
_BARE_AGENT = {"enabled_toolsets": [], "skip_context_files": True, "skip_memory": True}
# A provider that takes no tools refuses any one of them.
_TOOL = {
    "name": "note",
    "description": "Keep a note. It is not needed for this message.",
    "parameters": {"type": "object", "properties": {"text": {"type": "string"}}},
}
_ROUTING = {
    "providers_allowed": "only",
    "providers_ignored": "ignore",
    "providers_order": "order",
    "provider_sort": "sort",
    "provider_require_parameters": "require_parameters",
    "provider_data_collection": "data_collection",
}

_instead_of_own_refresh: list[Callable[[], NoReturn]] = []  # filled while the slot's own credential is resolved


class NoCredential(Exception):
    pass


@contextmanager
def prepared(*, is_full: bool) -> Iterator[None]:
    """Set up what all slots share."""
    credentials.leave_alone(_instead_of_a_refresh)
    ssl.create_default_context = cache(ssl.create_default_context)  # type: ignore[assignment]
    api.replace(_probe_remote_backend=_returning(None))  # it would start a sandbox
    if not is_full:  # slow, and with no bearing on a call's address, key or format
        api.replace(discover_builtin_tools=_returning([]), get_environment_probe_line=_returning(""))
        api.replace(verify_ca_bundle_with_fallback=_returning(None))
    api.replace(get_model_context_length=partial(_window_of, api.get_model_context_length))
    if not is_full:  # last, as importing it loads the modules above
        api.replace(_resolve_active_context_length=_returning(_LARGE_WINDOW))
    for module in (api.AIAgent.__module__, *api.MODULES_OF_A_CALL):
        with suppress(ImportError):
            import_module(module)
    import_module("httpx").Client().close()
    if is_full:
        # A server's login may be due too, and its refresh does not pass our guard.
        servers = {name: each for name, each in api._load_mcp_config().items() if not each.get("auth")}
        api.register_mcp_servers(servers)
        api.get_environment_probe_line()
        chosen = _as_in_the_gateway("")  # each tool checks itself once, and not once for each slot
        api.get_tool_definitions(chosen["enabled_toolsets"], chosen["disabled_toolsets"], True)
    try:
        yield
    finally:
        if is_full:
            api.shutdown_mcp_servers()


def for_slot(slot: Data, instead_of_its_refresh: Callable[[], NoReturn], *, is_full: bool) -> Any:
    entry = {key: os.path.expandvars(each) if isinstance(each, str) else each for key, each in slot["entry"].items()}
    if (variable := entry.get("key_env")) and not os.environ.get(variable):
        raise NoCredential(f"{variable} is not set")
    options = _as_in_the_gateway(entry["model"]) if is_full else _BARE_AGENT
    options |= {"quiet_mode": True, "max_iterations": 10}
    if slot["is_primary"]:
        with _resolving(instead_of_its_refresh):
            route = _route_of_the_primary(entry, is_full=is_full)
        agent = api.AIAgent(model=entry["model"], **route, **options)
    else:  # through Hermes' own failover, which picks the wire format by other rules than for a primary
        agent = api.AIAgent(**_NEVER_CALLED, fallback_model=[entry], **options)
        _fail_over(agent, instead_of_its_refresh)
        agent._restore_primary_runtime = _returning(False)  # as it otherwise does at each turn
    # Both would pass the turn on to a store of their own.
    agent._memory_manager = None
    api.get_plugin_manager()._hooks.clear()
    agent._cleanup_task_resources = _returning(None)  # no tool has run
    if not is_full:
        agent._build_system_prompt = _returning("This is a connection test.")
        agent.tools, agent.valid_tool_names = [{"type": "function", "function": _TOOL}], {_TOOL["name"]}
    return agent


def _fail_over(agent: Any, instead_of_its_refresh: Callable[[], NoReturn]) -> None:
    """Move the agent to its fallback. Only Hermes' log says why it passes over one."""
    logged: list[str] = []
    logger, activate = api.logger, agent._try_activate_fallback
    logger.warning = logger.error = lambda text, *values, **_: logged.append(text % values if values else text)
    with _resolving(instead_of_its_refresh):
        if activate():
            return
    if about_the_window := [line for line in logged if "context window" in line]:
        raise ValueError(about_the_window[-1])
    raise NoCredential("Hermes finds no key or login for it, and would pass it over")


def _instead_of_a_refresh() -> NoReturn:
    # Hermes also looks at the logins of other entries, which must not decide about this one.
    for own in _instead_of_own_refresh:
        own()
    raise ConnectionError("a login's refresh is left to the gateway")


@contextmanager
def _resolving(instead_of_a_refresh: Callable[[], NoReturn]) -> Iterator[None]:
    _instead_of_own_refresh.append(instead_of_a_refresh)
    try:
        yield
    except api.Missing:
        raise
    except Exception as error:
        raise NoCredential(describe(error)) from None
    finally:
        _instead_of_own_refresh.clear()


def _route_of_the_primary(entry: Data, *, is_full: bool) -> Data:
    requested = None if entry["provider"] == "auto" else entry["provider"]
    # The gateway would hide a failure.
    runtime = api.resolve_runtime_provider(requested=requested, target_model=entry["model"])
    if not runtime.get("api_key"):
        raise LookupError("Hermes finds no key for it")
    if not is_full:
        return models.route_of(runtime)
    route = _gateway()._resolve_turn_agent_config("", entry["model"], api._resolve_runtime_agent_kwargs())
    return {**route["runtime"], "request_overrides": route["request_overrides"]}


@cache
def _gateway() -> Any:
    """Return a gateway that was made without its constructor, which would open the stores."""
    runner = object.__new__(api.GatewayRunner)
    runner._service_tier = runner._load_service_tier()
    return runner


def _as_in_the_gateway(model: str) -> Data:
    """Return the options of an agent of the gateway, with the tools of all the platforms that are on."""
    runner, config = _gateway(), api._load_gateway_config()
    platforms = api.load_gateway_config().platforms
    on = [platform.value for platform, settings in platforms.items() if settings.enabled] or ["cli"]
    toolsets_of, routing = api._get_platform_tools, runner._load_provider_routing()
    return {
        "platform": on[0],
        "enabled_toolsets": sorted({toolset for name in on for toolset in toolsets_of(config, name)}),
        "disabled_toolsets": tree.get(config, ("agent", "disabled_toolsets"), None) or None,
        "ephemeral_system_prompt": runner._load_ephemeral_system_prompt() or None,
        "prefill_messages": runner._load_prefill_messages() or None,
        "reasoning_config": runner._load_reasoning_config(model),
        "service_tier": runner._service_tier,
        **{option: routing[key] for option, key in _ROUTING.items() if key in routing},
    }


def _returning(result: object) -> Callable[..., object]:
    return lambda *_, **__: result


def _window_of(look_up: Callable[..., Any], model: str, *more: Any, **options: Any) -> Any:
    return _LARGE_WINDOW if model == _NEVER_CALLED["model"] else look_up(model, *more, **options)
