"""The models to which `/model` has pinned chats, and our record of the pins that a new primary releases.

A running gateway holds its chats in memory and writes them all back, so only the gateway can drop a pin.
It does so before it next chooses a model: see `bridge.resident.chat_pins`.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from hermesctl.base import files, log, record
from hermesctl.base.files import Data
from hermesctl.hermes import database

# Each chat has a row, and few have a pin.
_ROWS = """
SELECT session_key, CASE WHEN instr(entry_json, '"model_override"') THEN entry_json ELSE '{}' END
FROM gateway_routing WHERE scope = ?
"""


@dataclass(frozen=True)
class Release:
    chat: str
    model: str
    primary: str  # it counts only under this one, so a rollback leaves the chat its pin


def stored(home: Path) -> dict[str, Data]:
    """Return the pins by chat. In every release the database outranks sessions.json, which is its earlier form."""
    chats: Data = {}
    with log.ignoring(OSError):
        chats = files.read_json(home / "sessions/sessions.json")
    if (home / "state.db").is_file():
        with log.ignoring(sqlite3.Error), database.reading(home / "state.db") as connection:
            for key, entry in connection.execute(_ROWS, [str((home / "sessions").resolve())]):
                with log.ignoring(ValueError):
                    chats[key] = json.loads(entry)
    pins = {key: chat.get("model_override") for key, chat in chats.items() if isinstance(chat, dict)}
    return {key: pin for key, pin in pins.items() if isinstance(pin, dict) and pin.get("model")}


def releases(home: Path) -> list[Release]:
    return record.value(list[Release], _file(home), "releases") or []


@contextmanager
def editing(home: Path) -> Iterator[list[Release]]:
    with files.locked(_file(home).with_suffix(".lock"), wait=5):
        listed = releases(home)
        yield listed
        files.write_record(_file(home), {"releases": list(map(asdict, listed))}, 0o600)


def _file(home: Path) -> Path:
    return home / "hermes-host/released-pins.json"
