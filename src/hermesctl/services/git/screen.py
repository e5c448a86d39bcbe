"""What may go into the brain's repository."""

import re
from collections.abc import Collection
from fnmatch import fnmatch
from pathlib import PurePath

from hermesctl.services.git.repo import Repo

MAX_BYTES = 5_000_000

# Matched against each part of a path. The second row matters if the repository is Hermes' home itself.
LEFT_OUT = (
    *("*.lock", "*.tmp", "*.bak", "*.bak.*", "*.swp", "*.pyc", "__pycache__", ".mem_*", ".usage*", ".hub"),
    *(".bundled_manifest", ".curator_state", ".curator_backups", ".restore-backups", "node_modules", ".venv"),
    *("state.db", "state.db-*"),
)
_PRIVATE_KEY = re.compile(
    rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?s:.{0,300}?)[A-Za-z0-9+/=]{20}|AGE-SECRET-KEY-1\w{20}"
)
_TOO_LARGE = f"is larger than {MAX_BYTES // 1_000_000} MB"


def is_left_out(name: str) -> bool:
    return any(fnmatch(part, pattern) for part in PurePath(name).parts for pattern in LEFT_OUT)


def why_withheld(repo: Repo, name: str, secrets: Collection[str]) -> str | None:
    path = repo.path / name
    if path.is_symlink() or not path.exists():
        return None
    if path.is_dir():  # git lists a folder in place of its files only if it is a repository
        is_plain_or_submodule = not (path / ".git").is_dir()
        return None if is_plain_or_submodule else "is a git repository of its own; delete its .git"
    if path.name in (".env", "auth.json"):
        return "is a file of credentials"
    if path.stat().st_size > MAX_BYTES:
        return _TOO_LARGE
    return _why_unfit(name.encode(errors="surrogateescape") + b"\0" + path.read_bytes(), secrets)


def unfit_to_push(repo: Repo, commit: str, secrets: Collection[str]) -> dict[str, str]:
    """The same for commits that the remote lacks, as the agent can also commit by itself."""
    found = {}
    listing = repo("rev-list", "--objects", commit, "--not", "--remotes=origin")
    objects = repo("cat-file", "--batch-check=%(objectname) %(objecttype) %(objectsize) %(rest)", stdin=listing)
    for line in filter(None, objects.split("\n")):
        sha, kind, size, name = line.split(" ", 3)
        if kind != "tree":
            content = b"" if int(size) > MAX_BYTES else repo("cat-file", kind, sha).encode(errors="surrogateescape")
            if reason := _TOO_LARGE if int(size) > MAX_BYTES else _why_unfit(content, secrets):
                found[name or "a commit message"] = reason
    return found


def _why_unfit(content: bytes, secrets: Collection[str]) -> str | None:
    if any(secret.encode() in content for secret in secrets):
        return "holds the value of a secret"
    return "holds a private key" if _PRIVATE_KEY.search(content) else None
