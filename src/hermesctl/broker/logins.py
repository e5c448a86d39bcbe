"""The tokens of the Codex login. Hermes still logs in and renews by itself, and gets placeholders in reply."""

import base64
import json
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from hermesctl.base import files, record
from hermesctl.base.files import Data
from hermesctl.contract import layout
from hermesctl.contract.broker import LOGIN, is_placeholder

PATH = "/oauth/token"
FIELDS = ("access_token", "refresh_token", "id_token")


def read(path: Path | None = None) -> dict[str, str]:
    """Return the real tokens, by their placeholders."""
    return record.value(dict[str, str], path or layout.BROKER_LOGINS, "tokens") or {}


@contextmanager
def editing() -> Iterator[dict[str, str]]:
    with files.locked(layout.BROKER_LOGINS.with_suffix(".lock"), wait=10):
        yield (tokens := read())
        files.write_record(layout.BROKER_LOGINS, {"tokens": tokens}, 0o600)


def hidden(token: str, tokens: dict[str, str]) -> str:
    """Keep a token, and return its placeholder. That of a JWT has its claims, in which Hermes reads when it expires."""
    if is_placeholder(token):
        return token
    claims = token.rpartition(".")[0] + "." if _expiry(token) else ""
    known = next((placeholder for placeholder, value in tokens.items() if value == token), None)
    tokens[placeholder := known or f"{claims}brokered-{LOGIN}-{secrets.token_hex(8)}"] = token
    return placeholder


def in_a_renewal(form: bytes) -> tuple[bytes, str]:
    """Return the request's form with the real refresh token, and the placeholder that it had."""
    fields, tokens = dict(parse_qsl(form.decode(errors="replace"))), read()
    if (used := fields.get("refresh_token", "")) in tokens and fields.get("grant_type") == "refresh_token":
        return urlencode(fields | {"refresh_token": tokens[used]}).encode(), used
    return form, ""


def from_the_issuer(content: bytes, used: str) -> bytes:
    """Keep the tokens of a reply, and return it with their placeholders. The old refresh token is spent by now."""
    reply: Data = json.loads(content)
    with editing() as tokens:
        for placeholder, token in list(tokens.items()):
            if 0 < _expiry(token) < time.time() or (placeholder == used and reply.get("refresh_token", token) != token):
                del tokens[placeholder]
        reply |= {name: hidden(reply[name], tokens) for name in FIELDS if reply.get(name)}
    return json.dumps(reply).encode()


def _expiry(token: str) -> float:
    """Return when a JWT expires, or 0 for any other token."""
    with suppress(ValueError, LookupError, TypeError):
        _, claims, _ = token.split(".")
        return float(json.loads(base64.urlsafe_b64decode(claims + "=="))["exp"])
    return 0
