"""`hermes-host logs`: the journal and Hermes' own log files as one stream, by time, with secrets masked."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from hermesctl.base import files, log, output, process, redact
from hermesctl.base.errors import BadInput, Failure
from hermesctl.hermes import agent
from hermesctl.hermes.agent import Agent

_LAST_LINES = 200  # without --since
_FILES = ("agent.log*", "gateway.log*", "errors.log*")  # with those that Hermes has rotated
_DATED = re.compile(r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d),(\d{3}) (.*)")
_SESSION = re.compile(r"(?<=[A-Z]) \[[^\]]*\]")  # which the journal's copy of a line lacks
_SAME_SECONDS = 2
# What hermesctl logs, in a unit or not. A unit's plain output has the same identifier, and another transport.
_OURS = {"SYSLOG_IDENTIFIER": log.IDENTIFIER, "_TRANSPORT": "journal"}


@dataclass(frozen=True)
class _Line:
    at: float
    origin: str
    text: str


def main(since: str | None, *, follow: bool, as_json: bool) -> None:
    hosted, start = agent.hosted(), seconds(since) if since else None
    sources = _Journal(start, is_ours=False), _Journal(start, is_ours=True), _Files(hosted, start or 0)
    secrets, repeats = set[str](), _Repeats()
    most = 0 if since else _LAST_LINES
    for _ in output.rounds(follow=follow):
        found = sorted((line for source in sources for line in source.more()), key=lambda line: line.at)
        lines = list(filter(repeats.is_new, found))
        secrets |= hosted.secrets() if lines else set()
        for line in lines[-most:]:
            text = redact.printable(redact.for_logs(line.text, secrets))
            at = datetime.fromtimestamp(line.at).astimezone()
            entry = {"schema": files.SCHEMA, "at": at.isoformat(), "origin": line.origin, "text": text}
            print(json.dumps(entry) if as_json else f"{at:%Y-%m-%d %H:%M:%S} {line.origin}: {text}")
        sys.stdout.flush()
        most = 0


def seconds(written: str) -> float:
    """Parse a time as systemd does. A bare span, such as 2h, is one in the past."""
    for spelling in (written, f"{written} ago"):
        answer = process.attempt(["systemd-analyze", "timestamp", "--", spelling]).stdout
        if found := re.search(r"UNIX seconds: @([\d.]+)", answer):
            return float(found[1])
    raise BadInput("--since: is no time.\nWrite it like 2h, 08:30, yesterday or '2026-01-31 08:30'.")


class _Journal:
    """The entries of our units, or those that hermesctl has logged. journalctl cannot select both at once."""

    def __init__(self, start: float | None, *, is_ours: bool) -> None:
        self._is_ours = is_ours
        self._position = f"--lines={_LAST_LINES}" if start is None else f"--since=@{int(start)}"

    def more(self) -> Iterator[_Line]:
        matches = ["--priority=info", *map("=".join, _OURS.items())] if self._is_ours else ["--unit=hermes-*"]
        result = process.attempt(["journalctl", "--quiet", "--all", "--output=json", self._position, *matches])
        if result.returncode and "No data available" not in result.stderr:
            raise Failure(f"The journal cannot be read: {process.last_lines(result.stderr, 1)}")
        for entry in map(json.loads, filter(None, result.stdout.split("\n"))):
            self._position, message = f"--after-cursor={entry['__CURSOR']}", entry.get("MESSAGE") or ""
            text = message if isinstance(message, str) else bytes(message).decode(errors="replace")
            origin = str(entry.get("UNIT") or entry.get("_SYSTEMD_UNIT")).partition(".")[0]
            if self._is_ours:  # any user can log under that identifier
                origin = log.IDENTIFIER + ("" if entry.get("_UID") == "0" else "-unprivileged")
            if self._is_ours or any(entry.get(name) != value for name, value in _OURS.items()):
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
                        if dated := _DATED.match(text):  # or it goes on from the line above
                            with suppress(ValueError):
                                at, text = datetime.fromisoformat(f"{dated[1]}.{dated[2]}").timestamp(), dated[3]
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
