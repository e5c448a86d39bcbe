"""Root's records as a whole, and that of the release in use."""

from pathlib import Path

from hermesctl.base import files
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract import layout


def listed() -> list[Path]:
    """List the JSON records under `layout.STATE`, with those of which only the backup copy is left."""
    folders = [layout.STATE, *([copy.parent] if (copy := files.backup_copy(layout.STATE / "any")) else [])]
    return sorted({layout.STATE / path.relative_to(folder) for folder in folders for path in folder.rglob("*.json")})


def refusal(path: Path, mismatch: Failure) -> Failure:
    """Give the error for a record that is whole, but has a key that is missing or unknown."""
    both = " ".join(map(str, filter(None, (files.backup_copy(path), path))))
    return Failure(f"{path}: {mismatch}\nDelete it with `rm -f {both}`, and run: hermes-host up")


def release_file() -> Path:
    return layout.STATE / "release.json"


def is_installed() -> bool:
    return bool(files.read_record(release_file()))


def release() -> Data:
    """The record of the release in use: its `id`, `version`, `launcher`, `interpreter` and `owner`."""
    record = files.read_record(release_file())
    if not record:
        raise Failure("Hermes is not installed yet.\nRun, without --tags: hermes-host up")
    return record
