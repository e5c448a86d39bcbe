"""Whether an alert would leave for each home channel: the real sender runs until it first calls out."""

import os
import threading
from unittest import mock

from hermesctl.base.files import Data
from hermesctl.bridge import api, send, serve
from hermesctl.bridge.rehearsal import sandbox


def answer(request: Data) -> Data:
    background = set(threading.enumerate()) - {threading.current_thread()}  # only once, as the senders share threads
    return {"obstacles": {each["platform"]: _obstacle(each, background) for each in request["channels"]}}


def _obstacle(channel: Data, background: set[threading.Thread]) -> str:
    """Return why the sender gives up before it reaches for the network, or nothing if it gets that far."""
    earlier = len(sandbox.callers)
    with mock.patch.dict(os.environ), sandbox.without_programs():
        try:
            outcome = send.answer(channel | {"message": "A rehearsal."})
        except api.Missing:
            raise
        except Exception as error:
            outcome = serve.failure_of(error)
    has_called_out = bool(set(sandbox.callers[earlier:]) - background)
    return "" if has_called_out else outcome.get("failure", "Hermes reports it sent, without a call to the platform")
