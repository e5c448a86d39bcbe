"""Hermes on models: the chain that it reads, a provider's name and list, and the models of chats and jobs."""

from contextlib import suppress

from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.bridge import api, credentials


def answer(request: Data) -> Data:
    if "name_of" in request:
        return {"name": proper_name(request["name_of"])}
    if "variables_of" in request:
        return {"variables": {name: _variables_of(name) for name in request["variables_of"]}}
    if "list" in request:
        return {"models": _models(request["list"])}
    if "unpin" in request:
        _unpin(request["unpin"])
        return {}
    if "jobs" in request:
        with api._jobs_lock():
            api.save_jobs([job | request["jobs"].get(str(job.get("id")), {}) for job in api.load_jobs()])
        return {}
    config = api.load_config()
    first, fallbacks = primary(config), api.get_fallback_chain(config)
    routes = [[first.get("provider") or "auto", first["model"]]]
    routes += [[each["provider"], each["model"]] for each in fallbacks]
    return {"chain": routes, "cron": cron_rules(config)}


def primary(config: Data) -> Data:
    model = config["model"] if isinstance(config.get("model"), dict) else {"default": config.get("model")}
    return dict(model, model=model.get("default") or model.get("model"))


def route_of(runtime: Data) -> Data:
    """Return the arguments that put an agent on a resolved provider."""
    return {name: runtime.get(name) for name in ("api_key", "base_url", "provider", "api_mode", "command", "args")}


def cron_rules(config: Data) -> Data:
    """Return how this release chooses the model of a job that names none."""
    settings = {"model": "model", "provider": "model_provider"}
    is_read = "model" in api.DEFAULT_CONFIG["cron"]
    return {
        "for_all_jobs": {key: tree.get(config, ("cron", name), None) for key, name in settings.items() if is_read},
        "reads_snapshots": bool(api._compute_provider_model_snapshots),
    }


def proper_name(provider: str) -> str | None:
    with suppress(api.AuthError):  # the name is unknown
        return str(api.resolve_provider(provider))
    return None


def _unpin(chats: list[str]) -> None:
    """Drop these chats' pins, unless a gateway runs, which would write them back."""
    if api.is_gateway_runtime_lock_active():
        return
    config = api.load_gateway_config()
    store = api.SessionStore(config.sessions_dir, config)
    for chat in chats:
        store.set_model_override(chat, None)


def _variables_of(provider: str) -> list[str]:
    known = api.PROVIDER_REGISTRY.get(provider)
    return [*known.api_key_env_vars, known.base_url_env_var] if known else []


def _models(entry: Data) -> list[str]:
    credentials.leave_alone()
    try:
        if listed := not entry.get("base_url") and api.provider_model_ids(entry["provider"]):
            return list(listed)
        runtime = api.resolve_runtime_provider(requested=entry["provider"], explicit_base_url=entry.get("base_url"))
        return list(api.fetch_api_models(runtime["api_key"], runtime["base_url"]) or ())
    except credentials.RefreshDue:
        raise LookupError("its login is due for a refresh, which is left to the gateway") from None
