"""journald's files of the action log: what is missing, what a flood cannot delete, and their backup and restore."""

import os
import shutil
import struct
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from hermesctl.base import files, log, process
from hermesctl.base.errors import Failure
from hermesctl.contract import actions
from hermesctl.services import action_journal

MACHINE_ID = Path("/etc/machine-id")
_HEADER = struct.Struct("<8s8xB55x16s64xQQQ8xQQ")  # see systemd's "Journal File Format"
_SIGNATURE, _BEING_WRITTEN, _ACTIVE = b"LPKSHHRH", 1, "system.journal"
_ACL = "system.posix_acl_access"
_KEPT, _KEPT_BYTES, _KEPT_BYTES_A_DAY, _DAY = "kept", 256 * 2**20, 16 * 2**20, 86400


class Header(NamedTuple):
    signature: bytes
    state: int
    series: bytes  # of the numbers that journald gives to entries
    entries: int
    last_number: int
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
    paths = [*(place or folder()).glob(f"{_KEPT}/*.journal"), *(place or folder()).glob("*.journal*")]
    whole = {header.name: (path, header) for path in paths if (header := _header(path)) and header.entries}
    return dict(sorted(whole.values(), key=lambda each: each[1].first_microsecond))


def protect(days: int) -> None:
    """Give the first files of each day a second name, so that they stay when journald makes room for a flood.

    No setting of journald does that: a few dozen large entries fill it, far below any rate limit.
    """
    if not folder().is_dir():
        return
    now, used, chosen = time.time(), Counter[float](), []
    begun = {path: header.first_microsecond / 1e6 for path, header in listed().items()}
    for path, at in (begun | {folder() / _ACTIVE: begun.get(folder() / _ACTIVE, now)}).items():  # even while empty
        if at > now - (days + 1) * _DAY and used[at // _DAY] < _KEPT_BYTES_A_DAY:
            with suppress(FileNotFoundError):
                chosen.append((path, status := path.stat()))
                used[at // _DAY] += status.st_blocks * 512
    (kept := folder() / _KEPT).mkdir(exist_ok=True)
    unwanted, room = set(kept.iterdir()), _KEPT_BYTES
    for path, status in reversed(chosen):
        if (room := room - status.st_blocks * 512) >= 0:
            unwanted.discard(link := kept / f"{status.st_ino}.journal")
            with suppress(FileExistsError, FileNotFoundError):
                link.hardlink_to(path)
    for link in unwanted:
        link.unlink(missing_ok=True)


def lines_taken() -> int:
    """Return the number of journald's last entry, or 0."""
    return header.last_number if (header := _header(folder() / _ACTIVE)) else 0


def spared() -> list[Path]:
    """Return the files that journald has deleted, and that only `protect` has kept."""
    return [path for path in listed() if path.parent.name == _KEPT]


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


def cuts() -> list[float]:
    """Return each time before which a file is missing, the earliest first."""
    headers = list(listed().values())
    lasts = zip((0, *(each.last_number for each in headers)), headers, strict=False)
    return [header.first_microsecond / 1e6 for last, header in lasts if header.first_number > last + 1]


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
    for path, header in listed().items():
        if path != active:
            (copies / header.name).unlink(missing_ok=True)
            with suppress(FileNotFoundError):  # journald has just removed it
                _link_or_copy(path, copies / header.name)
    # In a container, journald's ACL may name a group that has no id there. restic could not restore such a file.
    for path in (path for path in copies.iterdir() if _ACL in os.listxattr(path)):
        os.removexattr(path, _ACL)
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
