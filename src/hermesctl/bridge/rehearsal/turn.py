"""A turn up to its first call: Hermes sets up an agent on the primary model, and builds the whole system prompt."""

from typing import Any

from hermesctl.base.files import Data
from hermesctl.bridge import api, credentials, models
from hermesctl.bridge.rehearsal import sandbox
from hermesctl.bridge.serve import describe

# These bring files into the prompt. The other toolsets take long to check themselves.
_OPTIONS = {"enabled_toolsets": ["skills", "memory"], "quiet_mode": True, "platform": "cli"}
agents: list[Any] = []  # the one that was set up, if any


def answer(request: Data) -> Data:
    config, resolve = api.load_config(), api.resolve_runtime_provider
    build_the_prompt = api.AIAgent._build_system_prompt
    try:
        runtime = resolve()
    except (Exception, credentials.RefreshDue):
        return {"problem": None}  # the part `routes` says why
    api.replace(setup_logging=lambda *_, **__: None)
    route = models.route_of(runtime)
    try:
        with sandbox.without_programs():  # to describe a sandbox in the prompt, Hermes would start one
            if runtime.get("api_key"):
                agents.append(api.AIAgent(model=models.primary(config)["model"] or "", **route, **_OPTIONS))
                build_the_prompt(agents[-1])
    except credentials.RefreshDue:
        pass
    except Exception as error:
        if sandbox.REFUSAL not in (reason := describe(error)):  # or it was our own refusal
            return {"problem": reason.partition(". ")[0].removesuffix(".")}
    return {"problem": None}
