"""The agent's SSH key, and root's record of the keys that it has had. A retired key is never used again."""

import base64
import re
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from hermesctl.base import files, log, process, record, typed
from hermesctl.base.errors import Failure
from hermesctl.contract import layout
from hermesctl.hermes.agent import Agent

_PUBLIC = re.compile(r"(ssh|ecdsa)-[a-z0-9-]{1,30} [A-Za-z0-9+/=]{60,1500}")
_MAGIC = b"openssh-key-v1\0"
_LARGEST = 20_000


@dataclass
class Known:
    # Root's own note, as the agent can change its files.
    used: list[str] = field(default_factory=list)
    retired: list[str] = field(default_factory=list)
    rotated_at: int = 0

    def keep(self) -> None:
        files.write_record(layout.AGENT_KEYS, typed.dump(self))


def read() -> Known:
    return record.load(Known, layout.AGENT_KEYS)


def retire(keys: Iterable[str]) -> None:
    known = read()
    if more := [key for key in dict.fromkeys(keys) if _PUBLIC.fullmatch(key) and key not in known.retired]:
        known.retired += more
        known.used = [key for key in known.used if key not in more]
        known.keep()


def content(path: Path) -> bytes:
    """Return what a key file holds, or nothing if it cannot be one."""
    with log.ignoring(Failure, OSError):
        return files.read_bytes(path) if path.is_file() and path.stat().st_size < _LARGEST else b""
    return b""


def public(key: bytes) -> str:
    """Return the public key in either half of a key, or nothing. ssh-keygen would cost each audit a process."""

    def string(data: bytes) -> tuple[bytes, bytes]:
        end = 4 + int.from_bytes(data[:4])
        return data[4:end], data[end:]

    text = key.decode(errors="replace")
    with suppress(ValueError):
        if (rest := base64.b64decode(re.sub("-----.*?-----", "", text))).startswith(_MAGIC):
            rest = rest.removeprefix(_MAGIC)
            for _ in ("cipher", "key derivation", "its options"):
                rest = string(rest)[1]
            blob = string(rest[4:])[0]  # after the number of keys
            text = f"{string(blob)[0].decode()} {base64.b64encode(blob).decode()}"
    return found[0] if (found := _PUBLIC.match(text)) else ""


def in_use(hosted: Agent) -> str:
    with hosted.acting():
        return public(content(hosted.ssh_key))


def is_usable(key: bytes) -> bool:
    return public(key) not in ("", *read().retired)


def put(hosted: Agent, key: bytes = b"") -> None:
    """Give the agent this private key, or a new one, whatever it has put in that place. No retired copy stays."""
    path, folder = hosted.ssh_key, hosted.ssh_key.parent
    with hosted.acting():
        if not (folder.is_dir() and folder.resolve().is_relative_to(folder.parent.resolve())):
            folder.unlink(missing_ok=True)
            folder.mkdir()
        folder.chmod(0o700)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            draft = Path(scratch, path.name)
            if not key:
                process.output(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", draft])
            files.write(draft, key or files.read_bytes(draft), 0o600)  # ssh-keygen does not wait for the disk
            files.write(draft.with_suffix(".pub"), process.output(["ssh-keygen", "-y", "-f", draft]), 0o644)
            remove(hosted)
            for suffix in ("", ".pub"):  # a converge makes the second from the first
                draft.with_suffix(suffix).replace(path.with_suffix(suffix))
        remove_retired(folder)


def remove(hosted: Agent) -> None:
    """Delete both halves of the key, and nothing that a link leads to. The caller acts as the agent."""
    for path in (hosted.ssh_key.with_suffix(".pub"), hosted.ssh_key):
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)


def remove_retired(folder: Path) -> None:
    """Delete each retired key in a .ssh folder, under any name, as ssh tries several."""
    retired = read().retired
    for path in [*folder.glob("*")] if retired else ():
        is_private = (key := content(path)).lstrip().startswith(b"-----")
        if (is_private or path.suffix == ".pub") and public(key) in retired:
            path.unlink()
