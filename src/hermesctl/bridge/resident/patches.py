"""Monkey patches of Hermes' functions. `api.TABLE` has each one's module, and says why no hook does its job.

A patch has the name of a function or of a `Class.method`. Its wrapper gets the original, and then the arguments.
"""

import functools
import inspect
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from hermesctl.base import log
from hermesctl.bridge import api
from hermesctl.hermes import traffic

Wrapper = Callable[..., Any]

_waiting: dict[str, Wrapper] = {}


def wrap(patches: dict[str, Wrapper]) -> None:
    """Apply each patch when Hermes imports its module. An import of ours would slow the start and change its order."""
    _waiting.update(patches)
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    catch_up()


def catch_up(**_: Any) -> None:
    for path, wrapper in list(_waiting.items()):
        owner, _dot, name = path.rpartition(".")
        for module in api.BY_NAME[path].modules:
            loaded = sys.modules.get(module)
            found = getattr(loaded, owner, None) if owner else loaded
            # A module's `__getattr__` serves names that have moved, and warns of each.
            if found is not None and (hasattr(found, name) if owner else name in vars(found)):
                around(found, name, wrapper)
                _waiting.pop(path, None)


def around(owner: Any, name: str, wrapper: Wrapper) -> None:
    original = getattr(owner, name, None)
    if original is None or getattr(original, "hermes_host", False):
        return

    def plain(*arguments: Any, **options: Any) -> Any:
        return wrapper(original, *arguments, **options)

    async def awaiting(*arguments: Any, **options: Any) -> Any:
        return await wrapper(original, *arguments, **options)

    if inspect.iscoroutinefunction(original) == inspect.iscoroutinefunction(wrapper):
        wrapped: Any = functools.wraps(original)(awaiting if inspect.iscoroutinefunction(original) else plain)
        wrapped.hermes_host = True
        setattr(owner, name, wrapped)


@contextmanager
def noting(kind: type[traffic.R]) -> Iterator[traffic.R]:
    """Edit a record of the traffic. Whatever goes wrong with it, a full disk included, the agent goes on."""
    with log.ignoring(Exception), ExitStack() as stack:
        record = kind()
        with log.ignoring(Exception):
            record = stack.enter_context(traffic.editing(kind, Path(os.environ["HERMES_HOME"])))
        yield record


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Any, target: ModuleType | None = None) -> ModuleSpec | None:
        if not any(name in api.BY_NAME[each].modules for each in list(_waiting)):
            return None
        others = (each.find_spec(name, path, target) for each in sys.meta_path if each is not _Finder)
        spec = next(filter(None, others), None)
        if spec and (loader := spec.loader):
            execute = loader.exec_module

            def execute_and_wrap(module: ModuleType) -> None:
                execute(module)
                catch_up()

            loader.exec_module = execute_and_wrap  # type: ignore[method-assign]
        return spec
