"""The contents of hermes_files. Any of them may be a secret, so all travel as one, and never in the desired state."""

import base64
import json
from dataclasses import dataclass, field

from hermesctl.base import typed

SECRET = "hermes_files"


@dataclass(frozen=True, kw_only=True)
class HomeFile:
    encoded: str = field(repr=False)  # in base64
    is_executable: bool
    is_shown: bool  # it is text that is known to hold no secret

    @property
    def content(self) -> bytes:
        return base64.b64decode(self.encoded)

    @property
    def mode(self) -> int:
        return 0o700 if self.is_executable else 0o600


def pack(by_path: dict[str, HomeFile]) -> dict[str, str]:
    return {SECRET: json.dumps(typed.dump(by_path))} if by_path else {}


def unpack(secrets: dict[str, str]) -> dict[str, HomeFile]:
    return typed.load(dict[str, HomeFile], json.loads(secrets.get(SECRET) or "{}"), SECRET)
