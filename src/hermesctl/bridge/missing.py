"""The names of `api.TABLE` that this release of Hermes lacks."""

from inspect import iscoroutinefunction

from hermesctl.base.files import Data
from hermesctl.bridge import api, resident
from hermesctl.bridge.rehearsal import sandbox

_FOR_ONE_CALLER = ("call_llm",)  # patched where it is imported


def before_hermes(_: Data) -> None:
    """Keep a new release from changing the home, or calling out, while the old one runs."""
    sandbox.set_up()
    sandbox.go_offline()


def answer(request: Data) -> Data:
    try:
        return of_parts(request)
    finally:
        sandbox.tear_down()


def of_parts(request: Data) -> Data:
    """Return the missing names by part, for those of the `parts` that lack any."""
    missing: dict[str, list[str]] = {}
    for use in api.USES:
        if use.part in request["parts"] and use.is_needed() and not _fits(use):
            missing.setdefault(use.part, []).append(str(use))
    return {"missing": missing}


def _fits(use: api.Use) -> bool:
    found, wrapper = use.find(), resident.PATCHES.get(use.name)
    if found is None or not wrapper:
        return found is not None
    # The callers in a function's new module pass by a patch of the name that its old module imports.
    is_in_place = "." in use.name or use.name in _FOR_ONE_CALLER or found.__module__ in use.modules
    return is_in_place and iscoroutinefunction(found) == iscoroutinefunction(wrapper)
