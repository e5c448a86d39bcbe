"""The status of a probe. Whether a model has answered is Hermes' verdict; this module only names the kind of a failure.

HTTP statuses alone mislead: a region block is a 400, an overload a 429, and an error may come in a 200.
"""

import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from hermesctl.base import log, tree
from hermesctl.base.files import Data

# The reasons of Hermes' classifier that say more than the HTTP status. Its others only repeat that status.
_KNOWN_TO_HERMES = {
    "billing": "quota",
    "upstream_rate_limit": "quota",
    "overloaded": "unavailable",
    "ssl_cert_verification": "unavailable",
    "model_not_found": "entitlement",
    "model_entitlement": "entitlement",
    "context_overflow": "bad-reply",
    "content_policy_blocked": "bad-reply",
}
_BY_STATUS = {401: "auth", 402: "quota", 403: "auth", 404: "unavailable", 408: "timeout", 429: "quota"}


def _any_of(*wordings: str) -> str:
    """Return a pattern. It is not compiled here, as each audit imports this module."""
    return f"(?i:{'|'.join(wordings)})"


_NOT = r"(?:not|n't|no longer) (?:yet |currently )?"
_REQUEST = _any_of(
    r"\btool(s|[ _-]?(use|call|choice))|function[ _-]call|\bfor format\b|context[ _](length|size|window)",
    r"(unsupported|unknown|unrecognized|invalid|support) (the )?(parameter|value|argument):? ?['`\w]",
)
_BAD_KEY = _any_of(
    r"AuthError|authentication.(error|fail)|token.expired|no_db_connection|User not found",
    r"(invalid|incorrect|wrong|expired|revoked|missing).{0,12}(\bkey|api.?key|(access|auth\w*|bearer).token)",
    rf"(api.?key|access.token).{{0,24}}(invalid|incorrect|expired|revoked|{_NOT}(valid|found))",
    r"(deactivated|suspended|disabled).(workspace|account|organi)",
    r"(workspace|account|organi\w+).{0,20}(deactivated|suspended|disabled)",
)
# Money is owed, or the provider asks for more. That is so even where it has suspended the account for it.
_UNPAID = _any_of(
    r"(insufficient|out of|no more|not enough).{0,12}(balance|funds|usage)|arrear|overdue|past.due|unpaid",
    r"balance.{0,20}(low|exhausted|insufficient|depleted|negative)|good standing",
    r"\b(extra|additional|on.demand|prepaid|pay.as.you.go) (usage|balance)|\boverages?\b|\btop.?up\b|\brecharge",
    r"\b(add|buy|purchase) (more |some |an? )?(funds|usage|balance|payment method)",
)
_QUOTA = _any_of(
    r"(usage|rate|spend(ing)?|monthly|daily|weekly|plan).?(limit|cap\b|allowance)|quota|credit|billing|budget",
    r"limit (exceeded|reached)",
    _UNPAID,
)
_TRANSIENT = _any_of(
    r"overloaded|temporar|try again|retry|at the moment|right now|capacity|maintenance|<html|<!doctype",
    rf"currently (not |un)|not currently|{_NOT}loaded|loading|timed? ?out|internal (server )?error",
    r"provider returned error|upstream.{0,20}(fail|error)|no (available|healthy)|no (?!longer)\w+ (is )?available",
)
_ENTITLEMENT = _any_of(
    r"RegionError|requires Global regions|ChatGPT account|ModelError|model.not.(found|supported|exist)",
    rf"model.{{0,80}}({_NOT}(found|supported|available|allowed|included|exist)|retired|decommissioned|deprecated)",
    r"(unknown|unsupported|invalid|no such|not a valid) model|no endpoints found for",
    rf"(no|{_NOT}(have|include)) access to|requires an? (\w+ )?(subscription|plan)|must be verified",
    rf"(country|region|location|territory).{{0,30}}{_NOT}supported",
)
# A rule of the account keeps it from the model. No retry mends that, though it may be worded like an outage.
_RULE = r"(polic(y|ies)|guardrails?|restrictions?|privacy|(data.)?retention|allow.?list|preferences?)\b"
_BARRED = _any_of(
    rf"\bno (\w+ ){{0,2}}(endpoint|provider|deployment|route|model)s?\b[^.]{{0,60}}\b{_RULE}",
    r"\bno (allowed|permitted|approved) (endpoint|provider|deployment)|providers (have been|are) (ignored|excluded)",
    rf"\b(model|provider)\b.{{0,80}}\b(blocked|disabled|restricted|denied|{_NOT}(permitted|enabled|allowed|approved)) "
    r"(by|at|for|in|under|due to) (\S+ ){0,2}(organi|project|workspace|team|account|admin|key|polic|guardrail)",
    rf"(key|team|user|project|organi\w+) (is )?{_NOT}(allowed|permitted) to (access|use|call) (\w+ )?model",
    r"\bmodel\b.{0,80}(terms.acceptance|accept (the|its) (\w+ )?(terms|licen[sc]e))",
)
_FOR_NOW = _any_of(r"temporar|try again|at the moment|right now|overloaded|maintenance")
_OUTAGE = _any_of(r"server_error|api_error|unavailable")
_NO_SUCH_PATH = _any_of(r"path|url|route|endpoint|page|file", r"^\W*(404\W*)?(not found)?\W*$")


def of(outcome: Data) -> tuple[str, str]:
    """Return the status and the detail for what the bridge saw."""
    if outcome.get("answered"):
        window = outcome.get("small_window")
        return "ok", f"its window of {window} tokens is small, and a real turn may not fit" if window else ""
    if outcome.get("refresh_due"):
        why = "its login is due for a refresh, which is left to Hermes. Probe again once the agent has used it"
        return "skipped", why
    if reason := outcome.get("unresolved"):
        return "quota" if re.search(_QUOTA, reason) else "no-credential", reason
    if reason := outcome.get("refused"):
        return "bad-reply", f"Hermes cannot run a turn on it: {reason}"
    if "status" in outcome and (found := _of_reply(outcome)):
        return found
    if outcome.get("timeout") and "error" not in outcome:
        return "timeout", "no answer in time"
    said = outcome.get("error") or outcome["gave_up"]
    if "timed out" in said:
        return "timeout", said
    if "status" in outcome:
        return "bad-reply", f"HTTP {outcome['status']}, but Hermes finds no answer in it: {said}"
    return "unavailable" if "error" in outcome else "bad-reply", said


def _of_reply(reply: Data) -> tuple[str, str] | None:
    """Return the status and the detail of a reply, or None if the provider has named no error."""
    status, packets = reply["status"], list(_packets(reply["body"]))
    error = next(filter(None, map(_error_in, packets)), None)
    if status < 300 and not error:
        return None
    error = error or next(iter(packets), None)
    code = str(tree.get(error, ("code",), ""))
    meant = int(code) if status == 200 and re.fullmatch(r"[45][0-9]{2}", code) else status
    message = str(tree.get(error, ("message",), None) or error or reply["body"] or "no body")
    text = " ".join(each for _, each in tree.strings(error)) if error else reply["body"]
    kind = _kind(meant, text[:4000], reply.get("reason", ""))
    if kind == "auth" and status == 403 and [list(packet) for packet in packets] == [["model"]]:
        kind = "entitlement"  # OpenCode Go's refusal without words
    if status == 404 and error and _is_about_the_model(error, text):
        kind = "entitlement" if kind == "unavailable" else kind
    if "MissingSessionID" in reply["body"]:
        message = "this Hermes release does not send x-opencode-session here. Use a later hermes_version"
    detail = f"HTTP {status}{', with an error inside' if status == 200 else ''}: {message}"
    return kind, (_reset(error, packets, reply.get("retry_after")) if kind == "quota" else "") + detail


def _kind(status: int, text: str, reason: str) -> str:
    """Name a failure. `entitlement` is remembered as broken, so what may pass, or lie in our request, comes first."""
    if re.search(_REQUEST, text) and status not in (402, 429):
        return "bad-reply"
    if status >= 500 or status == 408:
        return _BY_STATUS.get(status, "unavailable")
    if (status == 402 and not re.search(_BAD_KEY, text)) or re.search(_UNPAID, text):
        return "quota"
    if re.search(_BARRED, text) and status != 429 and not re.search(_QUOTA, text):
        return "unavailable" if re.search(_FOR_NOW, text) else "entitlement"
    for kind, wording in (("auth", _BAD_KEY), ("quota", _QUOTA)):
        if re.search(wording, text) and not (status == 429 and kind == "auth"):
            return kind
    if re.search(_TRANSIENT, text):
        return "quota" if status == 429 and "overloaded" not in f"{text} {reason}".lower() else "unavailable"
    if status == 429:  # only a plan that lacks the model will not mend itself
        return "entitlement" if re.search(_ENTITLEMENT, text) and re.search("plan|subscription", text) else "quota"
    # To Hermes a model outside the plan is a matter of billing too.
    if reason in _KNOWN_TO_HERMES and not (reason == "billing" and re.search(_ENTITLEMENT, text)):
        return _KNOWN_TO_HERMES[reason]
    for kind, wording in (("entitlement", _ENTITLEMENT), ("unavailable", _OUTAGE)):
        if re.search(wording, text):
            return kind
    return _BY_STATUS.get(status, "bad-reply")


def _is_about_the_model(error: Any, text: str) -> bool:
    """Return whether a 404 is in the API's own words. A web server has a stock phrase for a wrong path."""
    message = tree.get(error, ("message",), None)
    return isinstance(message, str) and not re.search(_NO_SUCH_PATH, message) and not re.search(_TRANSIENT, text)


def _packets(body: str) -> Iterator[Data]:
    """Yield a whole JSON answer, or the events of a stream."""
    for text in re.findall(r"^data:(.*)$", body, re.MULTILINE) or [body]:
        with suppress(ValueError, RecursionError):
            if text.count("[") + text.count("{") < 200:  # no error is nested like that
                parsed = json.loads(text)
                yield from (each for each in (parsed if isinstance(parsed, list) else [parsed]) if type(each) is dict)


def _error_in(packet: Data) -> Any:
    choices = packet["choices"] if isinstance(packet.get("choices"), list) else []
    inner = [tree.get(choice, ("error",), None) for choice in choices]
    found = [packet.get("error"), packet.get("detail"), tree.get(packet, ("response", "error"), None), *inner]
    if tree.get(packet, ("base_resp", "status_code"), None):  # MiniMax
        found.append({"message": packet["base_resp"].get("status_msg")})
    return next(filter(None, found), packet if packet.get("type") == "error" else None)


def _reset(error: Any, packets: list[Data], retry_after: str | None) -> str:
    window = next(filter(None, (tree.get(packet, ("metadata", "limitName"), None) for packet in packets)), "")
    spellings = [
        lambda: float(error["resets_at"]),
        lambda: time.time() + float(error["resets_in_seconds"]),
        lambda: time.time() + float(retry_after or ""),
        lambda: parsedate_to_datetime(retry_after or "").timestamp(),
    ]
    name = f"the {window} limit" if window else "the limit"
    for read in spellings:
        with log.ignoring(OSError), suppress(KeyError, TypeError, ValueError, OverflowError):
            return f"{name} resets at {time.strftime('%Y-%m-%d %H:%M UTC', time.gmtime(read()))}. "  # type: ignore[no-untyped-call]
    return f"{name} is used up. " if window else ""
