"""A turn up to its first call: Hermes sets up an agent on the primary model, and builds the whole system prompt."""

from importlib import import_module

from hermesctl.base.files import Data
from hermesctl.bridge.rehearsal import routes, sandbox
from hermesctl.bridge.serve import describe, internal

# These bring files into the prompt. The other toolsets take long to look themselves over.
_OPTIONS = {"enabled_toolsets": ["skills", "memory"], "quiet_mode": True, "platform": "cli"}


def answer(request: Data) -> Data:
    config, make = internal("load_config", "hermes_cli.config")(), internal("AIAgent", "run_agent")
    resolve = internal("resolve_runtime_provider", "hermes_cli.runtime_provider")
    try:
        runtime = resolve()
    except (Exception, routes.RefreshDue):
        return {"problem": None}  # the part `routes` says why
    import_module("hermes_logging").setup_logging = lambda *_, **__: None  # type: ignore[attr-defined]
    route = {name: runtime.get(name) for name in ("api_key", "base_url", "provider", "api_mode", "command", "args")}
    try:
        with sandbox.without_programs():  # to describe a sandbox in the prompt, Hermes would start one
            if runtime.get("api_key"):
                make(model=routes.primary(config)["model"] or "", **route, **_OPTIONS)._build_system_prompt()
    except routes.RefreshDue:
        pass
    except Exception as error:
        if "rehearsal" not in (reason := describe(error)):  # or it was our own refusal
            return {"problem": reason.partition(". ")[0].removesuffix(".")}
    return {"problem": None}
