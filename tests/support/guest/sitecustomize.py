"""No setting holds the address of Discord, of Slack or of OpenAI's login, so calls are led to the stand-ins.

It also spares the tests some of Hermes' waits, and of Python's work.
"""

import _imp
import gc
import marshal
import os
import sys
from importlib.machinery import PathFinder, SourceFileLoader

SERVER = "127.0.0.1:18090"
BYTECODE, COMPILE = "/srv/bytecode", SourceFileLoader.source_to_code


def to_a_stand_in(url):
    return (
        str(url)
        .replace("https://discord.com", f"http://{SERVER}")
        .replace("https://slack.com", "http://127.0.0.1:18170")
    )


def rest(module):
    module.Route.BASE = f"http://{SERVER}/api"


def websocket(module):
    module.DiscordWebSocket.DEFAULT_GATEWAY = module.yarl.URL(f"ws://{SERVER}/socket")


def without_a_gateway(module):
    request = module.ClientSession._request

    def redirected(self, method, url, **options):
        return request(self, method, to_a_stand_in(url), **options)

    module.ClientSession._request = redirected


def our_own_check(module):
    start = module.Request.__init__

    def redirected(self, url, *arguments, **options):
        start(self, to_a_stand_in(url), *arguments, **options)

    module.Request.__init__ = redirected


def openai(module):
    send = module.Client.send
    places = {"https://auth.openai.com": "http://127.0.0.1:18130", "https://chatgpt.com": "http://127.0.0.1:18080"}

    def redirected(self, request, **options):
        if place := places.get(site := f"{request.url.scheme}://{request.url.host}"):
            request.url = module.URL(str(request.url).replace(site, place))
        return send(self, request, **options)

    module.Client.send = redirected


def hurried(module):
    """While the file is there, Telegram's adapter runs through seven minutes of retries in seconds."""
    sleep = module.sleep

    def shortened(seconds, *more):
        is_a_retry = sys._getframe(1).f_code.co_name == "_handle_polling_network_error"
        return sleep(0.05 if is_a_retry and os.access("/srv/www/hurry", os.F_OK) else seconds, *more)

    module.sleep = shortened


def quick_guilds(module):
    """discord.py waits 2 s for more guilds at each start, and the stand-in has only one."""
    start = module.ConnectionState.__init__
    module.ConnectionState.__init__ = lambda self, **options: start(self, **options | {"guild_ready_timeout": 0.2})


def quick_ticks(module):
    """The scheduler looks for due jobs every 5 s, in place of every minute."""
    module.InProcessCronScheduler.start.__kwdefaults__["interval"] = 5


def shared(inputs, work_out):
    """What is worked out once for all containers. `open` spares each process the import of pathlib."""
    path = f"{BYTECODE}/{_imp.source_hash(sys.hexversion, inputs).hex()}"
    try:
        with open(path, "rb") as stream:  # noqa: PTH123
            return marshal.loads(stream.read())
    except (OSError, EOFError, ValueError):
        result = work_out()
    if not sys.dont_write_bytecode and os.access(BYTECODE, os.W_OK):
        with open(draft := f"{path}.{os.urandom(8).hex()}", "wb") as stream:  # noqa: PTH123
            os.fchmod(stream.fileno(), 0o644)
            marshal.dump(result, stream)
        os.rename(draft, path)  # noqa: PTH104
    return result


def compiled_once(loader, source, path, *, _optimize=-1):
    """A test run installs the same packages some twenty times, and most of an install is compiling."""
    if not isinstance(source, bytes) or _optimize != -1 or sys.flags.optimize:
        return COMPILE(loader, source, path, _optimize=_optimize)
    code = shared(source, lambda: COMPILE(loader, source, path))
    _imp._fix_co_filename(code, os.fspath(path))
    return code


def scanned_once(module):
    """Hermes 0.19.0 parses each of its tools at each start, to see which to import. Later ones remember that."""
    scan = module._module_registers_tools
    module._module_registers_tools = lambda path: shared(scan.__code__.co_code + path.read_bytes(), lambda: scan(path))


PATCHES = {"asyncio": hurried}
if not os.access("/opt/tests/by_name.pem", os.F_OK):  # or the stand-ins are at the services' own names
    PATCHES |= {"discord.http": rest, "discord.gateway": websocket, "aiohttp.client": without_a_gateway}
    PATCHES |= {"urllib.request": our_own_check, "httpx": openai}
if os.access("/opt/tests/impatient", os.F_OK):  # the benchmark keeps Hermes' own waits
    PATCHES |= {"discord.state": quick_guilds, "cron.scheduler_provider": quick_ticks}
if os.access(BYTECODE, os.F_OK):  # nor do its containers have this
    PATCHES["tools.registry"] = scanned_once
    SourceFileLoader.source_to_code = compiled_once
    gc.set_threshold(50_000)


class Finder:
    @staticmethod
    def find_spec(name, path, target=None):
        if name not in PATCHES or not (spec := PathFinder.find_spec(name, path)):
            return None
        execute = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (execute(module), PATCHES[name](module))
        return spec


sys.meta_path.insert(0, Finder)
