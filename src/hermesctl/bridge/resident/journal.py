"""Sending an event to the action log: without secrets, cut to size, and never in the way of a turn."""

import itertools
import json
import logging
import math
import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from hermesctl.base import envfile, files, log, redact
from hermesctl.bridge import api
from hermesctl.bridge.resident import patches
from hermesctl.contract import actions, layout
from hermesctl.contract.desired import Config
from hermesctl.hermes import declared, file_secrets, traffic

_BYTES = 4000  # of an event. Without --all, journalctl shows no field of 4096
_LENGTHS = (3000, 1500, 700, 300, 100, 30)  # of each text among the arguments: the first with which the event fits
_NAME_LENGTH = 80
_SEARCHED, _MARGIN = 8000, 1000  # at each end of a text, so that even a private key across the cut is recognised
_VALUES, _DEPTH = 100, 8
_PATIENCE = 0.2  # seconds, for a journal that is busy. After a failure there is none, until a line gets through
_SECONDS_BETWEEN_NOTES = 10

_process, _numbers, _lock = os.urandom(4).hex(), itertools.count(1), threading.Lock()
_secrets: frozenset[str] = frozenset()  # all that this process has seen
_forms_of = lru_cache(1)(redact.to_look_for)
_is_failing, _noted_at = False, -math.inf


def write(arguments: Any = None, **fields: Any) -> None:
    """Send one `actions.Event`. A line that is lost leaves a gap in the numbers."""
    with _lock, noting_a_loss():  # the lines arrive in the order of their numbers
        number, secrets = next(_numbers), _current_secrets()
        fields = {name: _cut(_masked(value, secrets), _NAME_LENGTH) for name, value in fields.items()}
        event = actions.Event(format=actions.FORMAT, process=_process, number=number, **fields)
        _send(_fitted(event, _masked(arguments, secrets)))


@contextmanager
def noting_a_loss() -> Iterator[None]:
    """Go on after any error, and leave word for the health check: in RAM too, as the disk may be full."""
    global _noted_at
    try:
        yield
    except Exception as error:
        if time.monotonic() - _noted_at > _SECONDS_BETWEEN_NOTES:
            _noted_at = time.monotonic()
            logging.getLogger(__name__).warning("The action log has lost a line: %s", type(error).__name__)
            with patches.noting(traffic.Live) as live, patches.noting(traffic.History) as history:
                live.unlogged_at = history.unlogged_at = int(time.time())


def _send(message: str) -> None:
    global _is_failing
    patience, _is_failing = 0 if _is_failing else _PATIENCE, True
    actions.send(message, patience)
    _is_failing = False


def _fitted(event: actions.Event, arguments: Any) -> str:
    """Return the event as JSON in ASCII, in which no character can end the line or begin a field."""
    as_one_text = (_cut(json.dumps(arguments), length) for length in _LENGTHS)
    for shortened in itertools.chain((_cut(arguments, length) for length in _LENGTHS), as_one_text):
        fields = {name: value for name, value in (vars(event) | {"arguments": shortened}).items() if value is not None}
        if len(message := json.dumps(fields, separators=(",", ":"))) <= _BYTES:
            break
    return message


def _cut(value: Any, length: int) -> Any:
    if isinstance(value, dict):
        return {_cut(name, _NAME_LENGTH): _cut(item, length) for name, item in value.items()}
    if isinstance(value, list):
        return [_cut(item, length) for item in value]
    return actions.cut(value, length) if isinstance(value, str) else value


def _masked(whole: Any, secrets: frozenset[str]) -> Any:
    """Return plain JSON data without secrets, and without what lies too deep or comes after too many values."""
    left = iter(range(_VALUES))

    def visit(value: Any, depth: int, name: str) -> Any:
        if value is None or isinstance(value, bool):
            return value
        if _holds_a_secret(name, value):
            return redact.HIDDEN
        if isinstance(value, dict | list | tuple):
            flags = (each if isinstance(each, str) and each.startswith("--") else "" for each in ("", *value))
            pairs = value.items() if isinstance(value, dict) else zip(flags, value, strict=False)
            # All of a level count before any that lies deeper, so that a long list hides no argument beside it.
            kept = [(str(key), item) for (key, item), _ in zip(pairs, left if depth < _DEPTH else (), strict=False)]
            shown = [(key, visit(item, depth + 1, key)) for key, item in kept]
            shown += [(actions.CUT, actions.CUT)] if len(kept) < len(value) else []
            is_a_mapping = isinstance(value, dict)
            return {_text(key, secrets): item for key, item in shown} if is_a_mapping else [item for _, item in shown]
        text = str(value)
        is_a_number = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
        return value if is_a_number and text not in secrets else _text(text, secrets)

    return visit(whole, 0, "")


def _holds_a_secret(name: str, value: Any) -> bool:
    if name == "key":  # also that of a keyboard, or of a table
        return isinstance(value, str) and redact.is_credential_at([name], value)
    return redact.is_secret_name(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))


def _text(text: str, secrets: frozenset[str]) -> str:
    for secret in _forms_of(secrets):
        text = text.replace(secret, redact.HIDDEN)
    if len(text) <= 2 * _SEARCHED:
        text = redact.in_a_command(text)
    else:  # looking for shapes is slow, and the middle cannot be kept anyway
        start, end = map(redact.in_a_command, (text[:_SEARCHED], text[-_SEARCHED:]))
        text = start[:-_MARGIN] + actions.CUT + end[_MARGIN:]
    return text.encode(errors="backslashreplace").decode()  # a lone surrogate is no text to other programs


def _current_secrets() -> frozenset[str]:
    paths = _files_with_secrets(os.environ.get("HERMES_HOME") or layout.HERMES_HOME)
    return _read_secrets(paths, tuple(map(_changed_at, paths)), frozenset(file_secrets.read()))


@lru_cache(1)
def _files_with_secrets(home: str | Path) -> tuple[Path, ...]:
    return layout.MANAGED / ".env", *(Path(home, name) for name in (".env", "auth.json", "config.yaml"))


def _changed_at(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_ctime_ns
    return 0


@lru_cache(1)
def _read_secrets(paths: tuple[Path, ...], _times: tuple[int, ...], in_files: frozenset[str]) -> frozenset[str]:
    """Do as `Agent.secrets` does, which needs a library that not every release of Hermes has."""
    global _secrets
    config = files.read_record(declared.file_of(Config.part))
    named, plain = config.get("secret_names", ()), config.get("env", {}).items()
    found = {value for name, value in os.environ.items() if redact.is_secret_name(name) and "SESSION" not in name}
    for path in paths[:2]:
        with log.ignoring(Exception):
            variables = envfile.read(path).items() - plain
            found |= {value for name, value in variables if name in named or redact.may_be_secret(name, value)}
    for read in (lambda: files.read_json(paths[2]), lambda: api.load_config()):
        with log.ignoring(Exception):
            found |= redact.credentials_in(read())
    _secrets |= found | in_files
    return _secrets
