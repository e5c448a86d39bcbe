"""Wrapping functions of Hermes. Its hooks cannot refuse a call, and do not fire for a turn that ends in an error.

A seam is named "module:function" or "module:Class.method". Its wrapper gets the original, and then the arguments.
"""

import functools
import inspect
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from hermesctl.hermes import traffic

Wrapper = Callable[..., Any]

_waiting: dict[str, Wrapper] = {}


def wrap(seams: dict[str, Wrapper]) -> None:
    """Each one when Hermes imports its module, as an import of ours would slow the start and change their order."""
    _waiting.update(seams)
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    catch_up()


def catch_up(**_: Any) -> None:
    for seam, wrapper in list(_waiting.items()):
        module, _colon, path = seam.partition(":")
        owner, _dot, name = path.rpartition(".")
        found = getattr(sys.modules.get(module), owner, None) if owner else sys.modules.get(module)
        if found is not None and hasattr(found, name):
            around(found, name, wrapper)
            _waiting.pop(seam, None)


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
    """Whatever goes wrong with a note, a full disk included, the agent goes on."""
    with suppress(Exception), ExitStack() as stack:
        record = kind()
        with suppress(Exception):
            record = stack.enter_context(traffic.editing(kind, Path(os.environ["HERMES_HOME"])))
        yield record


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Any, target: ModuleType | None = None) -> ModuleSpec | None:
        if not any(seam.startswith(f"{name}:") for seam in list(_waiting)):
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
