"""One message to one chat, by Hermes' own sender, which splits long text and needs no gateway.

`hermes send` would take the home channel from the agent's own .env, and ignore a declared address for Telegram.
"""

import json
import os
from importlib import import_module

from hermesctl.base.files import Data
from hermesctl.bridge import network
from hermesctl.bridge.serve import if_present, internal
from hermesctl.contract.platforms import ONLY_AS_DECLARED, PLATFORMS


def answer(request: Data) -> Data:
    network.adopt(request)
    if request["platform"] == "telegram" and request["base_url"]:
        bot = import_module("telegram").Bot
        start = bot.__init__
        bot.__init__ = lambda *given, **options: start(*given, **options | {"base_url": request["base_url"]})
    # In a target, Hermes takes the ids of some platforms for names.
    os.environ[PLATFORMS[request["platform"]].home_channel] = request["chat"]
    _offer_the_home_channel(request["chat"])
    target = request["platform"] + f":{request['chat']}" * (request["platform"] in ONLY_AS_DECLARED)
    order = {"action": "send", "target": target, "message": request["message"]}
    outcome = json.loads(internal("send_message_tool", "gateway.outbound.send", "tools.send_message_tool")(order))
    return {} if outcome.get("success") else {"failure": f"{request['platform']}: {outcome.get('error', 'not sent')}"}


def _offer_the_home_channel(chat: str) -> None:
    """For the platforms of some plugins, only the scheduler reads the variable."""
    config, channel = (if_present(name, "gateway.config") for name in ("GatewayConfig", "HomeChannel"))
    if channel and (own := getattr(config, "get_home_channel", None)):
        config.get_home_channel = lambda self, platform: own(self, platform) or channel(platform, chat, "Home")
