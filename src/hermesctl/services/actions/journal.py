"""The events of the action log, from journalctl. Only the fields that journald itself adds are believed."""

import json
import math
import re
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple, get_args

from hermesctl.base import redact
from hermesctl.base.files import Data
from hermesctl.broker.settings import LIVE, TRIAL
from hermesctl.contract import actions
from hermesctl.contract.actions import Event
from hermesctl.services.actions import store

# One file at a time, as each that journalctl opens takes 2 MB of memory.
# Without --all, journalctl leaves out a field of 4096 bytes or more, which only the agent would send.
_JOURNALCTL = (
    *("journalctl", "--file=-", "--quiet", "--output=json"),
    "--output-fields=MESSAGE,SYSLOG_IDENTIFIER,N_DROPPED,_TRANSPORT,_PID,_SYSTEMD_UNIT",
)
_PLACE = re.compile(r'"(__CURSOR|__REALTIME_TIMESTAMP)" ?: ?"([^"]+)"')
_BATCH_BYTES = 4_000_000  # journalctl keeps in memory all that it has read, so another takes over after this much
_LONGEST_LINE, _LONGEST_NAME, _DEEPEST = 32_000, 200, 30
_MOST_WRITERS, _MOST_SEARCHES = 5000, 200
_KINDS = get_args(Event.__annotations__["event"])
_NAMES = [each.name for each in fields(Event) if each.type == str | None]
_BROKERS = (f"{LIVE}.service", f"{TRIAL}.service")
_SOURCE = re.compile(r"(?!(?i:broker|node|journald?)\Z)[\w.-]+|cron:.+", re.ASCII | re.DOTALL)

Writer = tuple[str, str, str]  # the boot and the process id, which are journald's, and the process's own name


class Entry(NamedTuple):
    at: float
    writer: Writer
    unit: str | None
    size: int
    event: Event
    arguments: str  # the event's, as JSON, which can take a twentieth of the memory


class Loss(NamedTuple):
    at: float
    kind: str
    lines: int = 0


class Journal:
    def __init__(self, since: float, *, is_cut: bool) -> None:
        # With `is_cut`, the lines just before the first one that we get have been removed.
        self._since = self._at = since
        self._read: dict[str, tuple[int, str]] = {}  # by file: how many entries it had, and where to go on
        self._searches_left = 0 if is_cut else _MOST_SEARCHES
        self._numbers: dict[Writer, int] = {}
        self._known: set[str] = set()  # also those that have been rotated while we follow the log
        self._secrets: list[str] = []
        self._is_damaged = self._was_damaged = False
        self._files: dict[Path, store.Header] = {}

    def more(self, secrets: Callable[[], set[str]]) -> Iterator[Entry | Loss]:
        """Yield what has been written since the last call."""
        self._files, self._is_damaged = store.listed(), store.has_a_damaged_header()
        for path, header in self._files.items():
            entries, position = self._read.get(header.name, (0, f"--since=@{self._since:.6f}"))
            has_more = header.entries > entries and header.last_microsecond / 1e6 >= self._since
            if has_more:
                self._known |= secrets()
                self._secrets = redact.to_look_for(self._known)
            while has_more:
                read = 0
                for found, size in self._entries(path, position):
                    yield from self._understand(found, size)
                    position = f"--after-cursor={found['__CURSOR']}"
                    if (read := read + size) >= _BATCH_BYTES:
                        break
                has_more = read >= _BATCH_BYTES
            self._read[header.name] = header.entries, position
        if self._is_damaged and not self._was_damaged:
            self._was_damaged = True
            yield Loss(self._at, "damaged")

    def _entries(self, path: Path, *selection: str) -> Iterator[tuple[Data, int]]:
        """Yield each entry with its size. Of one that is too long to be ours, yield only its time and its cursor."""
        with (
            store.opened(path, self._files[path]) as file,
            subprocess.Popen(
                [*_JOURNALCTL, *selection],
                stdin=file or subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                encoding="utf-8",
                errors="replace",
            ) as child,
        ):
            assert child.stdout
            while line := child.stdout.readline(_LONGEST_LINE):
                found = json.loads(line) if line.endswith("\n") else {}
                while not line.endswith("\n") and (more := child.stdout.readline(_LONGEST_LINE)):
                    found.update(_PLACE.findall(line := line[-_LONGEST_LINE:] + more))
                if found:
                    yield found, len(line)
        self._is_damaged |= bool(child.returncode)

    def _understand(self, found: Data, size: int) -> Iterator[Entry | Loss]:
        self._at = at = int(found["__REALTIME_TIMESTAMP"]) / 1e6
        if found.get("_TRANSPORT") == "driver":  # journald's own notice
            if dropped := found.get("N_DROPPED"):
                yield Loss(at, "suppressed", int(dropped))
        elif sent := _sent(found):
            event = self._event(sent)
            if found.get("_SYSTEMD_UNIT") in _BROKERS:  # to which journald bears witness
                event = replace(event, source=actions.BROKER)
            writer = (found["_BOOT_ID"], found.get("_PID") or "", event.process)
            last = self._numbers.pop(writer, None)
            if last is None:
                last = self._last_number(writer) if event.number > 1 else 0
            if last is not None and event.number > last + 1:
                yield Loss(at, "gap", event.number - last - 1)
            self._numbers[writer] = event.number
            if len(self._numbers) > _MOST_WRITERS:
                del self._numbers[next(iter(self._numbers))]
                self._searches_left = 0  # it would find a number from before those that we have seen
            arguments = json.dumps(self._clean(sent["arguments"])) if "arguments" in sent else "null"
            yield Entry(at, writer, found.get("_SYSTEMD_UNIT"), size, event, arguments)
        else:
            yield Loss(at, "unreadable", 1)

    def _last_number(self, writer: Writer) -> int | None:
        """Return the number of the writer's last line before the time that was asked for, if that can be known."""
        last = ("--reverse", "--lines=1", f"--until=@{self._since:.6f}", f"_BOOT_ID={writer[0]}", f"_PID={writer[1]}")
        for path in (
            path for path, each in reversed(self._files.items()) if each.first_microsecond / 1e6 < self._since
        ):
            if not (self._searches_left and writer[1]):
                return None
            self._searches_left -= 1
            for sent in filter(None, [_sent(found) for found, _ in self._entries(path, *last)]):
                return event.number if (event := self._event(sent)).process == writer[2] else 0
        return 0 if self._searches_left else None

    def _event(self, sent: Data) -> Event:
        """Return the event with its secrets masked, without its arguments and any field of the wrong type."""
        source, number, code, usd = self._name(sent.get("source")), *map(sent.get, ("number", "exit_code", "usd"))
        names: Data = {name: self._name(sent[name]) for name in _NAMES if name in sent}
        return Event(
            format=actions.FORMAT,
            event=sent["event"],
            process=self._name(sent.get("process")) or "",
            number=number if type(number) is int and 0 < number < 2**32 else 0,
            source=source if source and _SOURCE.fullmatch(source) else "unknown",
            exit_code=code if type(code) is int and abs(code) < 2**32 else None,
            usd=usd if isinstance(usd, int | float) and usd is not True and 0 <= usd < 1e6 else None,
            **names,
        )

    def _name(self, value: Any) -> str | None:
        return self._masked(value)[:_LONGEST_NAME] if isinstance(value, str) else None

    def _masked(self, text: str) -> str:
        for secret in self._secrets if len(text) >= redact.SHORTEST_SECRET else ():
            if secret in text:
                text = text.replace(secret, redact.HIDDEN)
        return text

    def _clean(self, value: Any, depth: int = 0) -> Any:
        """Return the value without secrets, and without what another reader of JSON would refuse."""
        if isinstance(value, str):
            return self._masked(value)
        if depth > _DEEPEST:
            return "[cut]"
        if isinstance(value, dict):
            return {self._masked(key): self._clean(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list):
            return [self._clean(item, depth + 1) for item in value]
        text = self._masked(str(value))
        return text if text != str(value) or (isinstance(value, float) and not math.isfinite(value)) else value


def _sent(found: Data) -> Data | None:
    """Return the entry's message, if it has the form of an event."""
    try:
        sent: Data = json.loads(found["MESSAGE"])
        is_ours = (found["SYSLOG_IDENTIFIER"], sent["format"]) == (actions.IDENTIFIER, actions.FORMAT)
        return sent if is_ours and sent["event"] in _KINDS else None
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
