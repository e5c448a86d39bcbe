"""Putting a key in the place of its placeholder: only for its own host, and only in its own header or path."""

import base64
import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, urlsplit

from hermesctl.contract.broker import Binding

_OF_GIT = re.compile(r"/[\w.-]+/[\w.-]+/(info/refs|git-(upload|receive)-pack|info/lfs/[\w/-]+)")
_OF_THE_API = ("api", "login", "user")  # no repository's owner has one of these names
# With a character that a server may decode, or take for a separator, a path could lead out of its prefix.
_ODD_PATH = re.compile(r"(^|/)\.\.?(/|$)|[\\;%\x00-\x1f]")
_OVERRIDES = ("x-http-method-override", "x-http-method", "x-method-override", "x-original-url", "x-rewrite-url")


class Refused(Exception):
    """The request is not sent on. The text goes to the agent and into the action log, so it quotes no request."""

    def __init__(self, reason: str, status: int = 403) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True)
class Key:
    binding: Binding
    placeholder: str
    value: str = field(repr=False)


@dataclass
class Request:
    method: str
    target: str  # the path and the query
    headers: list[tuple[str, str]]
    used: list[Key] = field(default_factory=list)
    encoded: list[str] = field(default_factory=list, repr=False)  # the logins in base64 that have a key in them

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]


def advice(name: str) -> str:
    return f"If the service works only without the broker, list {name} in hermes_broker.except."


def swap(request: Request, keys: Iterable[Key]) -> None:
    """Put in the keys of the request's host, or refuse it. A placeholder for any other host stays as it is."""
    keys, refusals = list(keys), list[Refused]()
    for key in keys:
        try:
            _swap(request, key)
        except Refused as refusal:  # the key may have another binding, which allows it
            refusals.append(refusal)
    left = "\n".join([unquote(request.target), *(_plain(value) for _, value in request.headers)])
    for key in (key for key in keys if key.placeholder in left):
        name = key.binding.name
        header = f" Its `header` is {key.binding.headers[0]}." if key.binding.kind == "lab" else ""
        raise next(iter(refusals), Refused(f"The broker does not send {name} in that place.{header} {advice(name)}"))


def _swap(request: Request, key: Key) -> None:
    binding, target = key.binding, request.target
    if binding.kind == "telegram":
        start = re.escape(urlsplit(binding.address).path)
        written = "|".join(re.escape(each) for each in (key.placeholder, quote(key.placeholder)))
        target = re.sub(rf"^({start}|/file/bot)({written})(?=/)", lambda found: found[1] + key.value, target)
    headers = [
        (name, _in_a_header(value, key, request) if name.lower() in binding.headers else value)
        for name, value in request.headers
    ]
    if (target, headers) != (request.target, request.headers):
        _require_that_it_is_allowed(request, binding)
        request.target, request.headers = target, headers
        request.used.append(key)


def _in_a_header(value: str, key: Key, request: Request) -> str:
    kind = key.binding.kind
    if (login := _plain(value)) != value:
        # With a password, Forgejo's API would make a new token.
        is_for_git = _OF_GIT.fullmatch(request.path) and request.path.split("/")[1].lower() not in _OF_THE_API
        if key.placeholder not in login or not (kind == "lab" or (kind == "forgejo" and is_for_git)):
            return value
        request.encoded.append(base64.b64encode(login.replace(key.placeholder, key.value).encode()).decode())
        return f"Basic {request.encoded[-1]}"
    # Amid other text, a server could be made to quote a part of the key, which no mask would know.
    is_alone = re.fullmatch(rf"(?i:bearer |bot |token )?{re.escape(key.placeholder)}", value)
    return value.replace(key.placeholder, key.value) if is_alone or kind == "lab" else value


def _plain(header: str) -> str:
    """Return the login in a header of the scheme Basic, and any other header as it is."""
    with suppress(ValueError):
        if header[:6].lower() == "basic ":
            return base64.b64decode(header[6:]).decode()
    return header


def _require_that_it_is_allowed(request: Request, binding: Binding) -> None:
    setting, path = f"hermes_broker.secrets.{binding.name}", unquote(request.path)
    if request.method in ("TRACE", "TRACK"):
        raise Refused(f"{request.method} would echo {binding.name}.")
    if binding.methods and request.method not in binding.methods:
        raise Refused(f"{setting}.methods allows only {', '.join(binding.methods)}.")
    is_below = any(f"{path}/".startswith(f"{each.rstrip('/')}/") for each in binding.paths)
    if binding.paths and (not is_below or _ODD_PATH.search(path)):
        raise Refused(f"{setting}.paths allows only {', '.join(binding.paths)}.")
    overrides = any(name.lower().replace("_", "-") in _OVERRIDES for name, _ in request.headers)
    if (binding.methods or binding.paths) and (overrides or re.search(r"[?&]_method=", unquote(request.target))):
        raise Refused(f"The request names another method or path than its own, which {setting} does not allow.")


# By platform: which message is a login, and which of its fields has the token.
_LOGINS: dict[str, tuple[Callable[[dict[str, object]], bool], str]] = {
    "discord": (lambda message: message.get("op") in (2, 6), "d"),  # identify, and resume
    "mattermost": (lambda message: message.get("action") == "authentication_challenge", "data"),
}


def in_a_socket(content: bytes, keys: Iterable[Key]) -> bytes:
    """Put the token into the message by which a bot logs in to a websocket, and into no other."""
    for key in (key for key in keys if key.binding.kind in _LOGINS and key.placeholder.encode() in content):
        is_a_login, part = _LOGINS[key.binding.kind]
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            if is_a_login(message := json.loads(content)) and message[part]["token"] == key.placeholder:
                message[part]["token"] = key.value
                return json.dumps(message).encode()
    return content
