"""The models that the gateway would send: the primary, each fallback, and those of the chats that have their own."""

import os
from pathlib import Path

from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.bridge import api, models
from hermesctl.contract import chain


def answer(request: Data) -> Data:
    found = {}
    if request["with_the_chain"]:
        config = api._load_gateway_config()
        found = _chain(config)
        found |= {f"pin {chat}": _as_sent(config, pin, is_primary=True) for chat, pin in request["pins"].items()}
    # Loading the platforms is slow, and most homes give no chat a model.
    may_have_chats = request["has_chats"] or Path(os.environ["HERMES_HOME"], "gateway.json").exists()
    return found | (_chats() if may_have_chats else {})


def _chain(config: Data) -> Data:
    primary = {"provider": api.resolve_requested_provider(), "model": api._resolve_gateway_model(config)}
    if not primary["model"]:
        return {}
    fallbacks = chain.without_the_primary(primary, api.GatewayRunner._load_fallback_model() or [])
    found = {"primary": _as_sent(config, primary, is_primary=True)}
    return found | {f"fallback {at}": _as_sent(config, each) for at, each in enumerate(fallbacks, 1)}


def _as_sent(config: Data, entry: Data, *, is_primary: bool = False) -> Data:
    """Return the entry with its model's name as the agent rewrites it for the provider."""
    provider, model = str(entry["provider"]).lower(), str(entry["model"])
    is_own = provider.startswith("custom") or chain.named_endpoint(config, provider)
    proper = provider if is_own or not is_primary else models.proper_name(provider) or provider
    if not (is_primary and (is_own or proper in api._AGGREGATOR_PROVIDERS)):
        model = api.normalize_model_for_provider(model, proper)
    return {"provider": provider, "model": model}


def _chats() -> Data:
    found: Data = {}
    for platform, settings in api.load_gateway_config().platforms.items():
        entries = {chat: entry.to_dict() for chat, entry in settings.channel_overrides.items()}
        if platform.value == "api_server":  # a client chooses one by its name for the model
            entries |= tree.section(settings.extra, "model_routes")
        found |= {f"chat {platform.value}:{chat}": entry for chat, entry in entries.items() if isinstance(entry, dict)}
    return {
        item: _of_a_chat(str(entry.get("provider") or "").lower(), str(entry.get("model") or ""))
        for item, entry in found.items()
        if entry.get("model") or entry.get("provider")
    }


def _of_a_chat(provider: str, model: str) -> Data:
    """Return the entry with the model that is sent. A chat that names no provider is on the primary's."""
    route = {"provider": provider or api.resolve_requested_provider(), "model": model}
    sent = model and _as_sent(api._load_gateway_config(), route, is_primary=True)["model"]
    return {"provider": provider, "model": sent}
