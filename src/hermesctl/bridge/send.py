"""One message to one chat, by Hermes' own sender, which splits long text and needs no gateway.

`hermes send` would take the home channel from the agent's own .env, and ignore a declared address for Telegram.
"""

import json
import os
from importlib import import_module

from hermesctl.base.files import Data
from hermesctl.bridge import api, network
from hermesctl.contract.platforms import ONLY_AS_DECLARED, PLATFORMS


def answer(request: Data) -> Data:
    network.adopt(request)
    if request["platform"] == "telegram" and request["base_url"]:
        bot = import_module("telegram").Bot
        start = bot.__init__
        bot.__init__ = lambda *given, **options: start(*given, **options | {"base_url": request["base_url"]})
    # In a target, Hermes takes the ids of some platforms for names.
    platform, chat = request["platform"], request["chat"]
    os.environ[PLATFORMS[platform].home_channel] = chat
    _offer_the_home_channel(chat)
    target = f"{platform}:{chat}" if platform in ONLY_AS_DECLARED else platform
    order = {"action": "send", "target": target, "message": request["message"]}
    outcome = json.loads(api.send_message_tool(order))
    return {} if outcome.get("success") else {"failure": f"{platform}: {outcome.get('error', 'not sent')}"}


def _offer_the_home_channel(chat: str) -> None:
    """Make the chat the home channel. For the platforms of some plugins, only the scheduler reads the variable."""
    config, channel = api.GatewayConfig, api.HomeChannel
    if channel and (own := getattr(config, "get_home_channel", None)):
        config.get_home_channel = lambda self, platform: own(self, platform) or channel(platform, chat, "Home")
