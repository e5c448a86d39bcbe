"""Borrow Hermes' credentials without changing them.

A refresh token works once. Were we to spend it, a gateway that still holds it would write it back over the new one.
"""

import os
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn


class RefreshDue(BaseException):
    """Not an Exception, which Hermes would catch."""


def _give_up() -> NoReturn:
    raise RefreshDue


def leave_alone(instead_of_refresh: Callable[[], NoReturn] = _give_up) -> None:
    """Guard the exits and not Hermes' functions, which differ by provider and by release."""
    replace, client = os.replace, import_module("httpx").Client
    send = client.send

    def replace_all_but_the_store(source: Any, target: Any, **options: Any) -> None:
        if Path(target).name == "auth.json":
            Path(source).unlink()
        else:
            replace(source, target, **options)

    def send_all_but_a_refresh(self: Any, request: Any, **options: Any) -> Any:
        if _is_refresh(request.read(), request.headers):
            instead_of_refresh()
        return send(self, request, **options)

    def watch_urllib(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "urllib.Request" and _is_refresh(arguments[1], arguments[2]):
            instead_of_refresh()

    os.replace = replace_all_but_the_store  # type: ignore[assignment]
    client.send = send_all_but_a_refresh
    sys.addaudithook(watch_urllib)


def _is_refresh(body: object, headers: Any) -> bool:
    return "refresh_token" in str(body) or any("refresh-token" in name.lower() for name in headers)
