"""Keep secrets out of what we print."""

import re
from collections.abc import Iterable
from typing import Any

from hermesctl.base import tree
from hermesctl.base.files import Data

HIDDEN = "[hidden]"

# Shorter values, such as `true` or a port, stand in ordinary text by chance.
SHORTEST_SECRET = 8

_SECRET_NAME = re.compile(
    r"(^|[_-])(api_?key|key|token|secret|password|passwd|pass|authorization|cookie|credentials?)$",
    re.IGNORECASE,
)
_SETTING_NAME = re.compile(
    r"(^|_)(ADDRESS|BACKEND|CHANNELS?|DIR|DOMAIN|EMAIL|ENV|HOME|HOST|IDS?|IMAGE|LANG|LANGUAGE|LEVEL|MODE|MODEL|NAME|PATH"
    r"|POLICY|PROVIDER|REGION|ROLES|TIMEZONE|TZ|USERS?|USERNAME|VERSION|VOICE)$"
)
_NOT_SECRET = ("record_key", "host_key")  # Hermes' push-to-talk key, and a public one
_URL_LOGIN = re.compile(r"(?<=://)[^/@\s:]+:(?!\$\{)[^/@\s]+(?=@)")


def is_secret_name(name: object) -> bool:
    return bool(_SECRET_NAME.search(str(name))) and name not in _NOT_SECRET


def may_be_secret(name: str, value: str) -> bool:
    """A variable that nobody declared is a secret, unless its name or its value shows it to be a setting."""
    if is_secret_name(name) or _URL_LOGIN.search(value):
        return True
    if "://" in value:  # such as a webhook's
        return bool(re.search(r"://[^/]+/.*?(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{16}", value))
    return not (_SETTING_NAME.search(name) or re.fullmatch(r"[-\d.,: ]*|[/~].*", value))


def with_parts(secrets: set[str]) -> set[str]:
    """Also the secret part alone of `user!token=SECRET`, `id:SECRET` or `Bearer SECRET`."""
    return secrets | {part for secret in secrets if len(part := re.split(r"[=: ]", secret)[-1]) >= 16}


def is_literal_secret(name: object, value: str) -> bool:
    """Whether a setting holds a credential itself, and not a ${NAME} reference to one."""
    if _URL_LOGIN.search(value):
        return True
    is_harmless = value.startswith(("/", "~/")) or value == "no-key-required"
    return is_secret_name(name) and len(value) >= SHORTEST_SECRET and "${" not in value and not is_harmless


def credentials_in(data: Data) -> set[str]:
    """The credentials in a parsed config.yaml or auth.json."""
    return {value for path, value in tree.strings(data) if is_literal_secret(path[-1], value)}


def setting(path: tree.KeyPath, value: Any) -> Any:
    """A header or a variable may be a credential under any name, unless it refers to a secret."""
    if isinstance(value, dict):
        return {key: setting((*path, key), item) for key, item in value.items()}
    if isinstance(value, list):
        return [setting(path, item) for item in value]
    if not isinstance(value, str) or len(path) < 2 or "${" in value:
        return value
    parent, name = map(str, path[-2:])
    return HIDDEN if parent.endswith("headers") or (parent == "env" and may_be_secret(name, value)) else value


def text(message: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            message = message.replace(secret, HIDDEN)
    return _URL_LOGIN.sub(HIDDEN, message)


def data(value: Any, secrets: set[str]) -> Any:
    if isinstance(value, dict):
        return {key: data(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [data(item, secrets) for item in value]
    return text(value, secrets) if isinstance(value, str) else value


def printable(message: str) -> str:
    """For names and errors that others chose: nothing in them may steer a terminal."""
    return "".join(character if character.isprintable() else " " for character in message)


def for_chat(message: str) -> str:
    """Nor make Hermes attach a file, or Discord call everyone."""
    return re.sub(r"(MEDIA|@)(?=:|everyone|here)", "\\1\u200b", message)
