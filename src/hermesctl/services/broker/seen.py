"""The keys that the agent had before the broker did. They are known by digests, until they are rotated."""

from collections.abc import Iterable

from hermesctl.base import files
from hermesctl.hermes import root_secrets

_RECORD = "broker-seen.json"


def add(keys: Iterable[str]) -> None:
    root_secrets.keep(_RECORD, root_secrets.of(_RECORD) | dict.fromkeys(map(files.digest, keys), ""))


def is_seen(key: str) -> bool:
    return files.digest(key) in root_secrets.of(_RECORD)
