"""Hermes' dashboard: its unit's program, the proof of its login, and the host's end of the tunnel."""

import json
import os
import re
import socket
import sys
import threading
import time
from collections.abc import Callable
from typing import NoReturn

from hermesctl.base import log, process, web
from hermesctl.base.errors import Failure
from hermesctl.base.run import Level, Note, Run
from hermesctl.contract import layout
from hermesctl.contract.access_variables import (
    DASHBOARD_HOST,
    DASHBOARD_LOGIN,
    DASHBOARD_PORT,
    DASHBOARD_USER,
    SESSION_TOKEN_MARK,
)
from hermesctl.hermes import agent
from hermesctl.hermes.agent import Agent
from hermesctl.services.gateway import unit

_ADDRESS = f"http://{DASHBOARD_HOST}:{DASHBOARD_PORT}"
_SECONDS_TO_START = 60
_SEE = f"See: journalctl -u {layout.DASHBOARD_UNIT}"


def serve() -> NoReturn:
    environment = (hosted := agent.hosted()).become()
    options = ["--no-open", "--skip-build", f"--host={DASHBOARD_HOST}", f"--port={DASHBOARD_PORT}"]
    os.execve(hosted.launcher, [str(hosted.launcher), "dashboard", *options], environment)


def answer_to_a_stranger(*, waits: bool = True) -> web.Answer:
    """Ask for the config without a login, which must get a 401. With `waits`, allow for a dashboard's start."""
    while not (answer := web.ask(f"{_ADDRESS}/api/config")).status and waits and _is_starting():
        time.sleep(0.3)
    return answer


def why_not_as_declared(hosted: Agent, answer: web.Answer, if_untried: Callable[[], None] = lambda: None) -> str | None:
    """Return what is wrong with the login, given the answer to a stranger. Many logins block the password's test."""
    # Without its login it answers 401 too, but its first page then hands out the token.
    if answer.status == 200 or SESSION_TOKEN_MARK in web.ask(_ADDRESS).body:
        return "The dashboard lets in any program on this host, without a login."
    if answer.status != 401:
        return None
    offered = re.findall(r'"name": ?"([^"]*)"', web.ask(f"{_ADDRESS}/api/auth/providers").body.decode())
    if others := set(offered) - {"basic"}:
        return f"The dashboard also takes a login that nobody declared: {', '.join(sorted(others))}."
    password = hosted.managed_variables().get(DASHBOARD_LOGIN, "").strip()
    login = json.dumps({"provider": "basic", "username": DASHBOARD_USER, "password": password})
    if (answer := web.ask(f"{_ADDRESS}/auth/password-login", body=login)).status not in (200, 429):
        return f"The dashboard refuses the declared password ({answer}), so it may take another."
    if answer.status == 429:
        if_untried()
    return None


def _is_starting() -> bool:
    shown = process.attempt(["systemctl", "show", "-pActiveState,ActiveEnterTimestampMonotonic", layout.DASHBOARD_UNIT])
    status = dict(line.split("=", 1) for line in shown.stdout.splitlines())
    age = time.monotonic() - int(status.get("ActiveEnterTimestampMonotonic", 0)) / 1e6
    return status.get("ActiveState") == "active" and age < _SECONDS_TO_START


def keep_serving(hosted: Agent, run: Run) -> None:
    unit.keep_on(layout.DASHBOARD_UNIT, "the dashboard", run, mends="dashboard.down")
    if not run.changes or run.check:
        return
    answer, notes = answer_to_a_stranger(), [Note("Proved: the dashboard asks for a login, and takes yours.")]
    untried = Note("the dashboard asks for a login, but has had too many for yours to be tried.", Level.WARNING)
    if (why := why_not_as_declared(hosted, answer, lambda: notes.append(untried))) or answer.status != 401:
        process.attempt(["systemctl", "stop", layout.DASHBOARD_UNIT])
        raise Failure(f"{why or f'The dashboard does not answer ({answer}).'} It is stopped. {_SEE}")
    run.note(f"{notes[-1].text} To open it: hermes-host dashboard HOST", level=notes[-1].level)


def relay() -> None:
    """Relay one connection on standard input and output. Unlike ssh's forwarding, this works through the node."""
    try:
        line = socket.create_connection((DASHBOARD_HOST, DASHBOARD_PORT))
    except OSError:
        raise Failure(f"The dashboard does not run. {_SEE}") from None

    def towards_the_dashboard() -> None:
        with log.ignoring(OSError):
            while chunk := os.read(sys.stdin.fileno(), 65536):
                line.sendall(chunk)
            line.shutdown(socket.SHUT_WR)

    threading.Thread(target=towards_the_dashboard, daemon=True).start()
    with log.ignoring(OSError):
        while chunk := line.recv(65536):
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
