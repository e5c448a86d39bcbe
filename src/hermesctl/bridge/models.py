"""What Hermes says about models: the chain that it reads, a provider's proper name, and a provider's list."""

from contextlib import suppress
from typing import NoReturn

from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.bridge import credentials
from hermesctl.bridge.serve import if_present, internal


class _RefreshDue(BaseException):
    """Not an Exception, which Hermes would catch."""


def answer(request: Data) -> Data:
    if "name_of" in request:
        return {"name": proper_name(request["name_of"])}
    if "variables_of" in request:
        return {"variables": {name: _variables_of(name) for name in request["variables_of"]}}
    if "list" in request:
        return {"models": _models(request["list"])}
    config = internal("load_config", "hermes_cli.config")()
    model = config.get("model")
    section = model if isinstance(model, dict) else {"default": model}
    fallbacks = internal("get_fallback_chain", "hermes_cli.fallback_config")(config)
    primary = [section.get("provider") or "auto", section.get("default") or section.get("model")]
    routes = [primary, *([entry["provider"], entry["model"]] for entry in fallbacks)]
    return {"chain": routes, "cron": cron_rules(config)}


def cron_rules(config: Data) -> Data:
    """How this release chooses the model of a job that names none."""
    settings = {"model": "model", "provider": "model_provider"}
    is_read = "model" in internal("DEFAULT_CONFIG", "hermes_cli.config")["cron"]
    return {
        "for_all_jobs": {key: tree.get(config, ("cron", name), None) for key, name in settings.items() if is_read},
        "reads_snapshots": bool(if_present("_compute_provider_model_snapshots", "cron.jobs")),
    }


def proper_name(provider: str) -> str | None:
    resolve = internal("resolve_provider", "hermes_cli.auth")
    with suppress(Exception):
        return str(resolve(provider))
    return None


def _variables_of(provider: str) -> list[str]:
    known = internal("PROVIDER_REGISTRY", "hermes_cli.auth").get(provider)
    return [*known.api_key_env_vars, known.base_url_env_var] if known else []


def _models(entry: Data) -> list[str]:
    def give_up() -> NoReturn:
        raise _RefreshDue

    credentials.leave_alone(give_up)
    try:
        if listed := not entry.get("base_url") and internal("provider_model_ids", "hermes_cli.models")(
            entry["provider"]
        ):
            return list(listed)
        resolve = internal("resolve_runtime_provider", "hermes_cli.runtime_provider")
        runtime = resolve(requested=entry["provider"], explicit_base_url=entry.get("base_url"))
        return list(internal("fetch_api_models", "hermes_cli.models")(runtime["api_key"], runtime["base_url"]) or ())
    except _RefreshDue:
        raise LookupError("its login is due for a refresh, which is left to the gateway") from None
