"""Every route to a model, by the resolver that Hermes uses for it: the chain, side tasks, delegation and cron."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from hermesctl.base import fingerprints, tree
from hermesctl.base.files import Data
from hermesctl.bridge import api, credentials, models
from hermesctl.bridge.rehearsal import sandbox
from hermesctl.bridge.serve import describe
from hermesctl.contract import chain

Route = tuple[str, Data, Callable[[], object]]  # its use, its entry, and what gives a client or a runtime

_UNUSABLE = ("exhausted", "dead")

calls: Data = {}  # by use, the keys and the address of each route that resolves
_jobs_asked: list[Data] = []
_pools: list[Any] = []  # those from which Hermes has selected a credential for the route at hand
_exhausted: list[str] = []  # the names of those that had credentials, and gave none


def answer(request: Data) -> Data:
    credentials.leave_alone()
    _watch_the_pools()
    _jobs_asked[:] = request["jobs"]
    return {"routes": resolve_all(), "exhausted": list(_exhausted), "last_resort": _last_resort(api.load_config())}


def resolve_all() -> list[Data]:
    calls.clear()
    config = api.load_config()
    return [_resolved(config, *route) for route in (*_chain(config), *_side_tasks(config), *_jobs(config, _jobs_asked))]


def _watch_the_pools() -> None:
    """Have Hermes use its pools as in the gateway. It passes over one that it cannot lock and write."""
    api.replace(_file_lock=lambda *_, **__: nullcontext(), _save_auth_store=lambda *_, **__: None)
    select = api.CredentialPool.select

    def select_and_note(pool: Any, **options: Any) -> Any:
        _pools.append(pool)
        entry = select(pool, **options)
        if entry is None and any(each.last_status in _UNUSABLE for each in pool.entries()):
            _exhausted.append(pool.provider)
        return entry

    api.CredentialPool.select = select_and_note


def _call_of(resolved: Any) -> Data:
    """Return the keys that a client or a runtime sends while none of them fails, and its address."""
    names = ("api_key", "auth_token", "base_url")
    found = resolved if isinstance(resolved, dict) else {name: getattr(resolved, name, None) for name in names}
    sent = {key if isinstance(key := found.get("api_key") or found.get("auth_token"), str) else ""}
    for pool in _pools:
        in_the_pool = {entry.runtime_api_key for entry in pool.entries() if entry.last_status not in _UNUSABLE}
        if sent & in_the_pool and api.get_pool_strategy(pool.provider) != api.STRATEGY_FILL_FIRST:
            sent |= in_the_pool
    keys = sorted(map(fingerprints.of, sent - {"", "no-key-required"}))
    return {"keys": keys, "address": fingerprints.address(str(found.get("base_url") or ""))}


def _resolved(config: Data, use: str, entry: Data, resolve: Callable[[], object]) -> Data:
    provider = str(entry.get("provider") or ("custom" if entry.get("base_url") else "auto"))
    own = chain.named_endpoint(config, provider)
    variable, calls_before = entry.get("key_env") or (own or {}).get("key_env"), len(sandbox.callers)
    model, resolved = str(entry.get("model") or ""), None
    _pools.clear()
    try:
        problem = None if (resolved := resolve()) else "Hermes finds no key or login for it"
    except credentials.RefreshDue:
        problem = None
    except api.Missing:
        raise
    except Exception as error:
        # A credential that has to be exchanged first is there, and only a probe can say more.
        has_called_out = threading.current_thread() in sandbox.callers[calls_before:]
        problem = None if has_called_out else describe(error).partition(". ")[0].removesuffix(".")
    is_own = own is not None or provider in ("auto", "main") or provider.startswith("custom")
    # A subagent without an address of its own gets its parent's client.
    if resolved and (call := _call_of(resolved))["address"]:
        calls[use] = {"provider": provider, "model": model, **call}
    return {
        "use": "fallback" if use.startswith("fallback ") else use,
        "provider": provider,
        "model": model,
        "proper": provider if is_own else models.proper_name(provider),
        "is_own": is_own,
        "unset": variable if variable and not os.environ.get(variable) else None,
        "problem": problem,
    }


def _runtime(*, is_for_a_job: bool = False, **wanted: Any) -> object:
    runtime = api.resolve_runtime_provider(**wanted)
    if not (runtime.get("api_key") or runtime.get("command")):
        return None
    return runtime | _adopted(runtime, is_for_a_job=is_for_a_job)


def _adopted(runtime: Data, *, is_for_a_job: bool) -> Data:
    """Return what later releases take from the home's .env as a turn begins, unless the agent has a pool."""
    if not api.BY_NAME["ClientLifecycleMixin._resolve_env_credentials"].find():
        return {}
    pool = api._load_credential_pool(runtime, "") if is_for_a_job else runtime.get("credential_pool")
    known = {name: runtime.get(name) for name in ("provider", "requested_provider", "base_url")}
    agent = SimpleNamespace(**known, api_key=None, _credential_pool=pool, _credential_pool_entry_id=bool(pool))
    found = runtime.get("api_mode") == "chat_completions" and api.ClientLifecycleMixin._resolve_env_credentials(agent)
    if not (found and api.ClientLifecycleMixin._should_adopt_env_credentials(agent, *found)):
        return {}
    _pools.clear()
    return {"api_key": found[0], "base_url": found[1]}


def _for_a_job(**wanted: Any) -> object:
    """Resolve among a job's secrets. Before 0.22, the home's .env outranks the managed one there."""
    scope = api.set_secret_scope(api.build_profile_secret_scope(Path(os.environ["HERMES_HOME"])))
    try:
        return _runtime(is_for_a_job=True, **wanted)
    finally:
        api.reset_secret_scope(scope)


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
    for index, entry in enumerate(api.get_fallback_chain(config), 1):
        yield f"fallback {index}", entry, partial(_as_fallback, entry)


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
            yield use, entry, partial(_for_a_job, target_model=entry.get("model"), **where)


def _last_resort(config: Data) -> Data | None:
    """Return what Hermes picks for a side task when the primary fails. It builds a client, and calls nothing."""
    try:
        primary = str(tree.get(config, ("model", "provider"), None) or "auto")
        client, model, provider = api._try_payment_fallback(primary, "title_generation")
    except credentials.RefreshDue:
        return None
    return {"provider": provider, "model": model} if client and provider != "local/custom" else None
