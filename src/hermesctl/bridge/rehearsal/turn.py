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
    """Say what keeps a turn from being set up, and whether its prompt has the `identity` and the lines `about`."""
    problem, prompts = _set_up()
    # Without a key there is no prompt, so only the loader can be asked.
    beginning = prompts[0] if prompts else request["identity"] and (api.load_soul_md() or "")
    return {
        "problem": problem,
        "has_identity": beginning.startswith(request["identity"]),
        "has_about": all(request["about"] in each for each in prompts),
    }


def _set_up() -> tuple[str | None, list[str]]:
    """Return the problem, if any, and the system prompt, if it could be built."""
    config, resolve = api.load_config(), api.resolve_runtime_provider
    build_the_prompt = api.AIAgent._build_system_prompt
    try:
        runtime = resolve()
    except (Exception, credentials.RefreshDue):
        return None, []  # the part `routes` says why
    api.replace(setup_logging=lambda *_, **__: None)
    route = models.route_of(runtime)
    try:
        with sandbox.without_programs():  # to describe a sandbox in the prompt, Hermes would start one
            if runtime.get("api_key"):
                agents.append(api.AIAgent(model=models.primary(config)["model"] or "", **route, **_OPTIONS))
                return None, [build_the_prompt(agents[-1])]
    except credentials.RefreshDue:
        pass
    except Exception as error:
        if sandbox.REFUSAL not in (reason := describe(error)):  # or it was our own refusal
            return reason.partition(". ")[0].removesuffix("."), []
    return None, []
