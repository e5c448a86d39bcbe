"""What may go into the brain's repository."""

import os
import re
from collections.abc import Collection
from fnmatch import fnmatch
from pathlib import PurePath

from hermesctl.services.git.repo import Repo

MAX_BYTES = 5_000_000

# Hermes names a lock after the file that it guards, or hides it. A skill's uv.lock or flake.lock is no such file.
LOCKS = ("*.*.lock", ".*lock", "auth.lock", "gateway.lock")
# Matched against each part of a path. The last row matters if the repository is Hermes' home itself.
LEFT_OUT = (
    *(*LOCKS, "*.tmp", "*.bak", "*.bak.*", "*.swp", "*.pyc", "__pycache__", ".mem_*", ".usage*", ".hub"),
    *(".bundled_manifest", ".curator_state", ".curator_backups", ".restore-backups", "node_modules", ".venv"),
    *("state.db", "state.db-*"),
)
_PRIVATE_KEY = re.compile(
    rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?s:.{0,300}?)[A-Za-z0-9+/=]{20}|AGE-SECRET-KEY-1\w{20}"
)
_TOO_LARGE = f"is larger than {MAX_BYTES // 1_000_000} MB"
_OWN_REPOSITORY = "is a git repository of its own; delete its .git"
_GITLINK = "160000"
_FEW_FILES = 2  # so many may always go at once


def is_left_out(name: str) -> bool:
    return any(fnmatch(part, pattern) for part in PurePath(name).parts for pattern in LEFT_OUT)


def why_withheld(repo: Repo, name: str, secrets: Collection[str]) -> str | None:
    """Of a path that is new or changed."""
    path = repo.path / name
    if reason := _why_not_by_name(name, secrets):
        return reason
    if path.is_symlink():
        return _why_unfit(os.fsencode(path.readlink()), secrets)
    if path.is_dir():  # git lists a folder in place of its files only if it is a repository
        return None if _is_a_submodule(repo, name) else _OWN_REPOSITORY
    if not path.exists():
        return None
    if not (path.is_file() and os.access(path, os.R_OK)):
        return "is no plain file that can be read"
    return _TOO_LARGE if path.stat().st_size > MAX_BYTES else _why_unfit(path.read_bytes(), secrets)


def unfit_to_push(repo: Repo, commit: str, secrets: Collection[str]) -> dict[str, str]:
    """The same for commits that the remote lacks, as the agent can also commit by itself."""
    found, unpushed = {}, (commit, "--not", "--remotes=origin")
    listing = repo("rev-list", "--objects", *unpushed)
    objects = repo("cat-file", "--batch-check=%(objectname) %(objecttype) %(objectsize) %(rest)", stdin=listing)
    for line in filter(None, objects.split("\n")):
        sha, kind, size, name = line.split(" ", 3)
        if kind != "tree":
            content = b"" if int(size) > MAX_BYTES else os.fsencode(repo("cat-file", kind, sha))
            if reason := _TOO_LARGE if int(size) > MAX_BYTES else _why_unfit(content, secrets):
                found[name or "a commit message"] = reason
    written = repo("log", "--format=", "--raw", "-z", "-c", "--root", "--no-renames", "--diff-filter=d", *unpushed)
    for parents, modes, name in re.findall(r"(:+)([^\0]*)\0([^\0]+)\0", written):
        is_a_repository = modes.split()[len(parents)] == _GITLINK and not _is_a_submodule(repo, name)
        if reason := _OWN_REPOSITORY if is_a_repository else _why_not_by_name(name, secrets):
            found[name] = reason
    return found


def mass_deletion(repo: Repo, old: str, new: str) -> list[str]:
    """The files that go from one tree to the other, if they are most of the brain. A file that moves does not go."""
    gone = repo("diff", "--name-only", "-z", "--find-renames", "--diff-filter=D", old, new).split("\0")[:-1]
    if len(gone) <= _FEW_FILES:
        return []
    return gone if 2 * len(gone) > repo("ls-tree", "-rz", "--name-only", old).count("\0") else []


def _is_a_submodule(repo: Repo, name: str) -> bool:
    listed = repo.attempt("config", "-z", "--file=.gitmodules", "--get-regexp", r"\.path$").stdout
    return f"\n{name.removesuffix('/')}\0" in listed


def _why_not_by_name(name: str, secrets: Collection[str]) -> str | None:
    if re.fullmatch(r"\.env(\.local|\.prod\w*)?|auth\.json", PurePath(name).name):
        return "is a file of credentials"
    return "has a secret in its name" if any(secret in name for secret in secrets) else None


def _why_unfit(content: bytes, secrets: Collection[str]) -> str | None:
    if any(secret.encode() in content for secret in secrets):
        return "holds the value of a secret"
    if _PRIVATE_KEY.search(content):
        return "holds a private key"
    # A skill may show a conflict as an example, but hardly one of a stash, which git leaves without being in a merge.
    is_of_a_stash = re.search(rb"(?m)^<{7} (Updated upstream|ours)\r?$", content)
    outside_examples = content if is_of_a_stash else b"".join(re.split(rb"(?m)^```", content)[::2])
    marks = b"".join(re.findall(rb"(?m)^(<{7} |={7}(?=\r?$)|>{7} )", outside_examples))
    return "holds the markers of a conflict" if b"<<<<<<< =======>>>>>>> " in marks else None
