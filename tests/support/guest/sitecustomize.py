"""Hermes has no setting for Discord's address, so its libraries are led to the stand-in when they are imported."""

import sys
from importlib.machinery import PathFinder

SERVER = "127.0.0.1:18090"


def rest(module):
    module.Route.BASE = f"http://{SERVER}/api"


def websocket(module):
    module.DiscordWebSocket.DEFAULT_GATEWAY = module.yarl.URL(f"ws://{SERVER}/socket")


def without_a_gateway(module):
    request = module.ClientSession._request

    def redirected(self, method, url, **options):
        return request(self, method, str(url).replace("https://discord.com", f"http://{SERVER}"), **options)

    module.ClientSession._request = redirected


PATCHES = {"discord.http": rest, "discord.gateway": websocket, "aiohttp.client": without_a_gateway}


class Finder:
    @staticmethod
    def find_spec(name, path, target=None):
        if name not in PATCHES or not (spec := PathFinder.find_spec(name, path)):
            return None
        execute = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (execute(module), PATCHES[name](module))
        return spec


sys.meta_path.insert(0, Finder)
