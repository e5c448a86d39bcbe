"""The secrets that only root's own work uses. The agent cannot fake a heartbeat or delete a backup with them."""

from contextlib import suppress
from pathlib import Path

from hermesctl.base import files, record
from hermesctl.contract import layout

ALERTS, BACKUP = "root-secrets.json", "backup-secrets.json"
FILES = "file-secrets.json"  # the contents of hermes_files
BROKER = "broker-secrets.json"  # the real keys, of which the broker has a copy
OLD_PASSWORDS = "backup-old-passwords.json"  # by the id of its key, each that has yet to be taken off the repository


def read() -> dict[str, str]:
    """Return all of these secrets, or none to anyone but root."""
    return of(ALERTS) | of(BACKUP)


def for_resources() -> dict[str, str]:
    """Return all that it takes, beside the agent's variables, to apply a resource again."""
    return read() | of(FILES) | of(BROKER)


def of(name: str) -> dict[str, str]:
    with suppress(PermissionError):
        return record.value(dict[str, str], file(name), "values") or {}
    return {}


def keep(name: str, values: dict[str, str]) -> None:
    if values:
        files.write_record(file(name), {"values": values}, 0o600)
    else:
        files.remove_record(file(name))


def file(name: str) -> Path:
    return layout.STATE / name
