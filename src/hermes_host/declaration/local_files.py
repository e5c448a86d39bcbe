"""The files and folders that settings name, relative to the inventory's file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from hermesctl.base import redact

MOST_BYTES = 5_000_000


class Unusable(Exception):
    """Its text follows the key in a message."""

    def __init__(self, advice: str, *, is_warning: bool = False) -> None:
        super().__init__(advice)
        self.is_warning = is_warning


@dataclass(frozen=True)
class LocalFile:
    content: bytes = field(repr=False)
    is_executable: bool
    is_secret: bool  # it was encrypted with ansible-vault


@dataclass(frozen=True)
class LocalFiles:
    folder: Path = Path()
    decrypt: Callable[[bytes], bytes | None] = lambda _: None
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    needs_the_vault: bool = True  # `validate` does without it

    def path(self, name: str) -> Path:
        return Path(name).expanduser() if name.startswith("~/") else self.folder / name

    def read(self, name: str, *, may_be_secret: bool = False) -> LocalFile:
        """Return a file byte for byte. Only a caller that keeps it out of the desired state may ask for a secret."""
        path = self.path(name)
        try:
            if not path.is_file():
                raise Unusable(f"names {path}, which is not a file. Give its path from the folder of the inventory.")
            if (found := path.stat()).st_size > MOST_BYTES:
                raise Unusable(f"names {path}, which is larger than {MOST_BYTES // 10**6} MB. Use hermes_repos for it.")
            content = path.read_bytes()
        except OSError as error:
            raise Unusable(f"names {path}, which cannot be read ({error.strerror}).") from None
        is_executable = bool(found.st_mode & 0o100)
        if not (unmarked := content.removeprefix(b"\xef\xbb\xbf")).startswith(b"$ANSIBLE_VAULT;"):
            for secret, value in self.secrets.items():
                if len(value) >= redact.SHORTEST_SECRET and value.encode(errors="replace") in content:
                    raise Unusable(f"{path} holds the value of the secret {secret}. Write ${{{secret}}} instead.")
            return LocalFile(content, is_executable, is_secret=False)
        if not may_be_secret:
            raise Unusable(f"{path} is encrypted, and the host would store it in the clear. Decrypt or remove it.")
        if (opened := self.decrypt(unmarked)) is None:
            advice = f"{path} cannot be decrypted. Give Ansible the vault password, with vault_password_file."
            raise Unusable(advice, is_warning=not self.needs_the_vault)
        return LocalFile(opened, is_executable, is_secret=True)
