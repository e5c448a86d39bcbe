"""Root's records about this host."""

from pathlib import Path

from hermesctl import files, layout
from hermesctl.errors import Failure
from hermesctl.files import Data


def desired_file(part: str) -> Path:
    return layout.STATE / "desired" / f"{part}.json"


def desired(part: str) -> Data:
    """What the last converge of this part declared."""
    return files.read_record(desired_file(part))


def release_file() -> Path:
    return layout.STATE / "release.json"


def release() -> Data:
    """The record of the release in use: its `id`, `version`, `launcher`, `interpreter` and `owner`."""
    record = files.read_record(release_file())
    if not record:
        raise Failure("Hermes is not installed yet. Run the whole playbook first.")
    return record
