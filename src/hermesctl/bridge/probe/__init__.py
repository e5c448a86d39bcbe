"""One turn for each slot of the chain, run by Hermes itself. A full one has the agent's real prompt and tools.

Hermes is imported once, and each slot gets a forked process: with its own view of the config, no other model to fall
back on, and a clean end when it hangs.
"""

import json
import os
import select
import signal
import time
from typing import NoReturn

from hermesctl.base.files import Data
from hermesctl.bridge import api
from hermesctl.bridge.probe import agents, overlay
from hermesctl.bridge.probe.turn import PATIENCE, Turn
from hermesctl.bridge.serve import describe


def before_hermes(request: Data) -> None:
    """Show Hermes, at each path of `files`, the text that the request has for it."""
    overlay.set_up()
    for path, text in {**request["files"], request["config_file"]: request["slots"][0]["config"]}.items():
        overlay.show(path, text.encode())


def answer(request: Data) -> Data:
    with agents.prepared(is_full=request["is_full"]):
        running = [_start(request, slot) for slot in request["slots"]]
        deadline = time.monotonic() + PATIENCE * request["timeout"] + 5  # each ends itself before that
        return {"outcomes": [_collect(pid, pipe, deadline) for pid, pipe in running]}


def _start(request: Data, slot: Data) -> tuple[int, int]:
    reading, writing = os.pipe()
    if pid := os.fork():
        os.close(writing)
        return pid, reading

    def finish(outcome: Data) -> NoReturn:
        with os.fdopen(writing, "w") as pipe:
            json.dump(outcome, pipe, default=str)
        os._exit(0)

    turn = Turn(finish, request["timeout"], is_full=request["is_full"])
    try:
        overlay.show(request["config_file"], slot["config"].encode())
        turn.run(agents.for_slot(slot, lambda: turn.end(refresh_due=True), is_full=request["is_full"]))
    except agents.NoCredential as error:
        turn.end(unresolved=describe(error))
    except BaseException as error:
        if isinstance(missing := api.as_missing(error), api.Missing):
            turn.end(missing=str(missing))
        turn.end(refused=describe(error))


def _collect(pid: int, pipe: int, deadline: float) -> Data:
    outcome: Data = {"timeout": True}
    with os.fdopen(pipe) as stream:
        if select.select([stream], [], [], max(0, deadline - time.monotonic()))[0]:
            outcome = json.loads(stream.read() or '{"error": "Hermes crashed"}')
    os.kill(pid, signal.SIGKILL)
    if "missing" in outcome:
        raise api.Missing(outcome["missing"])
    return outcome
