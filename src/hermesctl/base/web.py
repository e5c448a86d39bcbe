"""One small HTTP request whose address is a secret, so that no error may quote it."""

import ssl
import urllib.error
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass
from http.client import HTTPException
from urllib.parse import urlsplit

from hermesctl.base import process

SECONDS = 10


@dataclass(frozen=True)
class Answer:
    status: int = 0  # 0 if none came
    body: bytes = b""
    error: str = ""

    def __str__(self) -> str:
        return self.error or f"HTTP {self.status}"


def proxy_for(url: str, variables: Mapping[str, str]) -> str:
    """Return the proxy that the usual variables name for the URL's scheme."""
    parts = urlsplit(url)
    names = (f"{parts.scheme}_proxy", f"{parts.scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY")
    return "" if bypasses_the_proxy(parts.netloc, variables) else next(filter(None, map(variables.get, names)), "")


def bypasses_the_proxy(host: str, variables: Mapping[str, str]) -> bool:
    entries = f"{variables.get('NO_PROXY', '')},{variables.get('no_proxy', '')}".replace(",", " ").split()
    return "*" in entries or urllib.request.proxy_bypass_environment(host, {"no": ",".join(entries)})  # type: ignore[attr-defined]


def ask(
    url: str,
    *,
    method: str = "GET",
    authorization: str = "",
    proxy: str = "",
    body: str | None = None,
    user_agent: str = "hermes-host",
    tls: ssl.SSLContext | None = None,
    largest: int = 1_000_000,
) -> Answer:
    """Send a request, with `body` as JSON. The time limit also covers a name's lookup and a server that drips."""

    def send() -> Answer:
        try:
            request = urllib.request.Request(url, method=method, headers={"User-Agent": user_agent})
            if body is not None:
                request.method, request.data = "POST", body.encode()
                request.add_header("Content-Type", "application/json; charset=utf-8")
            if authorization:
                request.add_unredirected_header("Authorization", authorization)
            proxies = urllib.request.ProxyHandler(dict.fromkeys(("http", "https"), proxy) if proxy else {})
            opener = urllib.request.build_opener(proxies, urllib.request.HTTPSHandler(context=tls))
            with opener.open(request, timeout=SECONDS) as response:
                return Answer(response.status, response.read(largest))
        except urllib.error.HTTPError as refusal:
            return Answer(refusal.code)
        except (OSError, ValueError, HTTPException) as error:
            cause = error.reason if isinstance(error, urllib.error.URLError) else error
            return Answer(error=getattr(cause, "strerror", None) or type(cause).__name__)

    try:
        return process.in_a_thread(send).result(SECONDS)
    except TimeoutError:
        return Answer(error=f"no answer in {SECONDS} s")
