"""The credentials in the files of hermes_files. One that comes from an encrypted file is in no variable."""

from functools import lru_cache
from pathlib import Path

from hermesctl.base import credentials, files, log, redact, tree
from hermesctl.base.errors import Failure
from hermesctl.contract import layout

_LARGEST = 100_000  # bytes. A file with credentials is small, and each command does this search


def ledger_file() -> Path:
    """Return the record of what hermes_files has written into the home."""
    return layout.HERMES_HOME / "hermes-host/files.json"


def read() -> dict[str, Path]:
    """Return the file of each credential. The caller acts as the agent."""
    found: dict[str, Path] = {}
    with log.ignoring(Failure, OSError):
        for name in tree.section(files.read_json(ledger_file()), "digests"):
            with log.ignoring(Failure, OSError, ValueError):  # the audit reports a file that is gone
                if (facts := (path := layout.HOME / name).stat()).st_size <= _LARGEST:
                    found |= dict.fromkeys(_credentials_in(path, facts.st_ino, facts.st_ctime_ns), path)
    return found


@lru_cache(1024)
def _credentials_in(path: Path, *_version: int) -> list[str]:
    text = files.read_any_text(path).strip()
    is_only_a_key = len(text.split()) == 1 and redact.is_literal_secret(path.name, text)
    return [text] if is_only_a_key else [each.value for each in credentials.find(text)]
