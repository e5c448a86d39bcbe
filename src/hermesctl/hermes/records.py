"""The record of the release in use."""

from pathlib import Path

from hermesctl.base import files
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract import layout


def release_file() -> Path:
    return layout.STATE / "release.json"


def release() -> Data:
    """The record of the release in use: its `id`, `version`, `launcher`, `interpreter` and `owner`."""
    record = files.read_record(release_file())
    if not record:
        raise Failure("Hermes is not installed yet.\nRun, without --tags: hermes-host up")
    return record
