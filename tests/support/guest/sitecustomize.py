"""Discord's address is no setting of Hermes, so the gateway imports this at start."""

import sys

if "gateway" in sys.orig_argv:
    from discord import gateway, http
    from yarl import URL

    http.Route.BASE = "http://127.0.0.1:18090/api"
    gateway.DiscordWebSocket.DEFAULT_GATEWAY = URL("ws://127.0.0.1:18090/socket")
