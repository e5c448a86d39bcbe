"""Telling keys and addresses apart without showing a secret."""

import hashlib
import re
from functools import cache
from pathlib import Path


def of(key: str) -> str:
    """Return six hex digits. They are salted, so that nobody away from this machine can try guesses against them."""
    return hashlib.blake2b(key.strip().encode(errors="replace"), key=_salt(), digest_size=3).hexdigest()


def address(url: str) -> str:
    """Return a URL without its login and its query, which may hold a key."""
    return re.sub(r"(?<=//)[^/]*@|/*([?#].*)?$", "", url.strip())


@cache
def _salt() -> bytes:
    machine_id = Path("/etc/machine-id")
    found = machine_id.read_bytes()[:32] if machine_id.is_file() else b""
    return found or str(Path("/etc/passwd").stat().st_ctime_ns).encode()
