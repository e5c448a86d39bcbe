"""The platforms that start, and the settings that each ends up with. The gate has built them on this home."""

import inspect
import os
from contextlib import suppress
from typing import Any

from hermesctl.base import references
from hermesctl.base.files import Data
from hermesctl.bridge import api
from hermesctl.bridge.rehearsal import gate
from hermesctl.contract import access_variables
from hermesctl.contract.platform_settings import UNFILLED, comparable, concealed


def answer(request: Data) -> Data:
    """Return the items `PLATFORM.SETTING`. The request has, by platform, whether each written setting is hidden."""
    runner, found = gate.runner(), {}
    for platform in gate.starting(runner):
        name, settings = platform.value, runner.config.platforms[platform]
        found[f"{name}.enabled"] = comparable(settings.enabled)
        found[f"{name}.home_channel"] = comparable(settings.home_channel and settings.home_channel.chat_id)
        for key, is_hidden in request.get(name, {}).items():
            if (value := _in_effect(runner.adapters[platform], name, settings, key)) is None:
                continue
            if references.filled(str(value), os.environ) != str(value):
                found[f"{name}.{key}"] = UNFILLED
            else:
                found.setdefault(f"{name}.{key}", concealed(value) if is_hidden else comparable(value))
    return found


def _in_effect(adapter: Any, name: str, settings: Any, key: str) -> Any:
    """Return the value that the adapter goes by, or None if nothing shows it."""
    if key in vars(settings):  # Hermes has put the variables into these fields
        return vars(settings)[key]
    variable = access_variables.variable(name, key)
    stored, of_the_variable = settings.extra.get(key), os.environ.get(variable, "").strip() or None
    if stored is not None and (of_the_variable is None or comparable(stored) == comparable(of_the_variable)):
        return stored
    for member in (f"_{name}_{key}", f"_get_{key}", f"_{key}"):
        with suppress(TypeError):  # a method that needs arguments
            value = getattr(adapter, member, None)
            if isinstance(value := value() if callable(value) else value, str | int | set | frozenset):
                return value
    if of_the_variable is None or stored is None:
        return of_the_variable
    # The adapter reads it only as a message arrives. From 0.21.5 it then asks one function, which prefers the variable.
    is_read = api.extra_or_secret and variable in inspect.getsource(inspect.getmodule(adapter) or type(adapter))
    return api.extra_or_secret(settings.extra, key, variable) if is_read else stored
