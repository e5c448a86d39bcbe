"""Keep secrets out of what we print."""

import base64
import json
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any
from urllib.parse import quote, unquote

from hermesctl.base import credentials, tree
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
_NOT_SECRET = ("record_key", "session_key", "host_key")  # push-to-talk, the label of a browser tab, and a public one
# One or two words that can be spoken. More may be a passphrase.
_PLAIN_WORDS = re.compile(r"(?!.*[b-df-hj-np-tv-xz]{5})[A-Za-z][a-z]{0,15}([ ._-][A-Za-z][a-z]{0,15})?")
_URL_LOGIN = re.compile(r"(?<=://)[^/@\s:]+:(?!\$\{)[^/@\s]+(?=@)")
# In a log, hiding too much does no harm. So these places are enough there, whatever stands in them.
_PLACES = re.compile(
    r"(?<!\d)\d{5,}(:|%3A)[\w-]{16,}|(?<=The token `)[^`]+|((?<=Bearer )|(?<=: Basic ))[\w.~+/=-]{8,}"
    r"|(?<=[?&]key=)[^&\s]+|(?i:(?<=token=)|(?<=password=)|(?<=secret=)|(?<=api_key=))[^&\s]{8,}"
)
# Letters and digits in a row, as in no name. A commit, a checksum and most ids have no capitals.
_RANDOM = re.compile(r"(?<![A-Za-z0-9])(?=[a-zA-Z0-9]*[A-Z])(?=(?:[a-zA-Z]*\d){2})(?=\d*[a-zA-Z])[A-Za-z0-9]{16,}")
# On a command line or in a list of arguments: `--token VALUE`, `--token=VALUE`, `MY_TOKEN=VALUE` or `Cookie: VALUE`.
_ARGUMENT = re.compile(
    r"""(?<![\w-])(?:--(?P<flag>[\w-]+)(?:=|\s+- |["']?, ?| )"""
    r"""|(?P<variable>[A-Z]\w*)=|- ["']?(?P<header>[A-Z][\w-]*): )"""
    r"""["']?(?=(?P<value>(?!\$(?:[A-Z_(]|[a-z_]+\d?\b))[^\s"'<\[/~-][^\s"']*))"""
)
_RANDOM_PATH = re.compile(r"://[^/]+/.*?(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{16}")
# What else gives a secret away in a command: a header, a login after -u, and the -p of the clients that take one.
_IN_A_COMMAND = re.compile(
    r"""(?:(?i:key|token|secret|cookie|authorization): (?:\w+ (?=\w*\d))?|\s(?:-u ?|--user[ =])["']?[^\s:]+:"""
    r"""|\b(?:mysql\w*|mariadb|sshpass)\b.*?\s-p ?)["']?([^\s"'$]+)"""
)
_IN_A_URL = re.compile(r"(?<=[/=])(?=[\w-]*?(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{12})[\w-]+")
_COMMANDS = ("hooks", "command_allowlist", "quick_commands")
# An address such as git@forge mentions nobody, and stays fit to be pasted into a terminal.
_LIVE_IN_CHAT = re.compile(
    r"(?i)MEDIA(?=:)|(?<![a-z0-9])@(?=[^\s\u200b])|@(?=everyone|here|(?:room|all|channel)\b)"
    r"|<(?=[!#]|at\b|users/|mention\b)|&(?=#|commat;|lt;)|\btg(?=://)|\[(?=CQ:)"
)


def is_secret_name(name: object) -> bool:
    return bool(_SECRET_NAME.search(str(name))) and name not in _NOT_SECRET


def may_be_secret(name: str, value: str) -> bool:
    """Return whether an undeclared variable is a secret. It is, unless its name or value shows it to be a setting."""
    if is_secret_name(name) or _URL_LOGIN.search(value) or has_a_key(value):
        return True
    if "://" in value:  # such as a webhook's
        return bool(_RANDOM_PATH.search(value))
    return not (_SETTING_NAME.search(name) or re.fullmatch(r"[-\d.,: ]*|[/~].*", value))


def with_parts(secrets: set[str]) -> set[str]:
    """Return the secrets and their secret parts, each also as a URL, JSON, Python or base64 would write it.

    The parts are those of `user!token=SECRET`, `id:SECRET`, `Bearer SECRET` and a URL with a login.
    """
    parts = {part for secret in secrets if len(part := re.split(r"[=: ]", secret)[-1]) >= 16}
    for secret in secrets:
        for login in _URL_LOGIN.findall(secret):
            password = login.partition(":")[2]
            if secret.count(password) == 1:  # not postgres://postgres:postgres@db
                parts |= {each for each in (password, unquote(password)) if len(each) >= SHORTEST_SECRET}
    return {form for each in secrets | parts for form in _forms(each)}


def to_look_for(secrets: Iterable[str]) -> list[str]:
    """Return each form of the secrets that are long enough to be recognised. The longest come first."""
    return sorted(with_parts({each for each in secrets if len(each) >= SHORTEST_SECRET}), key=len, reverse=True)


def _forms(secret: str) -> tuple[str, ...]:
    raw = secret.encode(errors="surrogateescape")
    encoded = base64.b64encode(raw).decode()[: len(raw) * 4 // 3]  # the last letter depends on what follows
    return secret, quote(raw, safe=""), json.dumps(secret)[1:-1], repr(raw)[2:-1], encoded


def is_literal_secret(name: object, value: str) -> bool:
    """Return whether a setting holds a credential itself, and not a ${NAME} reference to one."""
    if _URL_LOGIN.search(value):
        return True
    is_harmless = value.startswith(("/", "~/")) or value == "no-key-required"
    return is_secret_name(name) and len(value) >= SHORTEST_SECRET and "${" not in value and not is_harmless


def is_credential_at(path: Sequence[object], value: str) -> bool:
    """Return whether a setting holds a credential. A plain word under `key` names a thing, but for a platform's key."""
    is_a_name = path[-1] == "key" and _PLAIN_WORDS.fullmatch(value) and not {"extra", "api_server"} & set(path)
    return not is_a_name and is_literal_secret(path[-1], value)


def credentials_in(data: Data) -> set[str]:
    """Return the credentials in a parsed config.yaml or auth.json."""
    return {value for path, value in tree.strings(data) if is_credential_at(path, value)}


def setting(path: tree.KeyPath, value: Any) -> Any:
    """Hide the credentials in a setting. A header or a variable may be one under any name."""
    if isinstance(value, dict):
        return {key: setting((*path, key), item) for key, item in value.items()}
    if isinstance(value, list):
        return [
            HIDDEN if _follows_a_secret_flag(before, item) else setting(path, item)
            for before, item in pairwise(["", *value])
        ]
    if not isinstance(value, str) or len(path) < 2 or "${" in value:
        return value
    parent, name = map(str, path[-2:])
    if name in ("args", "url") and (_RANDOM_PATH.search(value) or re.fullmatch(r"[A-Za-z0-9]{32,}", value)):
        return "".join(re.findall(r"^\w+://[^/]+/", value)) + HIDDEN
    if parent.endswith("headers") or (parent == "env" and may_be_secret(name, value)):
        return HIDDEN
    return _RANDOM.sub(HIDDEN, without_keys(value)) if name == "args" else value


def _follows_a_secret_flag(before: object, argument: object) -> bool:
    """Return whether an argument is the value of a flag such as `--password`, and neither a reference nor a path."""
    is_such_a_flag = re.fullmatch(r"--[\w-]+", str(before)) and is_secret_name(before)
    return bool(is_such_a_flag) and "${" not in str(argument) and not str(argument).startswith(("--", "/", "~/"))


def text(message: str, secrets: Iterable[str]) -> str:
    """Hide these secrets, and any other that can be recognised."""
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            message = message.replace(secret, HIDDEN)
    return without_keys(_URL_LOGIN.sub(HIDDEN, message))


def has_a_key(written: str) -> bool:
    """Return whether a text holds a credential that its shape or its place gives away."""
    return bool(credentials.find(written))


def without_keys(message: str) -> str:
    """Hide each credential that its shape or its place gives away, and nothing else."""
    for found in reversed(credentials.find(message)):
        message = message[: found.start] + HIDDEN + message[found.end :]
    return message


def by_shape(message: str) -> str:
    """Hide whatever looks random, in a message that repeats what was typed where a name belongs."""
    message = _PLACES.sub(lambda found: HIDDEN if re.fullmatch(r"[^$]*\d[^$]*", found[0]) else found[0], message)
    return _RANDOM.sub(HIDDEN, without_keys(message))


def secret_arguments(line: str) -> dict[str, str]:
    """Return the values that follow the name of a secret among a command's arguments, each with that name."""
    named = ((each["flag"] or each["variable"] or each["header"], each["value"]) for each in _ARGUMENT.finditer(line))
    return {value: name for name, value in named if is_literal_secret(name, value)}


def within(config: Data) -> set[str]:
    """Return what may be a secret inside a config's commands and URLs. That is enough to hide it, not to blame it."""
    found: set[str] = set()
    for path, value in tree.strings(config):
        if "://" in value:
            found.update(part for rest in re.findall(r"://[^/\s]*(\S*)", value) for part in _IN_A_URL.findall(rest))
        if path[0] in _COMMANDS:
            found.update(secret_arguments(value), _IN_A_COMMAND.findall(value), _RANDOM.findall(value))
    return found


def for_diffs(content: str) -> str:
    """Hide the keys in a file, also those put there by hand, whose values no declaration or .env tells us."""
    return text(content, secret_arguments(content))


def for_logs(message: str, secrets: set[str]) -> str:
    paths = (each.split("/", 3)[-1] for each in secrets if "://" in each)  # such as the topic of an alert's URL
    known = with_parts(secrets) | {part for path in paths for part in re.findall(r"[\w-]{12,}", path)}
    # A log outlives a key, so one that the host no longer holds can only be known by its shape or its place.
    return _PLACES.sub(HIDDEN, text(message, known))


def in_a_command(line: str) -> str:
    """Hide whatever its shape or its place shows to be a secret, in a command or any other argument of a tool."""
    return _PLACES.sub(HIDDEN, text(line, {*secret_arguments(line), *_IN_A_COMMAND.findall(line)}))


def data(value: Any, secrets: set[str]) -> Any:
    return tree.mapped(value, lambda each: text(each, secrets) if isinstance(each, str) else each)


def printable(message: str) -> str:
    """Replace whatever could steer a terminal, in a name or an error that others chose."""
    return "".join(character if character.isprintable() else " " for character in message)


def for_chat(message: str) -> str:
    """Break up, with a space of no width, whatever would mention someone or make Hermes attach a file."""
    return _LIVE_IN_CHAT.sub("\\g<0>\u200b", without_keys(message))
