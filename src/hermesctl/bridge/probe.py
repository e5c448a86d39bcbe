"""One real call for each slot, built by Hermes itself and stopped at the provider's first answer.

Hermes is imported once, and each slot gets a forked process: with its own view of the config, no other model to fall
back on, and a clean end when it hangs.
"""

import json
import os
import select
import signal
import ssl
import tempfile
import time
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from hermesctl.base.files import Data
from hermesctl.bridge import credentials
from hermesctl.bridge.serve import MissingCall, describe, internal

_PROMPT = "Reply with the word pong."
_NEEDED_BY_EVERY_CALL = ("agent.agent_init", "agent.conversation_loop", "httpcore", "openai.resources.chat")
_BARE_AGENT = {
    "enabled_toolsets": [],
    "quiet_mode": True,
    "skip_context_files": True,
    "skip_memory": True,
    "max_iterations": 1,
}


def answer(request: Data) -> Data:
    _warm_up()
    running = [_start(slot) for slot in request["slots"]]
    deadline = time.monotonic() + request["timeout"]
    return {"outcomes": [_collect(pid, pipe, deadline) for pid, pipe in running]}


def _warm_up() -> None:
    """Skip what takes long and has no bearing on a call's address, key or format."""
    ssl.create_default_context = cache(ssl.create_default_context)  # type: ignore[assignment]
    shortcuts: list[tuple[str, str, object]] = [
        ("tools.registry", "discover_builtin_tools", []),
        ("agent.model_metadata", "get_model_context_length", 256_000),
        ("agent.model_metadata", "fetch_model_metadata", {}),
        ("agent.model_metadata", "query_ollama_num_ctx", None),
        ("tools.env_probe", "get_environment_probe_line", ""),
        # It would resolve the primary's login in every slot. Last, as importing it loads the modules above.
        ("model_tools", "_resolve_active_context_length", 256_000),
    ]
    for module, name, result in shortcuts:
        with suppress(ImportError):
            setattr(import_module(module), name, lambda *_, result=result, **__: result)
    internal("AIAgent", "run_agent")
    for module in _NEEDED_BY_EVERY_CALL:
        with suppress(ImportError):
            import_module(module)
    import_module("httpx").Client().close()


def _start(slot: Data) -> tuple[int, int]:
    reading, writing = os.pipe()
    if pid := os.fork():
        os.close(writing)
        return pid, reading

    def finish(**outcome: Any) -> NoReturn:
        with os.fdopen(writing, "w") as pipe:
            json.dump(outcome, pipe)
        os._exit(0)

    try:
        _call(slot, finish)
    except MissingCall as missing:
        finish(missing=str(missing))
    except BaseException as error:
        finish(unresolved=describe(error), kind=type(error).__name__)


def _collect(pid: int, pipe: int, deadline: float) -> Data:
    outcome: Data = {"timeout": True}
    with os.fdopen(pipe) as stream:
        if select.select([stream], [], [], max(0, deadline - time.monotonic()))[0]:
            outcome = json.loads(stream.read() or '{"error": "Hermes crashed"}')
    os.kill(pid, signal.SIGKILL)
    if "missing" in outcome:
        raise MissingCall(outcome["missing"])
    return outcome


def _call(slot: Data, finish: Any) -> NoReturn:
    credentials.leave_alone(partial(finish, refresh_due=True))
    _stop_at_the_first_answer(finish)
    _use_config(slot["config"])
    if (variable := slot["entry"].get("key_env")) and not os.environ.get(variable):
        raise LookupError(f"{variable} is not set")
    agent = _as_primary(slot) if slot["is_primary"] else _as_fallback(slot)
    agent._api_max_retries = 1
    agent._build_system_prompt = lambda *_, **__: "This is a connection test."
    started = time.monotonic()
    result = agent.run_conversation(_PROMPT)
    # Only a provider that Hermes does not reach with httpx, such as Bedrock, gets this far.
    seconds = time.monotonic() - started
    if result.get("completed") and not result.get("failed"):
        finish(text=str(result.get("final_response") or ""), seconds=seconds)
    finish(error=str(result.get("error") or result.get("final_response")), seconds=seconds)
    raise AssertionError("finish does not return")


def _use_config(text: str) -> None:
    """The config as it would be after the switch: the old route's keys must not steer the new one."""
    descriptor, name = tempfile.mkstemp()
    Path(name).unlink()  # it may hold a key, and so must end with this process
    os.write(descriptor, text.encode())
    internal("get_config_path", "hermes_cli.config")
    import_module("hermes_cli.config").get_config_path = lambda: Path(f"/proc/self/fd/{descriptor}")  # type: ignore[attr-defined]


def _as_primary(slot: Data) -> Any:
    model = _expanded(slot["entry"])["model"]
    requested = None if slot["entry"]["provider"] == "auto" else _expanded(slot["entry"])["provider"]
    runtime = internal("resolve_runtime_provider", "hermes_cli.runtime_provider")(
        requested=requested, target_model=model
    )
    if not runtime.get("api_key"):
        raise LookupError("Hermes finds no key for it")
    route = {name: runtime.get(name) for name in ("api_key", "base_url", "provider", "api_mode", "command", "args")}
    return internal("AIAgent", "run_agent")(model=model, **route, **_BARE_AGENT)


def _as_fallback(slot: Data) -> Any:
    """Through Hermes' own failover, which picks the wire format by other rules than for a primary."""
    never_called = {"provider": "custom", "model": "none", "api_key": "none", "base_url": "http://primary.invalid/v1"}
    agent = internal("AIAgent", "run_agent")(**never_called, fallback_model=[_expanded(slot["entry"])], **_BARE_AGENT)
    if not hasattr(agent, "_try_activate_fallback"):
        raise MissingCall("This Hermes release has no AIAgent._try_activate_fallback, so no fallback can be probed.")
    if not agent._try_activate_fallback():
        raise LookupError("Hermes finds no key or login for it, and would pass it over")
    agent._restore_primary_runtime = lambda: False  # as it otherwise does at each turn
    return agent


def _expanded(entry: Data) -> Data:
    return {key: os.path.expandvars(value) if isinstance(value, str) else value for key, value in entry.items()}


def _stop_at_the_first_answer(finish: Any) -> None:
    """Hermes would retry, rotate credentials and reword the error. We want the answer as it came."""
    client = import_module("httpx").Client
    send = client.send

    def send_and_finish(self: Any, request: Any, **options: Any) -> Any:
        if _PROMPT.encode() not in request.read():
            return send(self, request, **options)
        started, where = time.monotonic(), f"{request.url.host}{request.url.path}"
        try:
            response = send(self, request, **options)
            response.read()
        except Exception as error:
            finish(error=f"{where}: {describe(error)}", seconds=time.monotonic() - started)
        reply = {"status": response.status_code, "body": response.text[:200_000], "where": where}
        return finish(**reply, retry_after=response.headers.get("retry-after"), seconds=time.monotonic() - started)

    client.send = send_and_finish
