"""`scripted serve` runs the server. `scripted say TEXT` writes to the bot as its owner, and prints the reply."""

import json
import sys
import time
import urllib.request
from typing import Any

from . import OWNER, PORT
from .model import SIGNATURE
from .server import Server


def _control(action: str, **arguments: Any) -> Any:
    url, headers = f"http://127.0.0.1:{PORT}/control/{action}", {"Content-Type": "application/json"}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(url, json.dumps(arguments).encode(), headers)) as response:
        return json.load(response)


def main() -> None:
    match sys.argv[1:]:
        case ["serve"]:
            Server(PORT).serve_forever()
        case ["say", *words] if words:
            print(_say(" ".join(words)))
        case _:
            sys.exit("usage: scripted serve | scripted say TEXT")


def _say(text: str) -> str:
    since = _control("telegram/say", text=text, user=OWNER)
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        for message in _control("telegram/sent", since=since):
            # Notices come too. Only a command is answered by Hermes itself.
            if SIGNATURE in message["text"] or text.startswith("/"):
                return str(message["text"])
        time.sleep(0.2)
    sys.exit("No reply within two minutes.\nSee: journalctl -u hermes-gateway")
