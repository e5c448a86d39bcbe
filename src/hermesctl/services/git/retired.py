"""The secrets for which a file was once withheld. They stay out of git when the host no longer holds them.

Only a salted digest is kept of each, with its length and its first two bytes, which make the search for it quick.
"""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from hermesctl.base import files


class Fingerprints:
    def __init__(self, git_dir: Path) -> None:
        self._file = git_dir / "hermes-host-withheld.json"
        record = files.read_ledger(self._file, salt=str, secrets=list[str])
        self._salt: str = record.get("salt") or os.urandom(16).hex()
        self._known: list[str] = record.get("secrets", [])

    def add(self, secret: bytes) -> None:
        if (fingerprint := self._of(secret)) not in self._known:
            self._known.append(fingerprint)
            files.write_record(self._file, {"salt": self._salt, "secrets": self._known}, 0o600)

    def found_in(self, content: bytes) -> Iterator[bytes]:
        for fingerprint in self._known:
            start, length, _ = fingerprint.split(":")
            position = -1
            while (position := content.find(bytes.fromhex(start), position + 1)) >= 0:
                if self._of(candidate := content[position : position + int(length)]) == fingerprint:
                    yield candidate
                    break

    def _of(self, secret: bytes) -> str:
        return f"{secret[:2].hex()}:{len(secret)}:{hashlib.sha256(self._salt.encode() + secret).hexdigest()}"
