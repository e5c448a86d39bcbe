"""The plugins that Hermes loads, and those that it takes for its memory, its context engine and its scheduler."""

import copy
import logging
import os
from collections.abc import Callable
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

from hermesctl.base import tree
from hermesctl.base.files import Data
from hermesctl.bridge import api
from hermesctl.bridge.rehearsal import sandbox


def answer(request: Data) -> Data:
    """Return the state of each of the `named`, and of any other plugin that has been added to Hermes and runs."""
    if "named" not in request:  # the baseline's home has no plugins, so the declaration's names stand for it
        return {}
    api.discover_plugins()
    plugins = api.get_plugin_manager()._plugins
    added = [key for key, each in plugins.items() if each.manifest.source != "bundled" and each.enabled and each.module]
    named = dict.fromkeys([*(("plugins.enabled", key) for key in added), *map(tuple, request["named"])])
    found = {f"{setting} {name}": _ASK[setting](name) for setting, name in named}
    for key, each in plugins.items():
        if each.manifest.source == "user" and "not enabled in config" in (each.error or ""):
            found.setdefault(f"plugins.enabled {key}", {"state": "unlisted", "path": str(each.manifest.path)})
    return found


def _state(state: str, reason: str = "") -> Data:
    # One that writes or calls out as it loads may well load in the gateway.
    return {"state": "active"} if state == "active" or sandbox.REFUSAL in reason else {"state": state, "reason": reason}


def _plugin(name: str) -> Data:
    fitting = [each for key, each in api.get_plugin_manager()._plugins.items() if name in (key, each.manifest.name)]
    if not (found := max(fitting, key=lambda each: each.enabled, default=None)):
        return _state("absent")
    manifest = found.manifest
    if manifest.kind == "exclusive" and name == tree.get(api.load_config(), ("memory", "provider")):
        return _state("active")  # the setting that chooses it has a state of its own
    if found.error or not found.enabled:
        return _state("unloaded", found.error or "")
    needed = [each.get("name") if isinstance(each, dict) else each for each in manifest.requires_env or ()]
    if manifest.kind == "standalone" and (unset := [str(each) for each in needed if not os.environ.get(str(each))]):
        return _state("keyless", ", ".join(unset))
    return _unless_shadowed(name, manifest.path)


def _unless_shadowed(name: str, loaded_from: Path | str | None) -> Data:
    own = Path(os.environ["HERMES_HOME"], "plugins", name)
    is_another = loaded_from and (own / "__init__.py").exists() and Path(loaded_from).resolve() != own.resolve()
    return _state("shadowed", str(loaded_from)) if is_another else _state("active")


def _chosen(load: Callable[[], Any], *, is_there: bool = False) -> Data:
    """Return the state of a provider. Hermes only logs why it has none, and goes on with its built-in one."""
    logger, log, quiet = logging.getLogger("plugins"), BufferingHandler(1000), logging.root.manager.disable
    level, calls = logger.level, len(sandbox.callers)
    logger.addHandler(log)
    logger.setLevel(logging.DEBUG)
    logging.disable(logging.NOTSET)
    try:
        if (provider := load()) is None:
            said = [each.getMessage() for each in log.buffer if is_there or each.levelno >= logging.WARNING]
            return _state("unloaded", "; ".join(said)) if said else _state("absent")
        if getattr(provider, "is_available", lambda: True)() or sandbox.callers[calls:]:
            return _state("active")
        return _state("unavailable", getattr(provider, "unavailable_reason", str)() or "")
    except Exception as error:  # as Hermes does
        return _state("unloaded", repr(error))
    finally:
        logging.disable(quiet)
        logger.setLevel(level)
        logger.removeHandler(log)


def _memory_provider(name: str) -> Data:
    folder = api.find_provider_dir(name)
    found = _chosen(lambda: api.load_memory_provider(name), is_there=bool(folder))
    return _unless_shadowed(name, folder) if found["state"] == "active" else found


def _context_engine(name: str) -> Data:
    def load() -> Any:
        if api._select_context_engine:
            return api._select_context_engine({"context": {"engine": name}})
        of_a_plugin = api.get_plugin_context_engine()
        fits = getattr(of_a_plugin, "name", None) == name
        return api.load_context_engine(name) or (copy.deepcopy(of_a_plugin) if fits else None)

    return _chosen(load)


_ASK: dict[str, Callable[[str], Data]] = {
    "plugins.enabled": _plugin,
    "memory.provider": _memory_provider,
    "context.engine": _context_engine,
    "cron.provider": lambda name: _chosen(lambda: api.load_cron_scheduler(name)),
}
