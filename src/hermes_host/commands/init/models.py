"""The model chain of an old config, as hermes_models."""

from hermes_host.commands.init.conversion import Conversion
from hermes_host.commands.init.home import NEW_RELEASE
from hermesctl.base import tree
from hermesctl.base.errors import BadInput
from hermesctl.base.files import Data
from hermesctl.contract import chain, providers
from hermesctl.contract.chain import Route


def chain_of(new: Conversion) -> list[Data]:
    routes = chain.of(new.config)
    new.dropped += ["a fallback that lacks provider or model"] if chain.incomplete(new.config) else []
    if not routes:
        new.to_fill.append("hermes_models: the config names no primary model")
        routes = chain.of(new.config | {"model": {"provider": "openrouter", "default": "change/me"}})
    entries = [_model(new, route) for route in routes]
    new.config = tree.merged(chain.normalised(new.config), {}, chain.CHAIN_KEYS)
    return [entry for index, entry in enumerate(entries) if entry not in entries[:index]]


def _model(new: Conversion, route: Route) -> Data:
    provider, model, endpoint = route.provider, route.model, dict(route.endpoint)
    address = str(endpoint.pop("base_url", None) or endpoint.pop("api_base", None) or "")
    owner = next((name for host, name in providers.HOSTS.items() if f"//{host}" in address), None)
    if provider == "auto":
        prefix, _, rest = model.partition("/")
        is_named = prefix == "openrouter" and "/" in rest
        provider, model = owner or ("custom" if address else "openrouter"), rest if is_named else model
        if not (address or is_named):
            new.to_fill.append(f"hermes_models: check the provider of {model}, which the config leaves open")
    definition = chain.named_endpoint(new.config, provider)
    if definition is None and (proper := NEW_RELEASE.aliases.get(provider.lower(), "custom")) != "custom":
        new.renamed.append(f"the provider {provider} to {proper}, which is Hermes' own name for it")
        provider = proper
    entry = {"provider": provider, "model": model}
    if provider in NEW_RELEASE.providers:
        built_in = providers.BUILT_IN[provider]
        if owner and not provider.startswith(owner):
            raise BadInput(f"{new.path}: {route} has the base_url of {owner}.\nRemove the one that is left over.")
        if built_in.keys:
            name = next(filter(new.old.variables.get, built_in.keys), built_in.keys[0])
            new.secrets.keep(name, endpoint.pop("api_key")) if "api_key" in endpoint else new.secrets.need(name)
        if address and not owner:
            entry |= {"base_url": address}
    elif definition is not None:
        if address and address.rstrip("/") != str(definition.get("base_url", address)).rstrip("/"):
            raise BadInput(
                f"{new.path}: {route} has another base_url than the definition of {provider}.\nMake them agree."
            )
        endpoint = {key: value for key, value in endpoint.items() if definition.get(key) != value}
    else:
        entry |= {"base_url": address} if address else {}
        entry |= {"api_mode": endpoint.pop("api_mode")} if "api_mode" in endpoint else {}
        if "api_key" in endpoint:
            entry["key_env"] = new.secrets.keep(f"{provider}_api_key", str(endpoint.pop("api_key")))
        elif name := endpoint.pop("key_env", None) or endpoint.pop("api_key_env", None):
            entry["key_env"] = name
    new.dropped += [f"{key} of {route}: a declared route does not take it" for key in endpoint]
    return dict(new.secrets.replaced(entry, (provider,)))
