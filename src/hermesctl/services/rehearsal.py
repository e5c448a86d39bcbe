"""Starting a rehearsal as the gateway is started, and reusing its result while nothing that it read has changed.

A part whose request has `"self_contained": True` needs no other part but the gate. If only such requests have
changed, only those parts are rehearsed again.
"""

import json
import logging
import os
import stat
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from hermesctl import bridge
from hermesctl.base import files, log, process, record
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract import layout
from hermesctl.hermes.agent import Agent
from hermesctl.services.gateway import running, unit

_MOST_SECONDS = 3600  # for what no file shows, such as a program that the terminal's shell runs
# Those of the gateway's variables that would tie the rehearsal to its process, or to another interpreter.
_NOT_TAKEN = ("NOTIFY_SOCKET", "WATCHDOG_", "INVOCATION_ID", "JOURNAL_STREAM", "PYTHON", "LD_", "HERMES_HOME")


@dataclass(frozen=True)
class _Kept:
    """The record of a result. The long fields are left untyped, as checking them would slow each audit."""

    at: int
    key: str  # a digest of the request, but for its self-contained parts
    requests: Any  # a digest for each of those
    parts: Any
    inputs: Any
    fingerprints: Any


class Rehearsal:
    """A rehearsal, which starts at once. `request` has one entry for each part of `bridge.rehearsal` that is to run."""

    def __init__(self, agent: Agent, request: Data, *, may_reuse: bool = False) -> None:
        self._agent, self._started = agent, time.time_ns()
        self._requests = {name: files.digest(each) for name, each in request.items() if each.get("self_contained")}
        self._key: str | None = None  # of a result that is worth keeping
        if unit.can_lend_its_environment(agent):
            kept = record.entry(_Kept, files.read_record(layout.LAST_REHEARSAL)) if may_reuse else None
            self._answer = self._begin_as_the_unit(request, kept)
        else:
            self._answer = bridge.begin(agent, "rehearsal", request, variables=_of_the_gateway(agent))

    def _begin_as_the_unit(self, request: Data, kept: _Kept | None) -> Future[Data]:
        """Start only as much as the kept result lacks."""
        agent, (prefix, of_the_unit) = self._agent, unit.same_environment_and_its_inputs()
        the_rest = request | dict.fromkeys(self._requests)
        program = _fingerprint(layout.LIBRARY / "archive", is_listed=False)
        key = files.digest([the_rest, prefix, of_the_unit, agent.python(""), program])

        def begin(*parts: str) -> Future[Data]:
            return bridge.begin(agent, "rehearsal", {name: request[name] for name in parts}, prefix=prefix)

        is_recent = kept and kept.key == key and 0 <= self._started - kept.at < _MOST_SECONDS * 10**9
        if not (kept and is_recent and _are_unchanged(agent, kept)):
            self._key = key if "dependencies" in request else None
            return begin(*request)
        changed = [name for name, digest in self._requests.items() if kept.requests[name] != digest]
        if not changed:
            return process.in_a_thread(lambda: {"parts": kept.parts})
        self._key = key
        # In a fork, as it may have to start Hermes a second time, when the audit has only the agent's rights.
        return process.in_a_fork(partial(_renewed, kept, changed, begin, list(request)))

    def part(self, name: str) -> Data:
        return dict(bridge.checked(self._answer.result()["parts"][name]))

    def keep(self) -> None:
        """Store a result that is worth it, in a place where only root can write."""
        if not (self._key and self._answer.done()) or self._answer.exception():
            return
        answer = self._answer.result()
        parts, inputs = answer["parts"], answer.get("inputs", {})
        if any("failure" in each for each in parts.values()) or parts["dependencies"]["terminal"]:
            return
        if parts["dependencies"]["backend"] != "local":  # no file says whether Docker is up
            return
        fingerprints = _fingerprints(self._agent, inputs)
        # A file that changed meanwhile may have been read before the change. File times lag the clock by a tick.
        if not any(each and each[0] > self._started - 20_000_000 for each in fingerprints):
            kept = _Kept(answer.get("at", self._started), self._key, self._requests, parts, inputs, fingerprints)
            with log.ignoring(Failure):  # on a full disk the audit goes on
                files.write(layout.LAST_REHEARSAL, json.dumps(vars(kept)), 0o600)


def _renewed(kept: _Kept, changed: list[str], begin: Callable[..., Future[Data]], every_part: list[str]) -> Data:
    """Return the earlier result, of the same age, with these parts as they are now. Each run of a job changes one.

    Only a clean result is taken. A fault may be for lack of what another part loads, such as a plugin's toolset.
    """
    needed = {"gate", *changed, *(name.partition("@")[2] for name in changed)}  # NAME@declared runs after `declared`
    new = begin(*(name for name in every_part if name in needed)).result()
    if any("failure" in each or each.get("has_faults") for each in new["parts"].values()):
        return begin(*every_part).result()
    inputs = kept.inputs | {name: listed or kept.inputs.get(name, False) for name, listed in new["inputs"].items()}
    return {"at": kept.at, "parts": kept.parts | {name: new["parts"][name] for name in changed}, "inputs": inputs}


def _of_the_gateway(agent: Agent) -> dict[str, str]:
    """Return the gateway's variables, of which some may stand in no file. The launcher is about to become it."""
    found = [each.variables for each in running.gateways() if each.home.resolve() == agent.home.resolve()]
    is_launcher = agent.is_hosted and os.environ.get("RUNTIME_DIRECTORY") == str(layout.GATEWAY_RUNTIME)
    variables = found[0] if found else dict(os.environ) if is_launcher else {}
    return {name: value for name, value in variables.items() if name and not name.startswith(_NOT_TAKEN)}


def _are_unchanged(agent: Agent, kept: _Kept) -> bool:
    """Compare a listed folder by its entries alone. Its time moves whenever Hermes saves a file there."""
    pairs = zip(kept.inputs.values(), _fingerprints(agent, kept.inputs), kept.fingerprints, strict=True)
    return all(
        now == then or (is_listed and now and then and stat.S_ISDIR(now[2]) and now[1:] == then[1:])
        for is_listed, now, then in pairs
    )


def _fingerprints(agent: Agent, inputs: dict[str, bool]) -> list[list[Any] | None]:
    with agent.acting():
        return [_fingerprint(name, is_listed=is_listed) for name, is_listed in inputs.items()]


def _fingerprint(path: Path | str, *, is_listed: bool) -> list[Any] | None:
    """Return what shows a change of a file. The first number is the time of the last change that matters."""
    try:
        found = os.stat(path)  # noqa: PTH116 - there are thousands
        identity = [found.st_ino, found.st_mode, found.st_uid, found.st_gid]
        if not stat.S_ISDIR(found.st_mode):
            return [found.st_ctime_ns, *identity]
        # Hermes writes into its home all the time, and sets the mode of its folders anew at each start.
        # Only the entries matter, and only if they were read.
        if is_listed:
            with os.scandir(path) as listing:
                entries = sorted((each.name, each.is_dir(), each.is_symlink()) for each in listing)
            return [found.st_mtime_ns, *identity, files.digest(entries)]
        return [0, *identity]
    except (FileNotFoundError, NotADirectoryError):
        pass
    except (OSError, ValueError) as error:
        logging.getLogger(__name__).debug("An input of the rehearsal cannot be read: %s", error)
    return None
