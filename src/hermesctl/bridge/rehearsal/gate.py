"""Who gets in: Hermes' own gate, on each platform that its gateway would start."""

import os
import re
import threading
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.bridge import api
from hermesctl.bridge.rehearsal import intake
from hermesctl.contract import access_variables

_STRANGER, _GROUP = "900000000000000009", "-900000000000000008"
_PORT = re.compile(r"_?((webhook|sidecar|bridge)_)?port")
_runners: list[Any] = []
reloaded: dict[str, tuple[str, str]] = {}  # the variables that a turn changes: at the start, and from then on


def answer(request: Data) -> Data:
    found = platforms(request["people"], Path(os.environ["HERMES_HOME"]))
    return {
        "platforms": found,
        "openers": [name for name, value in os.environ.items() if access_variables.opens(name, value)],
        "profiles": _other_profiles(),
    }


def _other_profiles() -> list[str]:
    """Return the profiles that the gateway would serve too. From 0.21.5 it does so whatever its setting says."""
    if not (api.resolve_multiplex_mode or api.load_gateway_config().multiplex_profiles):
        return []
    home = Path(os.environ["HERMES_HOME"]).resolve()
    served = api.profiles_to_serve(multiplex=True)
    return [name for name, folder in served if folder.parent.resolve() == (home / "profiles").resolve()]


def runner() -> Any:
    """Return the gateway that was last built, with its config and its adapters."""
    return _runners[-1] if _runners else _build()


def starting(runner: Any) -> list[Any]:
    """Return the platforms that are on, and have their packages and keys."""
    connected, settings = runner.config.get_connected_platforms(), runner.config.platforms
    ready = (each for each in runner.adapters if each in connected)
    return [each for each in ready if each.value != "api_server" or settings[each].extra.get("key")]


def _build() -> Any:
    _runners.clear()
    runner = object.__new__(api.GatewayRunner)  # its __init__ opens every store
    runner.config, runner.adapters = api.load_gateway_config(), {}
    on = {platform: settings for platform, settings in runner.config.platforms.items() if settings.enabled}
    runner.adapters = {platform: made for platform in on if (made := runner._create_adapter(platform, on[platform]))}
    for adapter in runner.adapters.values():  # an adapter finds the gate through its handler
        adapter.set_message_handler(runner._handle_message)
    _runners.append(runner)
    return runner


def platforms(people: list[str], home: Path | None) -> Data:
    """Return who gets in on each platform that is on. Without a home, nobody is paired."""
    runner = _build()
    on = {platform: settings for platform, settings in runner.config.platforms.items() if settings.enabled}
    starts = starting(runner)
    stores = [_store(home / folder) for folder in access_variables.PAIRING_FOLDERS] if home else []
    runner.pairing_store = SimpleNamespace(is_approved=lambda *who: any(each.is_approved(*who) for each in stores))
    paired = {
        platform: {str(user) for each in stores for user in each._load_json(each._approved_path(platform.value))}
        for platform in on
    }

    def ask() -> dict[Any, Data]:
        return {each: _admitted(runner, each, {*people, *paired[each], *_ids_named(on[each])}) for each in on}

    at_the_start = ask()
    if home:  # each turn loads the variables again, over those that the config has set
        before = dict(os.environ)
        api._reload_runtime_env_preserving_config_authority()
        reloaded.update({name: (old, new) for name, old in before.items() if (new := os.environ.get(name, old)) != old})
    later = ask()
    return {
        platform.value: {
            **{kind: sorted({*ids, *later[platform][kind]}) for kind, ids in at_the_start[platform].items()},
            "paired": sorted(paired[platform]),
            "starts": platform in starts,
            "ports": _ports(platform.value, runner.adapters.get(platform)),
            "admins": _admins(settings),
        }
        for platform, settings in on.items()
    }


def _store(folder: Path) -> Any:
    """Return the pairings of one folder. Hermes would merge the folders, which is a write."""
    store = object.__new__(api.PairingStore)
    store._dir, store._lock, store._profile, store._approved_cache = folder, threading.RLock(), None, {}
    return store


def _ids_named(settings: Any) -> Iterator[str]:
    """Yield whoever some list names, wherever it stands. The gate knows which lists count."""
    lists = [value for name, value in os.environ.items() if "ALLOW" in name]
    lists += [f"{path[-1]} {value}" for path, value in tree.leaves(settings.extra or {}) if "allow" in str(path)]
    lists += [str(group) for group in (settings.extra or {}).get("groups") or ()]
    return (word for text in lists for word in re.findall(r"""[^\s,'"\[\]*]+""", text) if "=" not in word)


def _admitted(runner: Any, platform: Any, ids: set[str]) -> Data:
    def gets_in(user: str, chat: str | None = None, **marks: bool) -> bool:
        source = api.SessionSource(
            platform=platform, user_id=user, chat_id=chat or user, chat_type="group" if chat else "dm", **marks
        )
        return bool(runner._is_user_authorized(source))

    adapter = runner.adapters.get(platform)
    nobody: Data = {"users": [], "chats": [], "heard": [], "in_groups": []}
    if platform.value in access_variables.BY_KEY:
        settings = [runner.config.platforms[platform].extra]
        if adapter and platform.value == "webhook":
            adapter._reload_dynamic_routes()  # those that the agent has subscribed to
            settings.append(adapter._routes)
        texts = [text for _, text in tree.strings(settings)]
        return {"strangers": ["everyone"] if access_variables.NO_KEY in texts else [], **nobody}
    if gets_in(_STRANGER) or gets_in(_STRANGER, _GROUP):
        return {"strangers": ["everyone"], **nobody}
    # Only a connected adapter can look up a role. It then tells the gate so.
    has_roles = bool(os.environ.get(f"{platform.value}_ALLOWED_ROLES".upper(), "").strip())
    kinds = {
        "any bot": gets_in(_STRANGER, _GROUP, is_bot=True),
        "anyone with a role": has_roles and gets_in(_STRANGER, _GROUP, role_authorized=True),
    }
    users = [each for each in ids if gets_in(each) or gets_in(each, _GROUP)]
    chats = [each for each in ids if gets_in(_STRANGER, each)]
    # Those two are the gate's own word, by which strangers are judged. These also pass the adapter's filter.
    heard = [each for each in users if intake.passes(adapter, each)]
    open_chats = [each for each in chats if intake.passes(adapter, _STRANGER, each)]
    in_groups = [
        user
        for user in ids - {*heard, *chats}
        for chat in ({_GROUP, *ids} if user in users else set(chats)) - set(open_chats)
        if intake.passes(adapter, user, chat) and gets_in(user, chat)
    ]
    return {
        "strangers": [kind for kind, is_in in kinds.items() if is_in],
        "users": users,
        "chats": chats,
        "heard": heard,
        "in_groups": [*(f"{user} in groups" for user in in_groups), *(f"everyone in {chat}" for chat in open_chats)],
    }


def _ports(name: str, adapter: Any) -> list[int]:
    ports = [value for key, value in getattr(adapter, "__dict__", {}).items() if _PORT.fullmatch(key)]
    if name == "telegram" and os.environ.get("TELEGRAM_WEBHOOK_URL"):  # it reads this only when it connects
        ports.append(os.environ.get("TELEGRAM_WEBHOOK_PORT") or 8443)
    return [int(port) for port in ports if str(port).isdigit()]


def _admins(settings: Any) -> Data:
    """Return a platform's admins, and the commands that others have, in direct chats and in groups."""
    policies = {scope: api.policy_from_extra(settings.extra or {}, scope) for scope in ("dm", "group")}
    return {
        scope: {"admins": sorted(each.admin_user_ids), "commands": sorted(each.user_allowed_commands)}
        for scope, each in policies.items()
    }
