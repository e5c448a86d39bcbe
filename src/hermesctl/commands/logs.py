"""`hermes-host logs`: the journal and Hermes' own log files as one stream, by time, with secrets masked."""

import json
import os
import re
import select
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from hermesctl.base import files, process, redact
from hermesctl.base.errors import BadInput, Failure
from hermesctl.hermes import agent
from hermesctl.hermes.agent import Agent

_LAST_LINES = 200  # without --since
_FILES = ("agent.log*", "gateway.log*", "errors.log*")  # with those that Hermes has rotated
_STAMPED = re.compile(r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d),(\d{3}) (.*)")
_SESSION = re.compile(r"(?<=[A-Z]) \[[^\]]*\]")  # which the journal's copy of a line lacks
_SAME_SECONDS = 2


@dataclass(frozen=True)
class _Line:
    at: float
    origin: str
    text: str


def main(since: str | None, *, follow: bool, as_json: bool) -> None:
    signal.signal(signal.SIGPIPE, lambda *_: os._exit(0))  # the reader has had enough, as in `logs | head`
    hosted, start = agent.hosted(), _seconds(since) if since else None
    journal, own, secrets, repeats = _Journal(start), _Files(hosted, start or 0), set[str](), _Repeats()
    most = 0 if since else _LAST_LINES
    listener = select.poll()
    listener.register(sys.stdout, 0)  # its only events are the end of the reader
    while True:
        lines = [
            line for line in sorted([*journal.more(), *own.more()], key=lambda line: line.at) if repeats.is_new(line)
        ]
        secrets |= hosted.secrets() if lines else set()
        for line in lines[-most:]:
            text = redact.printable(redact.for_logs(line.text, secrets))
            at = datetime.fromtimestamp(line.at).astimezone()
            entry = {"schema": files.SCHEMA, "at": at.isoformat(), "origin": line.origin, "text": text}
            print(json.dumps(entry) if as_json else f"{at:%Y-%m-%d %H:%M:%S} {line.origin}: {text}")
        sys.stdout.flush()
        most = 0
        if not follow or listener.poll(1000):
            return


def _seconds(written: str) -> float:
    """As systemd reads a time. A bare span, such as 2h, is one in the past."""
    for spelling in (written, f"{written} ago"):
        answer = process.attempt(["systemd-analyze", "timestamp", "--", spelling]).stdout
        if found := re.search(r"UNIX seconds: @([\d.]+)", answer):
            return float(found[1])
    raise BadInput("--since: is no time.\nWrite it like 2h, 08:30, yesterday or '2026-01-31 08:30'.")


class _Journal:
    def __init__(self, start: float | None) -> None:
        self._position = f"--lines={_LAST_LINES}" if start is None else f"--since=@{int(start)}"

    def more(self) -> Iterator[_Line]:
        command = ["journalctl", "--quiet", "--all", "--output=json", "--unit=hermes-*", self._position]
        result = process.attempt(command)
        if result.returncode and "No data available" not in result.stderr:
            raise Failure(f"The journal cannot be read: {process.last_lines(result.stderr, 1)}")
        for entry in map(json.loads, filter(None, result.stdout.split("\n"))):
            self._position, message = f"--after-cursor={entry['__CURSOR']}", entry.get("MESSAGE") or ""
            text = message if isinstance(message, str) else bytes(message).decode(errors="replace")
            origin = str(entry.get("UNIT") or entry.get("_SYSTEMD_UNIT")).partition(".")[0]
            yield _Line(int(entry["__REALTIME_TIMESTAMP"]) / 1e6, origin, text)


class _Files:
    def __init__(self, hosted: Agent, start: float) -> None:
        self._hosted, self._start = hosted, start
        self._read: dict[int, tuple[int, float]] = {}  # by inode, which a rotated file keeps: how far, and until when

    def more(self) -> list[_Line]:
        found, known, self._read = list[_Line](), self._read, {}
        with self._hosted.acting():
            for path in (path for name in _FILES for path in sorted((self._hosted.home / "logs").glob(name))):
                with suppress(FileNotFoundError):
                    if not path.is_file() or (state := path.stat()).st_mtime < self._start:
                        continue
                    offset, at = known.get(state.st_ino, (0, 0))
                    with path.open("rb") as stream:
                        stream.seek(offset if offset <= state.st_size else 0)
                        *whole, begun = stream.read().split(b"\n")
                        offset = stream.tell() - len(begun)
                    for text in (line.decode(errors="replace") for line in whole):
                        if stamped := _STAMPED.match(text):  # or it goes on from the line above
                            with suppress(ValueError):
                                at, text = datetime.fromisoformat(f"{stamped[1]}.{stamped[2]}").timestamp(), stamped[3]
                        if at >= self._start:
                            found.append(_Line(at, path.name.partition(".")[0] + ".log", text))
                    self._read[state.st_ino] = offset, at
        return found


class _Repeats:
    """Hermes writes a warning to as many as three files and to the journal."""

    def __init__(self) -> None:
        self._last: dict[str, _Line] = {}

    def is_new(self, line: _Line) -> bool:
        key = _SESSION.sub("", line.text.strip(), count=1)
        if (last := self._last.get(key)) and last.origin != line.origin and abs(line.at - last.at) < _SAME_SECONDS:
            return False
        if len(self._last) > 10_000:
            self._last.clear()
        self._last[key] = line
        return bool(key)
