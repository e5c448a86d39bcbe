"""The prices that Hermes finds for models, in its own list or online."""

import os
from string import Template

from hermesctl.base.files import Data
from hermesctl.bridge import api
from hermesctl.contract import billing, providers


def answer(request: Data) -> Data:
    """Return the positions of the entries that have no price. The `variables` may not be in Hermes' files yet."""
    os.environ.update(request["variables"])
    return {"unpriced": [index for index, entry in enumerate(request["entries"]) if not _of_an_entry(entry)]}


def _of_an_entry(entry: Data) -> billing.Price | None:
    address = Template(entry.get("base_url") or "").safe_substitute(os.environ)
    return look_up(entry["provider"], entry["model"], address, os.environ.get(entry.get("key_env") or ""))


def look_up(provider: str, model: str, address: str, key: str | None) -> billing.Price | None:
    """Return the price by which Hermes would count a call. A built-in provider's address and key may be left out."""
    if provider in providers.BUILT_IN:
        key = key or next(filter(None, map(os.environ.get, providers.BUILT_IN[provider].keys)), None)
        if not address and (known := api.PROVIDER_REGISTRY.get(provider)):
            address = os.environ.get(known.base_url_env_var or "") or known.inference_base_url
    if not (found := api.get_pricing_entry(model, provider=provider, base_url=address or None, api_key=key)):
        return None
    fresh, output, cached = (getattr(found, f"{kind}_cost_per_million") for kind in ("input", "output", "cache_read"))
    if fresh is None or output is None or min(fresh, output) < 0:  # OpenRouter's routers cost -1
        return None
    return billing.Price(float(fresh), float(output), float(fresh if cached is None else cached))
