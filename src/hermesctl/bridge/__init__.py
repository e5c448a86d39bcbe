"""The only way into Hermes' internals: a call in Hermes' own interpreter, JSON in and out.

This module is the caller's side. The others in the package run inside Hermes' interpreter.
"""

import json
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hermesctl.base import process
from hermesctl.base.errors import Failure, Incompatible
from hermesctl.base.files import Data
from hermesctl.bridge import api

if TYPE_CHECKING:
    from hermesctl.hermes.agent import Agent

SECONDS = 180  # for a call, unless it has a limit of its own

# Appended to the path, so that nothing of ours can shadow a module of Hermes.
_START = "import sys; sys.path.append(sys.argv[-2]); from hermesctl.bridge.serve import main; main(sys.argv[-1])"


def call(agent: "Agent", name: str, request: Data, **options: Any) -> Data:
    return begin(agent, name, request, **options).result()


def begin(
    agent: "Agent",
    name: str,
    request: Data,
    *,
    prefix: Sequence[str] = (),
    timeout: float = SECONDS,
    variables: Mapping[str, str] | None = None,
) -> Future[Data]:
    """Start `hermesctl.bridge.<name>.answer(request)`: as the agent, or through a `prefix` that sees to that."""
    words = [*prefix, *command(agent, name)]
    with nullcontext() if prefix else agent.acting():
        env = None if prefix else {**agent.environment(), **(variables or {})}
        running = process.start(words, stdin=json.dumps(request, default=str), timeout=timeout, env=env)
    return process.then(running, lambda result: answer_in(result.stdout, result.stderr))


def answer_in(output: str, errors: str = "") -> Data:
    try:
        reply: Data = json.loads(output)
    except ValueError:
        raise Failure(f"Hermes' interpreter gave no answer:\n{process.last_lines(errors, 3)}") from None
    return checked(reply)


def checked(reply: Data) -> Data:
    """Return the reply, or raise the failure that it reports."""
    if "failure" in reply:
        kind = api.Missing if reply.get("is_missing") else Incompatible if reply.get("is_incompatible") else Failure
        raise kind(reply["failure"])
    return reply


def command(agent: "Agent", name: str) -> list[str]:
    return [*agent.python(_START), str(Path(__file__).parents[2]), name]
