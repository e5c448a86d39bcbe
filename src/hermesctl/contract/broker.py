"""Where a brokered key may go, and the placeholder that the agent holds in its place."""

import re
from dataclasses import dataclass, field
from typing import Literal

from hermesctl.base import files

LOGIN = "openai-codex"  # the one provider whose login the broker holds
SECRET = "hermes_broker."  # begins the name under which a real key travels, beside its placeholder

PLACEHOLDER = re.compile(r"brokered-[a-z0-9-]+-[0-9a-f]{16}")
# The start of a key that is no secret, and by which a client tells its kind: a vendor's mark, a bot's or a token's id.
_PUBLIC_START = re.compile(
    r"sk-(ant-(api|oat)\d\d-|kimi-|or-|proj-)?|xox[a-z]-|xapp-|AIza|\d{5,16}:(?=[\w-]{8})|[\w.-]+@[\w.-]+![\w.-]+="
)


def placeholder(name: str, key: str) -> str:
    """Return what the agent gets for a key. It stays the same when the key is rotated, so that nothing restarts."""
    start = found[0] if (found := _PUBLIC_START.match(key)) else ""
    return f"{start}brokered-{name.lower().replace('_', '-')}-{files.digest(name)[:16]}"


def is_placeholder(value: str) -> bool:
    return bool(PLACEHOLDER.search(value))


def matches(pattern: str, host: str) -> bool:
    """Return whether a host has this name or, for `*.NAME`, lies below it."""
    return host.endswith(pattern[1:]) if pattern.startswith("*.") else host == pattern


@dataclass(frozen=True, kw_only=True)
class Binding:
    """One address to which one key may go."""

    name: str  # in hermes_secrets, or LOGIN
    # It says where in a request the key belongs. An issuer renews a login, and a chat takes the key in a header alone.
    kind: Literal["model", "issuer", "telegram", "discord", "mattermost", "chat", "forgejo", "lab"]
    host: str
    port: int = 443
    is_tls: bool = True
    headers: list[str] = field(default_factory=list)  # in lower case
    methods: list[str] = field(default_factory=list)  # without any, all are allowed
    paths: list[str] = field(default_factory=list)  # likewise. Each stands for all that lies below it too
    provider: str = ""  # of a model's key
    address: str = ""  # the base URL of the service

    def is_at(self, host: str, port: int, *, is_tls: bool) -> bool:
        return (self.port, self.is_tls) == (port, is_tls) and matches(self.host, host)
