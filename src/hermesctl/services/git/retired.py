"""The secrets for which a file was once withheld. They stay out of git when the host no longer holds them.

Only a salted digest is kept of each, with its length and its first two bytes, which make the search for it quick.
"""

import hashlib
import os
import shlex
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from hermesctl.base import files, record
from hermesctl.base.errors import Failure


@dataclass(frozen=True)
class _Record:
    salt: str | None = None
    secrets: list[str] | None = None


class Fingerprints:
    def __init__(self, git_dir: Path) -> None:
        # Twice, as a sync that had lost them would push those secrets without a word.
        self._files = git_dir / "hermes-host-withheld.json", git_dir / "hermes-host-withheld.copy.json"
        copies = [record.load(_Record, path) for path in self._files]
        sound = next((each for each in copies if None not in (each.salt, each.secrets)), None)
        if not sound and (damaged := [str(path) for path in self._files if path.exists()]):
            raise Failure(
                "The record of the secrets that were withheld is damaged, so nothing is pushed.\n"
                f"Take each old secret out of the agent's changed files, and then run: rm {shlex.join(damaged)}"
            )
        self._salt = (sound and sound.salt) or os.urandom(16).hex()
        self._known = list(sound.secrets or ()) if sound else []
        if sound and copies[0] != copies[1]:
            self._keep()

    def add(self, secret: bytes) -> None:
        if (fingerprint := self._of(secret)) not in self._known:
            self._known.append(fingerprint)
            self._keep()

    def found_in(self, content: bytes) -> Iterator[bytes]:
        for fingerprint in self._known:
            start, length, _ = fingerprint.split(":")
            position = -1
            while (position := content.find(bytes.fromhex(start), position + 1)) >= 0:
                if self._of(candidate := content[position : position + int(length)]) == fingerprint:
                    yield candidate
                    break

    def _keep(self) -> None:
        for path in self._files:
            files.write_record(path, asdict(_Record(self._salt, self._known)), 0o600)

    def _of(self, secret: bytes) -> str:
        return f"{secret[:2].hex()}:{len(secret)}:{hashlib.sha256(self._salt.encode() + secret).hexdigest()}"
