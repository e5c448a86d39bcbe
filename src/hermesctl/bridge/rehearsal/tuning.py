"""The settings of the config, as the gateway and the agent that the part `turn` has set up hold them.

Hermes keeps most numbers in an attribute that is named after the key, once it has rounded, clamped or outranked them.
"""

from typing import Any

from hermesctl.base import redact, tree
from hermesctl.base.files import Data
from hermesctl.bridge import api
from hermesctl.bridge.rehearsal import gate, turn
from hermesctl.contract.platform_settings import comparable


def answer(request: Data) -> Data:
    config = api.load_config()
    prompt, commands = tree.get(config, ("agent", "system_prompt"), None), tree.section(config, "quick_commands")
    written = prompt.strip() if isinstance(prompt, str) else ""
    # The gateway turns settings into variables at its start, and each turn loads .env over them.
    changes = {
        name: [*map(comparable, both)] for name, both in gate.reloaded.items() if not redact.is_secret_name(name)
    }
    overlay = api.GatewayRunner._load_ephemeral_system_prompt().strip()
    return _of_the_agent(config) | {
        "reloaded": changes,
        "has_another_prompt": bool(written) and overlay != written,
        "has_an_overlay": bool(overlay),
        "built_in_commands": [name for name in commands if name in api.GATEWAY_KNOWN_COMMANDS],
    }


def _of_the_agent(config: Data) -> Data:
    if not turn.agents:
        return {"held": {}, "window": None}
    agent = turn.agents[-1]
    compressor = agent.context_compressor
    holders = {"agent": agent, "compression": compressor, "memory": agent._memory_store}
    window = compressor.context_length  # later releases settle the threshold only now
    held = {
        tree.dotted(path): found[0]
        for path, _ in tree.leaves(config)
        if len(path) == 2 and (found := _numbers(agent, holders.get(path[0]), *path))
    }
    # Offline, Hermes guesses the window of a model that it does not know. A model's own threshold is meant to win.
    is_guessed = window == api.DEFAULT_FALLBACK_CONTEXT and not tree.section(config, "model").get("context_length")
    if is_guessed or tree.section(config, "compression", "model_thresholds"):
        held.pop("compression.threshold", None)
    held.pop("compression.threshold_tokens", None)  # the setting is a cap on the attribute of that name
    return {"held": held, "window": window}


def _numbers(agent: Any, holder: Any, section: str, key: str) -> list[float]:
    """Return the values of the attributes that are named after a setting."""
    own, of_the_agent = getattr(holder, "__dict__", {}), vars(agent)
    values = [own.get(name) for name in (key, f"_{key}", f"{key}_percent", f"summary_{key}")]
    values += [of_the_agent.get(name) for name in (f"{section}_{key}", f"_{section}_{key}")]
    return [value for value in values if isinstance(value, int | float)]
