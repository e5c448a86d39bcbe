"""What a provider's answer means. Statuses alone mislead: a region block is a 400, and an error may come in a 200."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from hermesctl.base import tree
from hermesctl.base.files import Data

_QUOTA = re.compile(r"usage.?limit|rate.?limit|quota|credit|insufficient.(balance|funds)|limit exceeded|billing", re.I)
_ENTITLEMENT = re.compile(
    r"requires Global regions|RegionError|ChatGPT account|ModelError|model_not_found|not a valid model"
    r"|model.{0,80}(not (found|supported|available|allowed|included)|does not exist)|(unknown|unsupported) model"
    r"|(no|not have) access to (the |this )?model",
    re.I,
)
_AUTH = re.compile(r"AuthError|authentication|unauthorized|token_expired|(invalid|incorrect).{0,12}(key|token)", re.I)
_OUTAGE = re.compile(r"overloaded|server_error|unavailable|temporar|try again|<html", re.I)


def of(outcome: Data) -> tuple[str, str]:
    """The status and the detail for what the bridge saw."""
    if outcome.get("timeout"):
        return "timeout", "no answer in time"
    if outcome.get("refresh_due"):
        return (
            "skipped",
            "its login is due for a refresh, which is left to Hermes. Probe again once the agent has used it",
        )
    if "unresolved" in outcome:
        reason = outcome["unresolved"]
        if outcome["kind"] not in ("AuthError", "LookupError", "RuntimeError", "ValueError"):
            return "unavailable", f"Hermes failed with {outcome['kind']}: {reason}"
        return "quota" if _QUOTA.search(reason) else "no-credential", reason
    if "error" in outcome:
        return "timeout" if "timed out" in outcome["error"] else "unavailable", outcome["error"]
    if "text" in outcome:
        return ("ok", "") if outcome["text"].strip() else ("bad-reply", "the answer is empty")
    return _of_reply(outcome)


def _of_reply(reply: Data) -> tuple[str, str]:
    status, packets = reply["status"], list(_packets(reply["body"]))
    error = next(filter(None, map(_error_in, packets)), None)
    if status == 200 and not error:
        if any(text.strip() for packet in packets for text in _said_in(packet)):
            return "ok", ""
        return "bad-reply", "HTTP 200, but " + ("the answer is empty" if packets else "not a model's answer")

    code = str(tree.get(error, ("code",), ""))
    meant = int(code) if status == 200 and code.isdigit() else status
    message = tree.get(error, ("message",), None) or error or reply["body"] or "no body"
    kind = _kind(meant, json.dumps(error) if error else reply["body"], packets)
    if "MissingSessionID" in reply["body"]:
        message = "this Hermes release does not send x-opencode-session here. Use a later hermes_version"
    detail = f"HTTP {status}{', with an error inside' if status == 200 else ''}: {message}"
    return kind, (_reset(error, packets, reply.get("retry_after")) if kind == "quota" else "") + detail


def _kind(status: int, text: str, packets: list[Data]) -> str:
    if status in (402, 429):
        return "quota"
    if status >= 500:
        return "unavailable"
    if status == 408:
        return "timeout"
    for kind, wording in (("quota", _QUOTA), ("entitlement", _ENTITLEMENT), ("auth", _AUTH), ("unavailable", _OUTAGE)):
        if wording.search(text):
            return kind
    if status == 403 and [list(packet) for packet in packets] == [["model"]]:
        return "entitlement"  # OpenCode Go's refusal without words
    # Any other 403 proves nothing about the model, which an entitlement failure would have us remember as broken.
    return {401: "auth", 403: "auth", 404: "unavailable"}.get(status, "bad-reply")


def _packets(body: str) -> Iterator[Data]:
    """A whole JSON answer, or the events of a stream."""
    for text in re.findall(r"^data:(.*)$", body, re.MULTILINE) or [body]:
        with suppress(ValueError):
            if isinstance(packet := json.loads(text), dict):
                yield packet


def _error_in(packet: Data) -> Any:
    inner = [tree.get(choice, ("error",), None) for choice in packet.get("choices") or ()]
    found = [packet.get("error"), packet.get("detail"), tree.get(packet, ("response", "error"), None), *inner]
    return next(filter(None, found), packet if packet.get("type") == "error" else None)


def _said_in(packet: Data) -> Iterator[str]:
    """The answer proper, in any of the wire formats. Reasoning does not count."""
    if packet.get("type") == "response.output_text.delta":
        yield str(packet.get("delta") or "")
    for path, text in tree.strings(packet):
        is_reasoning = any(re.search("reasoning|summary|instructions", str(step)) for step in path)
        if path[-1] in ("content", "text") and not is_reasoning and "reasoning" not in str(packet.get("type")):
            yield text


def _reset(error: Any, packets: list[Data], retry_after: str | None) -> str:
    window = next(filter(None, (tree.get(packet, ("metadata", "limitName"), None) for packet in packets)), "")
    readings = [
        lambda: float(error["resets_at"]),
        lambda: time.time() + float(error["resets_in_seconds"]),
        lambda: time.time() + float(retry_after or ""),
        lambda: parsedate_to_datetime(retry_after or "").timestamp(),
    ]
    name = f"the {window} limit" if window else "the limit"
    for read in readings:
        with suppress(KeyError, TypeError, ValueError, OverflowError, OSError):
            return f"{name} resets at {time.strftime('%Y-%m-%d %H:%M UTC', time.gmtime(read()))}. "  # type: ignore[no-untyped-call]
    return f"{name} is used up. " if window else ""
