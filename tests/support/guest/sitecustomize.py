"""Hermes has no setting for Discord's address, and `hermes send` ignores the one for Telegram's."""

import sys
from functools import partialmethod

if sys.prefix != sys.base_prefix and "gateway" in sys.orig_argv:
    from discord import gateway, http
    from yarl import URL

    http.Route.BASE = "http://127.0.0.1:18090/api"
    gateway.DiscordWebSocket.DEFAULT_GATEWAY = URL("ws://127.0.0.1:18090/socket")
elif sys.prefix != sys.base_prefix and "send" in sys.orig_argv:
    from telegram import Bot

    Bot.__init__ = partialmethod(Bot.__init__, base_url="http://127.0.0.1:18080/bot")
