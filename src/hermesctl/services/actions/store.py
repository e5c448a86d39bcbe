"""journald's files of the action log: how far back they go, their copy for a backup, and their return."""

import os
import shutil
import struct
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from hermesctl.base import files, log, process
from hermesctl.base.errors import Failure
from hermesctl.contract import actions
from hermesctl.services import action_journal

MACHINE_ID = Path("/etc/machine-id")
_HEADER = struct.Struct("<8s8xB55x16s64xQ8xQ8xQ")  # see systemd's "Journal File Format"
_SIGNATURE, _BEING_WRITTEN, _ACTIVE = b"LPKSHHRH", 1, "system.journal"


class Header(NamedTuple):
    signature: bytes
    state: int
    series: bytes  # of the numbers that journald gives to entries
    entries: int
    first_number: int
    first_microsecond: int


def folder() -> Path:
    return action_journal.JOURNALS / f"{files.read_any_text(MACHINE_ID).strip()}.{actions.NAMESPACE}"


def listed(place: Path | None = None) -> dict[Path, Header]:
    """Return the files that have entries."""
    found = {path: _header(path) for path in (place or folder()).glob("*.journal*")}
    return {path: header for path, header in found.items() if header and header.entries}


def cut_at() -> float:
    """Return when the log begins if journald has removed older lines, and otherwise 0."""
    oldest = min(listed().values(), key=lambda each: each.first_microsecond, default=None)
    return oldest.first_microsecond / 1e6 if oldest and oldest.first_number > 1 else 0


def copy_to(copies: Path) -> int:
    """Copy the log, with each file under the name that it has once it is archived. Return the size of the copy."""
    if not listed():
        return 0
    copies.mkdir(mode=0o700)
    _tell_journald("--sync")
    # To archive the file in use each time would be simpler, but hourly backups would fill the log with empty files.
    if before := listed().get(active := folder() / _ACTIVE):
        copy = (
            copies / f"system@{before.series.hex()}-{before.first_number:016x}-{before.first_microsecond:016x}.journal"
        )
        shutil.copyfile(active, copy)
        if (before.state == _BEING_WRITTEN or _header(active) != before) and _tell_journald("--rotate"):
            copy.unlink()
    for path in listed().keys() - {active}:
        (copies / path.name).unlink(missing_ok=True)
        with suppress(FileNotFoundError):  # journald has just removed it
            _link_or_copy(path, copies / path.name)
    return sum(path.stat().st_size for path in copies.iterdir())


def take_over(copies: Path) -> None:
    """Move a backup's files in among journald's own, whose limits then apply to them. No line is lost or doubled."""
    if restored := listed(copies):
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        here = {(each.series, each.first_number): (path, each.entries) for path, each in listed().items()}
        for path, header in restored.items():
            place, entries = here.get((header.series, header.first_number), (folder() / path.name, 0))
            if header.entries > entries and place.name != _ACTIVE:
                (incoming := folder() / "incoming").unlink(missing_ok=True)
                _link_or_copy(path, incoming)
                os.chown(incoming, -1, folder().stat().st_gid)
                incoming.chmod(0o640)
                incoming.replace(place)
        _tell_journald("--rotate")  # after which it applies the limits
    if copies.exists():
        shutil.rmtree(copies)


def _header(path: Path) -> Header | None:
    with suppress(FileNotFoundError, struct.error), path.open("rb") as stream:
        header = Header(*_HEADER.unpack(stream.read(_HEADER.size)))
        return header if header.signature == _SIGNATURE else None
    return None


def _link_or_copy(path: Path, copy: Path) -> None:
    with log.ignoring(OSError):  # as across disks
        copy.hardlink_to(path)
        return
    shutil.copyfile(path, copy)


def _tell_journald(request: str) -> bool:
    """Return whether it has complied. It does not run while the log is off."""
    with log.ignoring(Failure):
        return not process.attempt(["journalctl", f"--namespace={actions.NAMESPACE}", request], timeout=60).returncode
    return False
