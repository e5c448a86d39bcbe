"""The secrets of an imported config: each becomes a reference, and a literal value goes into the vault."""

import re
from collections.abc import Iterator
from typing import Any

from hermesctl.base import credentials, redact, references, tree
from hermesctl.base.files import Data

# What stands just before a secret inside a longer text: a URL, a command line or a header.
_NAMED = r"[\w-]*(?:api_?-?key|token|secret|passw(?:or)?d|pwd|[_-]key|[_-]pat|\bkey|\bauth|\bsig|\bpass)"
_LEAD_INS = (
    rf"(?:^|[?&;,\s'\"{{])-{{0,2}}{_NAMED}['\"]?(?:=|: ?)['\"]?(?!Bearer )",
    rf"\s--{_NAMED} +['\"]?|\bsshpass +-p *['\"]?|(?:^|\s)-p(?=\S{{8}})(?!\d+:)",
    r"\s(?:-u|--user)[ =]['\"]?[^\s:]+:",
    r"\b(?:pass(?:word|phrase|code)|pin|psk)(?: is)? +['\"]?(?=\S*\d)",
    r"\b(?:Bearer|Basic) (?=[\w.~+/=-]*\d)",
    r"(?<=://)[^/@\s:]*:(?!\d+/)(?=[^@\s]+@)",
)
_INSIDE = re.compile(rf"({'|'.join(_LEAD_INS)})(?!\$)([^&;@\s'\"]+)", re.IGNORECASE)
_IN_A_PATH = re.compile(
    r"(://[^/\s]+/(?:\S*?/)?)((?=[\w=-]*\d)(?=[\w=-]*[A-Za-z])[\w=-]{20,}|(?:private|secret)[_-][\w=-]+)"
)
# An argument with a capital and a digit, or with a sign such as !, that is no flag, path, package or address.
_LIKE_A_PASSWORD = re.compile(r"(?=.*[A-Z].*\d|.*\d.*[A-Z]|.*[!#%^&])(?=.*[a-z])[^-\s/:={][^\s/:={]{5,}")
# Whatever it is called: a word with a long run of letters and digits, as no name of a model or a tool has.
_RANDOM = re.compile(r"()(?<![\w${./-])([\w.+-]*?(?=[A-Za-z0-9]*\d)(?=[A-Za-z0-9]*[A-Za-z])[A-Za-z0-9]{16}[\w.+/=-]*)")
_SECRET_WORDS = re.compile(
    r"(^|_)(auth|bearer|jwt|pat|pw|pwd|pin|psk|dsn|topic|webhook_url|passphrase|keys|tokens|secrets|passwords|creds)$"
    r"|(secret|passw(or)?d|apikey|token|accesskey|privatekey|credential)s?(_?(\d+|value|hash|string))?$"
)
_HINTS = re.compile(
    r"pass(?:w|phr|c)|\b(?:log ?in|sign ?in|pin|psk|code|key|secret|token|credential)s?\b|://", re.IGNORECASE
)
_PLAIN_URL = re.compile(r"(\w+://[^/]+)?(/(api|v\d|mcp|sse|))*")
_NO_SECRETS = ("model", "default", "commit", "image", "docker_image", "sha256", "voice_id", "client_id")
_PLAIN_HEADERS = ("accept", "content-type", "user-agent", "http-referer", "x-title", "anthropic-beta")


class Secrets:
    def __init__(self, at_hand: dict[str, str]) -> None:
        # `at_hand` are the old home's secret variables. Their values may stand in other places too.
        self.values: dict[str, str | None] = {}  # None: the user has to fill it in
        longest_first = sorted(at_hand.items(), key=lambda item: -len(item[1]))
        self._at_hand = {name: value for name, value in longest_first if len(value) >= redact.SHORTEST_SECRET}

    def need(self, name: str) -> str:
        self.values.setdefault(name, None)
        return name

    def keep(self, hint: str, value: object) -> str:
        """Keep a value for the vault, and return the name that it is kept under."""
        words = _RANDOM.sub("", hint)  # a key of a mapping can be a secret too
        name = re.sub(r"^(?=\d|$)", "SECRET_", re.sub(r"\W+", "_", words, flags=re.ASCII).strip("_").upper()[:100])
        while self.values.get(name) not in (None, str(value)):
            name += "_2"
        self.values[name] = str(value)
        return name

    def named_by(self, key_env: object, hint: str) -> str:
        """Return the name of a key_env's secret. People also paste the key itself there."""
        is_a_name = re.fullmatch(r"[A-Za-z_]\w*", text := str(key_env)) and not _RANDOM.search(text)
        return self.need(text) if is_a_name else self.keep(f"{hint}_api_key", text)

    def all(self) -> set[str]:
        return {*filter(None, self.values.values()), *self._at_hand.values()}

    def hidden_in(self, text: str) -> str:
        return redact.printable(_RANDOM.sub(redact.HIDDEN, redact.for_logs(text, self.all())))

    def are_in(self, text: str) -> bool:
        """Return whether a prompt or a script, which cannot refer to a secret, may contain one."""
        is_assigned = any(len(found[2]) >= redact.SHORTEST_SECRET for found in _INSIDE.finditer(text))
        return (
            bool(is_assigned or redact.has_a_key(text) or _RANDOM.search(text) or _IN_A_PATH.search(text))
            or redact.for_logs(text, self.all()) != text
        )

    def replaced(self, data: Any, key: tuple[str, ...]) -> Any:
        if isinstance(data, dict):
            return {name: self.replaced(value, (*key, str(name))) for name, value in data.items()}
        if isinstance(data, list):  # in a command line, the word before says what a value is
            flags = [[word.lstrip("-")] if re.fullmatch(r"-[\w-]+", str(word)) else [] for word in data]
            before = (
                [] if str(item).startswith("--") else flag for item, flag in zip(data, [[], *flags], strict=False)
            )
            return [self.replaced(item, (*key, *flag)) for item, flag in zip(data, before, strict=True)]
        hint = "_".join(step for step in key if step not in ("mcp_servers", "env", "headers", "args"))
        if type(data) is int and is_named_so(key[-1]) and not key[-1].lower().endswith("tokens") and data > 999:
            return f"${{{self.keep(hint, data)}}}"
        if not isinstance(data, str):
            return data
        if key[-1] in ("key_env", "api_key_env"):
            return self.named_by(data, "_".join(key[:-1]))
        for name in references.variables(data):
            if name not in ("HOME", "USER", "PATH", "HERMES_HOME"):
                self.need(name)
        if _is_a_secret_as_a_whole(key, data):
            scheme, _, value = data.rpartition(" ") if re.match("(Bearer|Basic|token) ", data) else ("", "", data)
            return f"{scheme} ${{{self.keep(hint, value)}}}".lstrip()
        for name, value in self._at_hand.items():
            data = data.replace(value, f"${{{self.need(name)}}}") if value in data else data
        for match in reversed(credentials.find(data)):
            data = f"{data[: match.start]}${{{self.keep(f'{hint}_secret', match.value)}}}{data[match.end :]}"
        for pattern in (_INSIDE, _IN_A_PATH, *([_RANDOM] if key[-1] not in _NO_SECRETS else [])):
            data = pattern.sub(lambda found: f"{found[1]}${{{self.keep(f'{hint}_secret', found[2])}}}", data)
        return data


def to_review(settings: Data) -> Iterator[str]:
    """Yield the settings in whose free text a password that looks like a word may still stand."""
    for key, text in tree.strings(settings):
        text = re.sub(r"\$\{\w+\}", "", text)  # a default after the name may be a password
        if key[0] == "hermes_mcp_servers":
            is_a_value = key[2] in ("args", "env", "headers") and re.search(r"^[^-]|=.", text)
            if is_a_value or (key[2] == "url" and not _PLAIN_URL.fullmatch(text)):
                yield tree.dotted(key[:3])
        elif key[0] in ("hermes_cron", "hermes_config", "hermes_env", "hermes_models"):
            is_an_argument = str(key[-2]).endswith("args") and re.match(r"\w+=.", text)
            is_an_odd_url = "://" in text and not _PLAIN_URL.fullmatch(text)
            if is_an_argument or is_an_odd_url or (" " in text and _HINTS.search(text)):
                yield tree.dotted(key)


def is_recognised(variable: str, value: str) -> bool:
    """Return whether a variable's name or value shows it to be a secret."""
    return is_named_so(variable) or bool(credentials.find(value) or _RANDOM.search(value) or _INSIDE.search(value))


def is_named_so(name: str) -> bool:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[ .-]", "_", name).lower()
    return redact.is_secret_name(words) or words == "session_key" or bool(_SECRET_WORDS.search(words))


def _is_a_secret_as_a_whole(key: tuple[str, ...], text: str) -> bool:
    if not text or "${" in text or text.startswith(("/", "~/")) or (key[-1], text) == ("auth", "oauth"):
        return False
    if key[-2:] == ("camofox", "session_key"):  # the label of a browser tab
        return False
    if "args" in key and _LIKE_A_PASSWORD.fullmatch(text):
        return True
    if key[-1] in ("u", "user") and re.fullmatch(r"[^:]+:\D.*", text):  # as curl takes a login
        return True
    is_a_header = len(key) > 1 and key[-2].endswith("headers") and key[-1].lower() not in _PLAIN_HEADERS
    is_among_secrets = len(key) > 1 and re.search(r"(keys|tokens|passwords|credentials)$", key[-2], re.IGNORECASE)
    may_be_one = len(text) >= redact.SHORTEST_SECRET and bool(is_a_header or is_among_secrets)
    is_a_variable = "env" in key or (len(key) > 1 and key[-2].endswith("_env"))
    return is_named_so(key[-1]) or may_be_one or (is_a_variable and redact.may_be_secret(key[-1], text))
