"""Root's records as a whole, and those of the release in use and of an upgrade."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from hermesctl.base import files, typed
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract import layout
from hermesctl.hermes import migrations

T = TypeVar("T")


@dataclass(frozen=True)
class InstalledRelease:
    id: str  # the name of its folder
    version: str
    launcher: str
    interpreter: str | None  # None if it manages its own
    owner: str
    installer: str = ""  # the script, for a release that installs itself


@dataclass(frozen=True, kw_only=True)
class Upgrade:
    """The journal of a switch to another release. It is there until the switch is proved or rolled back."""

    earlier: InstalledRelease = field(metadata={"key": "from"})
    number: str = ""  # of the earlier release
    to: str  # the id of the new one
    rollback: str | None = None  # for a downgrade, the copy of the databases to put in place
    snapshot: str  # the copy of the earlier release's data
    is_rolling_back: bool = field(metadata={"key": "going_back"})
    settings: list[Data] | None = None  # those in effect under the earlier release, if it has named them


def listed() -> list[Path]:
    """List the JSON records under `layout.STATE`, with those of which only the backup copy is left."""
    folders = [layout.STATE, *([copy.parent] if (copy := files.backup_copy(layout.STATE / "any")) else [])]
    return sorted({layout.STATE / path.relative_to(folder) for folder in folders for path in folder.rglob("*.json")})


@contextmanager
def refusing(path: Path) -> Iterator[None]:
    """Add the advice for a record that is whole, but has a key that is missing or unknown."""
    try:
        yield
    except typed.Mismatch as mismatch:
        both = " ".join(map(str, filter(None, (files.backup_copy(path), path))))
        raise Failure(f"{path}: {mismatch}\nDelete it with `rm -f {both}`, and run: hermes-host up") from None


def load(cls: type[T], path: Path) -> T | None:
    with refusing(path):
        return typed.load(cls, record, path.stem) if (record := migrations.read(path)) else None


def is_installed() -> bool:
    return bool(files.read_record(layout.RELEASE_RECORD))


def installed_release() -> InstalledRelease:
    if found := load(InstalledRelease, layout.RELEASE_RECORD):
        return found
    raise Failure("Hermes is not installed yet.\nRun, without --tags: hermes-host up")
