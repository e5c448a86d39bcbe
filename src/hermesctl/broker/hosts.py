"""Which hosts the agent may reach under `public: closed`, and what the action log gets of that."""

import itertools
import json
import os
import socket
import time
from contextlib import suppress
from dataclasses import asdict
from ipaddress import ip_address, ip_network

from hermesctl.base import files, log
from hermesctl.contract import actions, broker
from hermesctl.contract.desired import Destination, Gateway
from hermesctl.hermes import declared

_QUIET_SECONDS = 600  # in which the same line is not logged again
_MOST_REMEMBERED = 2000

_process, _numbers = os.urandom(4).hex(), itertools.count(1)
_logged_at: dict[tuple[object, ...], float] = {}


def allowed_target(allow: list[Destination], name: str | None, address: str, port: int) -> str | None:
    """Return where to connect, or None. A name is only the caller's claim, so it is dialled in place of the address.

    In a protocol without names, such as SSH, the address must be that of an allowed host. This may wait for DNS.
    """
    hosts = [each.host.lower() for each in allow if each.port in (None, port)]
    if name and any(broker.matches(host, name) for host in hosts):
        return name
    for host in hosts:
        try:
            if ip_address(address) in ip_network(host, strict=False):
                return address
        except ValueError:
            with suppress(socket.gaierror, UnicodeError):
                if not (name or host.startswith("*")) and address in (
                    each[4][0] for each in socket.getaddrinfo(host, port)
                ):
                    return address
    return None


def note(host: str, port: int, how: str, *, is_refused: bool = False) -> None:
    """Log a connection. Nothing of a request is in the line, as a path or a query may hold anything."""
    now, line = time.monotonic(), (host, port, how)
    if now < _logged_at.get(line, -_QUIET_SECONDS) + _QUIET_SECONDS:
        return
    with log.ignoring(OSError):  # the gap in the numbers shows the loss
        if files.read_record(declared.file_of(Gateway.part)).get("action_days"):
            event = actions.Event(
                format=actions.FORMAT,
                event="outcome",
                process=_process,
                number=next(_numbers),
                source=actions.BROKER,
                tool="connect",
                arguments={"host": host[:255], "port": port, "reason" if is_refused else "how": how[:500]},
                status="blocked" if is_refused else "ok",
            )
            actions.send(json.dumps({name: value for name, value in asdict(event).items() if value is not None}), 0.2)
            _logged_at[line] = now
    if len(_logged_at) > _MOST_REMEMBERED:
        del _logged_at[next(iter(_logged_at))]
