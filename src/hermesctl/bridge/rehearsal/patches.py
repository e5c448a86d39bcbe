"""Whether this release has the functions that our code inside the gateway wraps."""

import inspect
from functools import reduce
from importlib import import_module

from hermesctl.base.files import Data
from hermesctl.bridge.resident import GATEWAY_PATCHES, chat_files, declared_models, turns


def answer(request: Data) -> Data:
    missing = [seam for seam, wrapper in GATEWAY_PATCHES.items() if not _fits(seam, wrapper)]
    unguarded = {
        name: [seam for seam, wrapper in seams.items() if not _fits(seam, wrapper)]
        for name, seams in (("models", declared_models.PATCHES), ("files", chat_files.PATCHES))
    }
    return {"missing": missing, "holds_the_cap": not set(missing) & turns.OF_THE_CAP.keys(), "unguarded": unguarded}


def _fits(seam: str, wrapper: object) -> bool:
    module, _, path = seam.partition(":")
    try:
        found = reduce(getattr, path.split("."), import_module(module))
    except ModuleNotFoundError as error:
        return seam == turns.CACHE_WARMER and error.name == module.rpartition(".")[0]  # a release that warms no cache
    except (ImportError, AttributeError):
        return False
    return inspect.iscoroutinefunction(found) == inspect.iscoroutinefunction(wrapper)
