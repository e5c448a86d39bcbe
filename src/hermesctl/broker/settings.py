"""What root tells a broker. The broker reads the file anew when it changes, so a rotation needs no restart."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from hermesctl.base import files, typed
from hermesctl.contract import layout
from hermesctl.contract.desired import Broker

LIVE, TRIAL = "hermes-broker", "hermes-broker-trial"  # the units' names. The second serves the proofs of a converge


@dataclass(frozen=True, kw_only=True)
class Settings:
    declared: Broker
    keys: dict[str, str] = field(repr=False)
    library: str  # the folder with mitmproxy's modules
    authority: str  # the file with the CA's key and certificate
    loaded: str  # a digest of all that the broker reads only at its start


def folder_of(name: str) -> Path:
    return layout.BROKER_SETTINGS if name == LIVE else layout.RUN / TRIAL


def file_of(name: str) -> Path:
    return folder_of(name) / "settings.json"


def port_of(name: str) -> int:
    """Return a port below 1024, which the agent cannot take while the broker is down."""
    return 731 if name == LIVE else 732


def read(name: str) -> Settings:
    facts = (path := file_of(name)).stat()
    return _read(path, facts.st_ino, facts.st_ctime_ns)


@lru_cache(1)
def _read(path: Path, *_version: int) -> Settings:
    return typed.load(Settings, files.read_record(path), str(path))
