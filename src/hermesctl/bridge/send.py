"""One message to one chat, by Hermes' own sender, which splits long text and needs no gateway.

`hermes send` would take the home channel from the agent's own .env, and ignore a declared address for Telegram.
"""

import json
from functools import partial
from importlib import import_module

from hermesctl.bridge.serve import internal
from hermesctl.files import Data


def answer(request: Data) -> Data:
    if request["platform"] == "telegram" and request["base_url"]:
        library = import_module("telegram")
        library.Bot = partial(library.Bot, base_url=request["base_url"])  # type: ignore[attr-defined]
    order = {"action": "send", "target": f"{request['platform']}:{request['chat']}", "message": request["message"]}
    outcome = json.loads(internal("send_message_tool", "tools.send_message_tool")(order))
    return {} if outcome.get("success") else {"failure": f"{request['platform']}: {outcome.get('error', 'not sent')}"}
