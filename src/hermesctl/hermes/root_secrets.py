"""The secrets that only root's own work uses. The agent cannot fake a heartbeat or delete a backup with them."""

from contextlib import suppress
from pathlib import Path

from hermesctl.base import files
from hermesctl.contract import layout

ALERTS, BACKUP = "root-secrets.json", "backup-secrets.json"


def read() -> dict[str, str]:
    """Empty for anyone but root."""
    return of(ALERTS) | of(BACKUP)


def of(user: str) -> dict[str, str]:
    with suppress(PermissionError):
        return dict(files.read_record(file(user)).get("values", {}))
    return {}


def keep(user: str, values: dict[str, str]) -> None:
    if values:
        files.write_record(file(user), {"values": values}, 0o600)
    else:
        files.remove_record(file(user))


def file(user: str) -> Path:
    return layout.STATE / user
