"""Which of two copies of a login goes on. A refresh token works once, so the newer copy is the only one that works."""

import base64
import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from hermesctl.base import tree
from hermesctl.base.files import Data

_SINGLE, _POOL = "providers", "credential_pool"


def merged(restored: Data, live: Data) -> tuple[Data, list[str]]:
    """Return the merged auth.json, and notes. A plain API key does not come back, as nobody declared it."""
    result: Data = restored | live | {_SINGLE: {}, _POOL: {}}
    notes = []
    sections = (store.get(name) for store in (restored, live) for name in (_SINGLE, _POOL))
    for provider in dict.fromkeys(name for section in sections if isinstance(section, dict) for name in section):
        theirs, ours = _login(restored, provider), _login(live, provider)
        is_taken = _has_a_token(theirs) and (not _has_a_token(ours) or _is_newer(theirs, ours))
        single, pool = theirs if is_taken else ours
        if single is not None:
            result[_SINGLE][provider] = single
        if pool := [*pool, *_keys(live, provider)]:
            result[_POOL][provider] = pool
        if is_taken:
            notes.append(
                f"The login to {provider} is back. If it was used after this copy was made, it no longer works: "
                f"`switch-model probe` shows that, and `hermes-host login HOST {provider}` mends it."
            )
        elif _has_a_token(theirs) and theirs != ours:
            notes.append(f"The login to {provider} on this host is the newer one, and stays.")
        held = [each.get("access_token") for each in _keys(live, provider)]
        if any(
            each.get("source") == "manual" and each.get("access_token") not in held
            for each in _keys(restored, provider)
        ):
            notes.append(f"Left out: a key for {provider} in auth.json.\nPut it into hermes_secrets.")
    return result, notes


def _entries(store: Data, provider: str) -> list[Data]:
    pool = tree.get(store, (_POOL, provider), None)
    return [each for each in pool if isinstance(each, dict)] if isinstance(pool, list) else []


def _keys(store: Data, provider: str) -> list[Data]:
    return [each for each in _entries(store, provider) if each.get("auth_type") == "api_key"]


def _login(store: Data, provider: str) -> tuple[Any, list[Data]]:
    pool = [each for each in _entries(store, provider) if each.get("auth_type") != "api_key"]
    return tree.get(store, (_SINGLE, provider), None), pool


def _has_a_token(login: tuple[Any, list[Data]]) -> bool:
    return any(name in ("access_token", "refresh_token") and value for name, value in _fields(login))


def _is_newer(one: object, other: object) -> bool:
    """Return whether the first login is known to be the newer one."""
    for names in (("last_refresh", "obtained_at", "iat"), ("expires_at", "expires_at_ms", "exp")):
        first, second = (_latest(each, names) for each in (one, other))
        if first and second and first != second:
            return first > second
    return False


def _latest(login: object, names: tuple[str, ...]) -> float:
    times = [0.0]
    for value in (value for name, value in _fields(login) if name in names):
        with suppress(ValueError, TypeError):
            seconds = datetime.fromisoformat(value).timestamp() if isinstance(value, str) else float(value)
            times.append(seconds / 1000 if seconds > 1e11 else seconds)
    return max(times)


def _fields(data: Any) -> Iterator[tuple[str, Any]]:
    """Yield the fields at any depth, with the claims of an access token that is a JWT."""
    if isinstance(data, list | tuple):
        for item in data:
            yield from _fields(item)
    for name, value in data.items() if isinstance(data, dict) else ():
        yield name, value
        if name == "access_token":
            with suppress(ValueError, IndexError):
                value = json.loads(base64.urlsafe_b64decode(str(value).split(".")[1] + "=="))
        yield from _fields(value)
