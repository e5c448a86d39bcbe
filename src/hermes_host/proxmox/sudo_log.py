"""Read sudo's own log of the agents' accounts on a node, and print one JSON object for each command.

This file runs on the node, as root, with Python's standard library alone. The workstation sends it along.
sudo 1.9.13 writes JSON only as one indented object, which it reopens for each record, so records are cut out by line.
"""

import gzip
import json
import re
import select
import signal
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

LOGS = Path("/var/log/hermes-grant")
RULES = Path("/etc/sudoers.d")
NO_LOG, NO_GRANT, DAMAGED = 3, 4, 5  # exit statuses
_END = 8000  # of a long command. Far more than is shown, so that a secret is whole when the workstation masks it
_PATIENCE = 2  # seconds after which a follower hears of a command that has not ended
_START = re.compile(rb'"(accept|reject|alert|exit)": ?\{')


class Log:
    """The commands of one account, put together from sudo's records of their start and their end."""

    def __init__(self, account: str, since: float) -> None:
        self.account, self.since, self.is_damaged = account, since, False
        self.path = LOGS / f"{account}.log"
        self._commands: dict[str, dict[str, Any]] = {}
        self._untold: dict[str, dict[str, Any]] = {}
        self._record: list[bytes] = []
        self._rest = b""  # of a line that sudo is still writing

    def read_rotated(self) -> None:
        rotated = [(path.stat().st_mtime, path) for path in LOGS.glob(f"{self.path.name}[.-]*")]
        for _, path in sorted(each for each in rotated if each[0] >= self.since):
            try:
                with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
                    self.read(stream)
            except (OSError, EOFError):
                self.is_damaged = True

    def read(self, stream: Iterable[bytes]) -> None:
        for part in stream:
            line, self._rest = (self._rest + part, b"") if part.endswith(b"\n") else (b"", self._rest + part)
            if line.startswith(b'{"'):  # later releases of sudo write one line for each record
                self._add(line)
            elif _START.fullmatch(line.strip()):
                self.is_damaged |= bool(self._record)
                self._record = [line]
            elif self._record and line:
                self._record.append(line)
                if line.startswith(b"    }"):
                    self._add(b"{" + b"".join(self._record[:-1]) + b"}}")
                    self._record = []

    def _add(self, text: bytes) -> None:
        try:
            ((kind, record),) = json.loads(text.decode(errors="replace"), strict=False).items()
            uuid, at = record.get("uuid"), record["server_time"]
            moment = at["seconds"] + at["nanoseconds"] / 1e9
            if kind == "exit" and uuid in self._commands:
                ending = getattr(signal, f"SIG{record.get('signal')}", 0)
                code = 128 + ending if ending else record.get("exit_value")
                self._untold[uuid] = self._commands.pop(uuid) | {"status": "ok" if code == 0 else "error", "code": code}
            elif kind != "exit" and moment >= self.since and (words := record.get("runargv")):
                # The agent chooses the first word. What sudo has run, or refused to, is the command.
                program = re.sub(r"^/usr/s?bin/(?=pct$|pvesh$)", "", record.get("command", words[0]))
                line = "\0".join([program, *words[1:]])
                words = (line if len(line) <= 2 * _END else f"{line[:_END]}[cut]{line[-_END:]}").split("\0")
                status = "started" if kind == "accept" else "refused"
                command = {"time": moment, "account": self.account, "words": words, "status": status, "code": None}
                self._commands[uuid] = self._untold[uuid] = command
        except (ValueError, LookupError, TypeError, AttributeError):
            self.is_damaged = True

    def news(self, started_before: float = float("inf")) -> list[dict[str, Any]]:
        """Return the commands that are new, or have ended, since the last call."""
        due = [
            key for key, each in self._untold.items() if each["status"] != "started" or each["time"] < started_before
        ]
        return [self._untold.pop(key) for key in due]

    def follow(self) -> Iterator[None]:
        """Read what has been added at each step, also across a rotation."""
        while True:
            with suppress(FileNotFoundError), self.path.open("rb") as stream:
                opened = Path(f"/dev/fd/{stream.fileno()}")
                while self.path.exists() and opened.samefile(self.path):
                    self.read(stream)
                    yield
                self.read(stream)
            yield


def _print(commands: Iterable[dict[str, Any]]) -> None:
    for command in sorted(commands, key=lambda each: each["time"]):
        print(json.dumps(command))
    sys.stdout.flush()


def main(mode: str, since: str, account: str = "") -> int:
    """Print the commands of an account, or of all. In the mode `follow`, go on until the standard input closes."""
    accounts = [account] if account else sorted({path.name.partition(".")[0] for path in LOGS.glob("*.log*")})
    logs = [Log(each, float(since)) for each in accounts]
    followers = [log.follow() for log in logs]
    for log, follower in zip(logs, followers, strict=True):
        log.read_rotated()
        next(follower)
    _print(command for log in logs for command in log.news())
    rules = list(RULES.glob(f"hermes-grant-{account or '*'}"))
    if not all("logfile=" in rule.read_text() for rule in rules):
        return NO_LOG
    if account and not rules and not any(LOGS.glob(f"{account}.log*")):
        return NO_GRANT
    while mode == "follow" and not select.select([sys.stdin], [], [], 0.3)[0]:
        for follower in followers:
            next(follower)
        _print(command for log in logs for command in log.news(time.time() - _PATIENCE))
    return DAMAGED if any(log.is_damaged for log in logs) else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
