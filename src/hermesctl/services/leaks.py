"""Which secrets to search for, and the search of a stream for them."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import IO

from hermesctl.base import files, redact, tree
from hermesctl.hermes import root_secrets
from hermesctl.hermes.agent import Agent

CHUNK = 1 << 20
# A word or two, or a number: such a value stands in ordinary text by chance.
_ORDINARY = re.compile(r"(?=.{0,11}$)[A-Za-z][a-z]*([ ._-][A-Za-z][a-z]*)?|\d{0,15}")
_PLACEHOLDER = re.compile(r"~?/[a-z0-9_./-]*|no-key-required|\$\{\w+\}")
# A phone number, a user's or a room's id, a host or an e-mail address.
_ADDRESS = re.compile(r"\+\d+|[@!#]\S+:\S+|([\w.+-]+@)?[a-z0-9.-]+\.[a-z]{2,}(:\d+)?")


class Search:
    def __init__(self, names: dict[str, str]) -> None:
        """`names` has, for each way of writing a secret, the secret's name."""
        self._needles = {form.encode(errors="surrogateescape"): name for form, name in names.items()}
        self._overlap = max(map(len, self._needles), default=1)

    def within(self, pieces: Iterable[bytes]) -> set[str]:
        """Return the names of the secrets in a stream, also of one that lies across two pieces."""
        found, text = set[str](), b""
        for piece in pieces:
            text = text[-self._overlap :] + piece
            found.update(name for needle, name in self._needles.items() if needle in text)
        return found


class Secrets(Search):
    def __init__(self, agent: Agent) -> None:
        named = agent.named_secrets()
        alerts = set(root_secrets.of(root_secrets.ALERTS).values()) if agent.is_hosted else set()
        with agent.acting():
            named[files.read_any_text(agent.ssh_key).strip()] = "the SSH private key"
            for path in agent.home.glob("mcp-tokens/*.json"):
                tokens = (each for each in tree.strings(files.read_json(path)) if redact.is_credential_at(*each))
                named |= {value: f"{tree.dotted(key)} of mcp-tokens/{path.name}" for key, value in tokens}
            secrets = {value: name for value, name in named.items() if value in alerts or _is_secret(name, value)}
        sought = {value: name for value, name in secrets.items() if not _is_plain(value)}
        declared = config.secret_names if (config := agent.declared.config()) else []
        self.names = set(sought.values())
        self.too_plain = {name for value, name in named.items() if value in secrets or name in declared} - self.names
        super().__init__({form: sought[each] for each in sought for form in _forms(each)})


def chunks(stream: IO[bytes], size: float = float("inf")) -> Iterator[bytes]:
    while size and (chunk := stream.read(int(min(size, CHUNK)))):
        size -= len(chunk)
        yield chunk


def _is_secret(name: str, value: str) -> bool:
    """Return whether a value is a secret. To hide a setting does no harm, but to blame one does."""
    if not value or _PLACEHOLDER.fullmatch(value) or (value[0] == "/" and os.path.lexists(value)):
        return False
    if " " in name or redact.is_secret_name(name) or redact.has_a_key(value):  # with a space, it is no variable
        return True
    is_an_endpoint = name.endswith(("BASE_URL", "ENDPOINT")) and "@" not in value
    return redact.may_be_secret(name, value) and not (is_an_endpoint or _ADDRESS.fullmatch(value))


def _is_plain(value: str) -> bool:
    return len(value) < redact.SHORTEST_SECRET or bool(_ORDINARY.fullmatch(value))


def _forms(value: str) -> set[str]:
    """Return the value and its secret parts, in each way of writing them."""
    forms = {value, *redact.with_parts({value})}
    if "PRIVATE KEY" in value:  # it may be quoted line by line. The first two lines hold nothing private
        forms = {value, *re.findall(r"[A-Za-z0-9+/]{64,}", value)[2:]}
    elif "://" in value:  # its host and its path may well be public
        forms -= redact.with_parts({re.split(r"[=: ]", value)[-1]})
        forms |= set() if "@" in value else redact.within({"url": value})
    for _ in range(2):  # a tool's arguments are JSON within JSON
        forms |= {json.dumps(form, ensure_ascii=is_ascii)[1:-1] for form in forms for is_ascii in (True, False)}
    return {form for form in forms | {each.replace("/", "\\/") for each in forms} if not _is_plain(form)}
