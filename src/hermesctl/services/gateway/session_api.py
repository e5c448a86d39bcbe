"""The listener for local clients that a gateway opens from Hermes 0.22.5, on a loopback port that the kernel chose.

It serves every session and the dashboard's whole API. A client is meant to get in only with a ticket from the
gateway's control socket, which belongs to the agent's user.
"""

import json
import socket
import struct
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

from hermesctl.base import files, log, process
from hermesctl.base.errors import Failure
from hermesctl.contract.access_variables import SESSION_TOKEN_MARK

Address = tuple[str, int]

_SECONDS = 15  # the gateway loads the API's code at the first request
_NO_ANSWER = (OSError, ValueError, LookupError, TypeError, AttributeError)
_UPGRADED, _NOT_FOUND, _NOT_READY, _REFUSALS = 101, 404, 503, {401, 403}
_PRIVATE = {"/api/config": "reads the config", "/api/env": "lists the keys", "/api/sessions": "reads the chats"}
_WEBSOCKET = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
_WEBSOCKET["Sec-WebSocket-Key"] = "A" * 22 + "=="


def address(home: Path, gateway: int) -> Address | None:
    """Return the address that this very process announces. `hermes gateway ensure` would tell too, but starts one."""
    with socket.socket(socket.AF_UNIX) as line, log.ignoring(*_NO_ANSWER):
        line.settimeout(_SECONDS)
        line.connect(str(_control_socket(home)))
        peer, _, _ = struct.unpack("3i", line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        line.sendall(b'{"verb": "identify", "id": 1, "protocol": 1}\n')
        origin = urlsplit(json.loads(line.makefile("rb").readline(1_000_000))["result"]["api_origin"])
        if peer == gateway and origin.hostname and origin.port:
            return origin.hostname, origin.port
    return None


def open_to_strangers(home: Path, listener: Address) -> list[str]:
    """Return what a program of any other local user can do. Only a listener that refuses one counts as closed."""
    statuses = {path: _ask(listener, path)[0] for path in _PRIVATE}
    can_do = [_PRIVATE[path] for path, status in statuses.items() if status < 300]
    if (upgrade := _ask(listener, "/api/ws", _WEBSOCKET)[0]) == _UPGRADED:
        can_do.append("opens a session")
    if SESSION_TOKEN_MARK in _ask(listener, "/")[1]:
        can_do.append("gets the session token from the first page")
    if _control_socket(home).stat().st_mode & 0o022:
        can_do.append("may ask the control socket for a ticket")
    answers = {upgrade, *statuses.values()}
    # An error may come from behind the gate. A path that is gone says nothing, so one refusal must be seen.
    # The WebSocket's does not count, as the server also answers 403 for one that does not exist.
    if not can_do and not (_REFUSALS & {*statuses.values()} and answers <= {*_REFUSALS, _NOT_FOUND}):
        said = ", ".join(map(str, sorted(answers)))
        raise Failure(f"The gateway's listener on port {listener[1]} neither serves nor refuses us (HTTP {said}).")
    return can_do


def _control_socket(home: Path) -> Path:
    """Return the socket's path. Hermes puts it elsewhere if the home's path is too long for one."""
    usual = home / "gateway.sock"
    return usual if usual.exists() else Path(files.read_text(home / "gateway.sock.path").strip())


def _ask(listener: Address, path: str, headers: dict[str, str] | None = None) -> tuple[int, bytes]:
    def once() -> tuple[int, bytes] | None:
        with closing(HTTPConnection(*listener, timeout=_SECONDS)) as line, log.ignoring(OSError, HTTPException):
            line.request("GET", path, headers=headers or {})
            if (response := line.getresponse()).status != _NOT_READY:
                return response.status, response.read(1_000_000)
        return None

    if answer := process.poll(once, _SECONDS, 0.3):
        return answer
    raise Failure(f"The gateway's listener on port {listener[1]} is not ready, so whom it lets in is not known.")
