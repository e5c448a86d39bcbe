"""Whose token this is, by the platform's own call and with the library that Hermes' adapter uses.

Only the kind of an error is passed on, as its text can hold the token.
"""

import asyncio
from importlib import import_module

from hermesctl.base.files import Data
from hermesctl.bridge import api, network

_SECONDS = 30
_REJECTIONS = ("InvalidToken", "LoginFailure")


def answer(request: Data) -> Data:
    network.adopt(request)
    platform, proxy = request["platform"], request["proxy"] or None
    try:
        return {"bot": asyncio.run(asyncio.wait_for(CALLS[platform](request, proxy), _SECONDS))}
    except Exception as error:
        return {"is_rejected": type(error).__name__ in _REJECTIONS, "error": type(error).__name__}


async def _telegram(request: Data, proxy: str | None) -> str:
    address = {"base_url": request["base_url"]} if request["base_url"] else {}
    line = import_module("telegram.request").HTTPXRequest(proxy=proxy, connect_timeout=_SECONDS, read_timeout=_SECONDS)
    async with import_module("telegram").Bot(request["token"], request=line, **address) as bot:  # which calls getMe
        return str(bot.username)


async def _discord(request: Data, proxy: str | None) -> str:
    client = import_module("discord.http").HTTPClient(asyncio.get_running_loop(), **api.proxy_kwargs_for_bot(proxy))
    return str((await client.static_login(request["token"].strip()))["username"])


CALLS = {"telegram": _telegram, "discord": _discord}
