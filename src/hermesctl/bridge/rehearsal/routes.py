"""Every route to a model, by the resolver that Hermes uses for it: the chain, side tasks, delegation and cron."""

import os
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.bridge import api, credentials, models
from hermesctl.bridge.rehearsal import sandbox
from hermesctl.bridge.serve import describe
from hermesctl.contract import chain

Route = tuple[str, Data, Callable[[], object]]  # its use, its entry, and what is true if it resolves


def answer(request: Data) -> Data:
    credentials.leave_alone()
    config = api.load_config()
    routes = [*_chain(config), *_side_tasks(config), *_jobs(config, request["jobs"])]
    return {"routes": [_resolved(config, *route) for route in routes], "last_resort": _last_resort(config)}


def _resolved(config: Data, use: str, entry: Data, resolve: Callable[[], object]) -> Data:
    provider = str(entry.get("provider") or ("custom" if entry.get("base_url") else "auto"))
    own = chain.named_endpoint(config, provider)
    variable, calls_before = entry.get("key_env") or (own or {}).get("key_env"), len(sandbox.callers)
    try:
        problem = None if resolve() else "Hermes finds no key or login for it"
    except credentials.RefreshDue:
        problem = None
    except api.Missing:
        raise
    except Exception as error:
        # A credential that has to be exchanged first is there, and only a probe can say more.
        has_called_out = threading.current_thread() in sandbox.callers[calls_before:]
        problem = None if has_called_out else describe(error).partition(". ")[0].removesuffix(".")
    is_own = own is not None or provider in ("auto", "main") or provider.startswith("custom")
    return {
        "use": use,
        "provider": provider,
        "model": str(entry.get("model") or ""),
        "proper": provider if is_own else models.proper_name(provider),
        "is_own": is_own,
        "unset": variable if variable and not os.environ.get(variable) else None,
        "problem": problem,
    }


def _runtime(**wanted: Any) -> bool:
    runtime = api.resolve_runtime_provider(**wanted)
    return bool(runtime.get("api_key") or runtime.get("command"))


def _as_fallback(entry: Data) -> object:
    return api.resolve_provider_client(
        entry["provider"].lower(),
        model=entry["model"],
        raw_codex=True,
        explicit_base_url=entry.get("base_url") or None,
        explicit_api_key=api.resolve_entry_api_key(entry),
    )[0]


def _chain(config: Data) -> Iterator[Route]:
    yield "primary", models.primary(config), _runtime
    for entry in api.get_fallback_chain(config):
        yield "fallback", entry, partial(_as_fallback, entry)


def _side_tasks(config: Data) -> Iterator[Route]:
    """Yield the routes of the side tasks that do not simply follow the chain."""

    def client(task: str) -> object:
        return api.get_text_auxiliary_client(task)[0]

    for key, entry in chain.auxiliary_routes(config).items():
        if key == ("delegation",):
            yield "delegation", entry, partial(api._resolve_delegation_credentials, entry, None)
        elif key[0] == "auxiliary":
            yield tree.dotted(key), entry, partial(client, key[1])


def _jobs(config: Data, jobs: list[Data]) -> Iterator[Route]:
    entries = [("cron", models.cron_rules(config)["for_all_jobs"])]
    entries += [(f"the cron job {job.get('name')}", job) for job in jobs if not job.get("no_agent")]
    for use, entry in entries:
        if entry.get("provider") or entry.get("base_url") or entry.get("model"):
            where = {"requested": entry.get("provider"), "explicit_base_url": entry.get("base_url")}
            yield use, entry, partial(_runtime, target_model=entry.get("model"), **where)


def _last_resort(config: Data) -> Data | None:
    """Return what Hermes picks for a side task when the primary fails. It builds a client, and calls nothing."""
    try:
        primary = str(tree.get(config, ("model", "provider"), None) or "auto")
        client, model, provider = api._try_payment_fallback(primary, "title_generation")
    except credentials.RefreshDue:
        return None
    return {"provider": provider, "model": model} if client and provider != "local/custom" else None
