"""Sending alerts to each target of an Apprise URL on its own, in pieces that the service takes.

Apprise reports one failure for a URL of which any target has failed, and passes on a text of any length.
It takes a second to import, so this module is imported only in the process that sends.
"""

import logging
import re
import time
from concurrent.futures import wait
from functools import partial
from typing import Any

import apprise
from apprise.plugins import url_to_dict
from apprise.utils.parse import parse_urls

from hermesctl.base import files, process, redact
from hermesctl.services.monitor.outbox import LONGEST_TEXT, Outbox, first_piece

_SHORTEST_TRY = 140  # a service that refuses this much is taken to be down
_PATIENCE = 15  # seconds. Apprise's own 4 would send a slow service the same alert each minute
_REFUSED = "the service refuses the message, or cannot be reached"

logging.getLogger("apprise").propagate = False  # its messages quote the URL


def of(url: str) -> dict[str, Any]:
    """Return a notifier for each target, by a name that does not give the target away. Empty if one cannot be read."""
    found = [each for part in parse_urls(url) for each in _split(part)]
    is_readable = all(each is not None for each in found)
    return {files.digest(each.url())[:12]: each for each in found} if is_readable else {}


def leaves_a_part_out(url: str) -> bool:
    """Return whether Apprise drops a target whose name it finds wrong, which it says only in its log."""
    with apprise.LogCapture(level=logging.WARNING) as log:
        apprise.Apprise(url)
        return bool(re.search(r"(?i)\b(dropp|ignor)(ed|ing)\b", log.getvalue()))


def deliver(targets: dict[str, Any], outbox: Outbox, title: str, seconds: float) -> Outbox:
    """Send to all targets at once, and return what still waits. A target that hangs is left behind."""
    waiting = {name: outbox.by_target.get(name, outbox.lines) for name in targets}

    def send(name: str) -> None:
        service = targets[name]
        one = apprise.Apprise([service])
        room = min(LONGEST_TEXT, max(service.body_maxlen - len(title) - 2, _SHORTEST_TRY))
        while lines := waiting[name]:
            text, rest = first_piece(lines, room, has_one_alert=service.body_max_line_count > 0)
            too_late = time.monotonic() + min(service.request_timeout)
            if one.notify(redact.for_chat(text), title=title, body_format="text"):
                waiting[name] = rest
            elif len(text) > _SHORTEST_TRY and time.monotonic() < too_late:  # it may take less than Apprise believes
                room = max(len(text) // 4, _SHORTEST_TRY)
            else:
                return

    _, hanging = wait([process.in_a_thread(partial(send, name)) for name in targets], seconds)
    left = dict(waiting)
    failed = [str(number) for number, lines in enumerate(left.values(), 1) if lines]
    which = f"target {', '.join(failed)} of {len(left)}: " if len(left) > 1 else ""
    why = f"no answer in {seconds:g} s" if hanging else _REFUSED
    longest = max(left.values(), key=lambda lines: sum(map(len, lines)))
    return Outbox(longest, error=which + why, by_target=left) if failed else Outbox()


def _split(url: str) -> list[Any]:
    if (whole := apprise.Apprise.instantiate(url)) is None:
        return [None]
    arguments = {"overflow": "split", "rto": _PATIENCE, "cto": _PATIENCE} | url_to_dict(url)
    key = next((name for name in ("events", "channels") if name in arguments), "targets")  # IFTTT's, Mattermost's
    # A service that takes all its targets in one request has a length of one. So has Mattermost, which does not.
    if len(whole) > 1 or key == "channels":
        listed = url_to_dict(whole.url()).get(key) or ()  # written anew, each target stands alone
        apart = [apprise.Apprise.instantiate(arguments | {key: [each]}) for each in listed]
        if len(apart) > 1 and None not in apart:  # Rocket.Chat with a password takes no user without a channel
            return apart
    return [apprise.Apprise.instantiate(arguments)]
