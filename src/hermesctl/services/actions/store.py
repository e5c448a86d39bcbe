"""journald's files of the action log: how far back they go, their copy for a backup, and their return."""

import os
import shutil
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from hermesctl.base import files, log, process
from hermesctl.base.errors import Failure
from hermesctl.contract import actions
from hermesctl.services import action_journal

MACHINE_ID = Path("/etc/machine-id")
_HEADER = struct.Struct("<8s8xB55x16s64xQ8xQ8xQQ")  # see systemd's "Journal File Format"
_SIGNATURE, _BEING_WRITTEN, _ACTIVE = b"LPKSHHRH", 1, "system.journal"


class Header(NamedTuple):
    signature: bytes
    state: int
    series: bytes  # of the numbers that journald gives to entries
    entries: int
    first_number: int
    first_microsecond: int
    last_microsecond: int

    @property
    def name(self) -> str:
        """Return the name that the file has once it is archived."""
        return f"system@{self.series.hex()}-{self.first_number:016x}-{self.first_microsecond:016x}.journal"


def folder() -> Path:
    return action_journal.JOURNALS / f"{files.read_any_text(MACHINE_ID).strip()}.{actions.NAMESPACE}"


def listed(place: Path | None = None) -> dict[Path, Header]:
    """Return the files that have entries, the oldest first."""
    found = ((path, _header(path)) for path in (place or folder()).glob("*.journal*"))
    whole = [(path, header) for path, header in found if header and header.entries]
    return dict(sorted(whole, key=lambda each: each[1].first_microsecond))


def has_a_damaged_header() -> bool:
    return any(not _header(path) and path.exists() for path in folder().glob("*@*.journal*"))


@contextmanager
def opened(path: Path, header: Header) -> Iterator[IO[bytes] | None]:
    """Yield the file that was listed, even if journald has archived it since. There is none if it has been deleted."""
    with ExitStack() as streams:
        found = None
        for place in (path, path.with_name(header.name)):
            with suppress(FileNotFoundError):
                stream = streams.enter_context(place.open("rb"))
                now = _header(Path(f"/proc/self/fd/{stream.fileno()}"))
                found = stream if now and now.name == header.name else found
        yield found


def cut_at() -> float:
    """Return when the log begins if journald has removed older lines, and otherwise 0."""
    oldest = next(iter(listed().values()), None)
    return oldest.first_microsecond / 1e6 if oldest and oldest.first_number > 1 else 0


def copy_to(copies: Path) -> int:
    """Copy the log, with each file under the name that it has once it is archived. Return the size of the copy."""
    if not listed():
        return 0
    copies.mkdir(mode=0o700)
    active = folder() / _ACTIVE
    if _tell_journald("--sync"):  # it may close the file only after its answer
        process.poll(lambda: not (now := _header(active)) or now.state != _BEING_WRITTEN, 2, 0.02)
    # To archive the file in use each time would be simpler, but hourly backups would fill the log with empty files.
    if before := listed().get(active):
        shutil.copyfile(active, copy := copies / before.name)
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
        here = {each.name: (path, each.entries) for path, each in listed().items()}
        for path, header in restored.items():
            place, entries = here.get(header.name, (folder() / path.name, 0))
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
