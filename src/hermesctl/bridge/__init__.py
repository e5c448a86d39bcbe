"""The only way into Hermes' internals: a call in Hermes' own interpreter, JSON in and out.

This module is the caller's side. The others in the package run inside Hermes' interpreter.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hermesctl.base import process
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data

if TYPE_CHECKING:
    from hermesctl.hermes.agent import Agent

# Appended to the path, so that nothing of ours can shadow a module of Hermes.
_START = "import sys; sys.path.append(sys.argv[-2]); from hermesctl.bridge.serve import main; main(sys.argv[-1])"


def call(agent: "Agent", name: str, request: Data, **options: Any) -> Data:
    return begin(agent, name, request, **options)()


def begin(
    agent: "Agent",
    name: str,
    request: Data,
    *,
    prefix: Sequence[str] = (),
    timeout: float = 180,
    variables: Mapping[str, str] | None = None,
) -> Callable[[], Data]:
    """Start `hermesctl.bridge.<name>.answer(request)`: as the agent, or through a `prefix` that sees to that."""
    command = [*prefix, *agent.python(_START), str(Path(__file__).parents[2]), name]
    with nullcontext() if prefix else agent.acting():
        env = None if prefix else {**agent.environment(), **(variables or {})}
        wait = process.start(command, stdin=json.dumps(request, default=str), timeout=timeout, env=env)

    def answer() -> Data:
        result = wait()
        try:
            reply: Data = json.loads(result.stdout)
        except ValueError:
            raise Failure(f"Hermes' interpreter gave no answer:\n{process.last_lines(result.stderr, 3)}") from None
        if "failure" in reply:
            raise Failure(reply["failure"])
        return reply

    return answer
