"""What may go into the brain's repository."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from fnmatch import translate
from io import BytesIO
from pathlib import PurePath
from typing import NamedTuple

from hermesctl.base import credentials, tree
from hermesctl.services.git import contents
from hermesctl.services.git.repo import Repo
from hermesctl.services.git.retired import Fingerprints

MAX_BYTES = 5_000_000

# Hermes names a lock after the file that it guards, or hides it. A skill's uv.lock or flake.lock is no such file.
LOCKS = ("*.*.lock", ".*lock", "auth.lock", "gateway.lock")
# Matched against each part of a path. The last row matters if the repository is Hermes' home itself.
LEFT_OUT = (
    *(*LOCKS, "*.tmp", "*.bak", "*.bak.*", "*.swp", "*.pyc", "__pycache__", ".mem_*", ".usage*", ".hub"),
    *(".bundled_manifest", ".curator_state", ".curator_backups", ".restore-backups", "node_modules", ".venv"),
    *("state.db", "state.db-*"),
)
_IS_LEFT_OUT = re.compile("|".join(map(translate, LEFT_OUT))).match
_OF_A_LOGIN = ("access_token", "refresh_token", "client_secret", "accessToken", "refreshToken")
_GITLINK = "160000"
_AT_ONCE = 25  # objects that are read with one call of git
_FEW_FILES = 2  # so many may always go at once


def is_left_out(name: str) -> bool:
    return any(map(_IS_LEFT_OUT, PurePath(name).parts))


class Reason(NamedTuple):
    what: str  # it follows the file's name
    line: int = 0

    def __str__(self) -> str:
        return f"{self.what}, in line {self.line}" if self.line else self.what


_TOO_LARGE = Reason(f"is larger than {MAX_BYTES // 1_000_000} MB")
_OWN_REPOSITORY = Reason("is a git repository of its own; delete its .git")


class CommitFilter:
    """Says why a file or a commit may not leave this working copy."""

    def __init__(self, repo: Repo, secrets: Collection[str]) -> None:
        self._repo, self._secrets = repo, [os.fsencode(secret) for secret in secrets]
        self._withheld_before = Fingerprints(repo.git_dir)
        self._without_keys: set[bytes] = set()  # digests, as a file is checked for the commit and again for the push

    def why_withheld(self, name: str) -> Reason | None:
        """Return why a path that is new or changed may not be committed, if so."""
        path = self._repo.path / name
        if reason := self._why_not_by_name(name):
            return reason
        if path.is_symlink():
            return self._why_unfit(os.fsencode(path.readlink()))
        if path.is_dir():  # git lists a folder in place of its files only if it is a repository
            return None if _is_a_submodule(self._repo, name) else _OWN_REPOSITORY
        if not path.exists():
            return None
        if not (path.is_file() and os.access(path, os.R_OK)):
            return Reason("is no plain file that can be read")
        return _TOO_LARGE if path.stat().st_size > MAX_BYTES else self._why_unfit(path.read_bytes())

    def unfit_to_push(self, commit: str) -> dict[str, Reason]:
        """Return what may not be pushed in the commits that the remote lacks. The agent can commit by itself."""
        repo, found, unpushed = self._repo, {}, (commit, "--not", "--remotes=origin")
        listing = repo("rev-list", "--objects", *unpushed)
        objects = repo("cat-file", "--batch-check=%(objectname) %(objecttype) %(objectsize) %(rest)", stdin=listing)
        names = {}
        for sha, size, name in re.findall(r"(?m)^(\w+) (?:blob|commit) (\d+) (.*)", objects):
            names[sha] = name or "a commit message"
            if int(size) > MAX_BYTES:
                found[names.pop(sha)] = _TOO_LARGE
        for name, content in zip(names.values(), _read_objects(repo, list(names)), strict=True):
            if reason := self._why_unfit(content):
                found[name] = reason
        written = repo("log", "--format=", "--raw", "-z", "-c", "--root", "--no-renames", "--diff-filter=d", *unpushed)
        for parents, modes, name in re.findall(r"(:+)([^\0]*)\0([^\0]+)\0", written):
            is_a_repository = modes.split()[len(parents)] == _GITLINK and not _is_a_submodule(repo, name)
            if reason := _OWN_REPOSITORY if is_a_repository else self._why_not_by_name(name):
                found[name] = reason
        return found

    def retired_secrets_in(self, text: str) -> list[str]:
        return [os.fsdecode(each) for each in self._withheld_before.found_in(os.fsencode(text))]

    def _why_not_by_name(self, name: str) -> Reason | None:
        if credentials.is_kept_in(PurePath(name)):
            return Reason("is a file of credentials")
        return Reason("has a secret in its name") if self._secret_in(os.fsencode(name)) else None

    def _why_unfit(self, content: bytes) -> Reason | None:
        try:
            if reason := next(filter(None, map(self._secret_in, contents.decoded(content))), None):
                return reason
        except contents.TooLargeError:
            return Reason(f"is larger than {contents.MAX_UNPACKED // 1_000_000} MB when it is unpacked")
        if b"<<<<<<< " not in content:
            return None
        # A skill may show a conflict as an example, but hardly one of a stash, which git leaves without a merge.
        is_of_a_stash = re.search(rb"(?m)^<{7} (Updated upstream|ours)\r?$", content)
        outside_examples = content if is_of_a_stash else b"".join(re.split(rb"(?m)^```", content)[::2])
        marks = b"".join(re.findall(rb"(?m)^(<{7} |={7}(?=\r?$)|>{7} )", outside_examples))
        return Reason("holds the markers of a conflict") if b"<<<<<<< =======>>>>>>> " in marks else None

    def _secret_in(self, content: bytes) -> Reason | None:
        if present := [secret for secret in self._secrets if secret in content]:
            for secret in present:
                self._withheld_before.add(secret)
            return Reason("holds the value of a secret")
        if not all(self._files_on_the_remote(os.fsdecode(each)) for each in self._withheld_before.found_in(content)):
            return Reason("holds the earlier value of a secret")
        text, digest = os.fsdecode(content), hashlib.sha256(content).digest()
        if digest in self._without_keys or not (keys := _recognised(text)):
            self._without_keys.add(digest)
            return None
        for value, found in keys.items():
            if found.kind == credentials.PRIVATE_KEY or not self._is_vouched_for(value):
                return Reason(f"holds what looks like {found.kind}", text.count("\n", 0, found.start) + 1)
        return None

    def _is_vouched_for(self, value: str) -> bool:
        """Return whether the remote's own files show this key. That is how the owner lets an example pass."""
        shown = (self._repo("cat-file", "blob", name) for name in self._files_on_the_remote(value))
        return any(value in _recognised(text) for text in shown)

    def _files_on_the_remote(self, value: str) -> list[str]:
        if "\n" in value:  # to grep, each line would be a pattern of its own
            return []
        branch = f"refs/remotes/origin/{self._repo.branch()}"
        found = self._repo.attempt("grep", "--no-color", "-lzF", "-f-", branch, "--", stdin=value)
        return found.stdout.split("\0")[:-1]


def mass_deletion(repo: Repo, old: str, new: str) -> list[str]:
    """Return the files that are deleted or emptied, if they are most of the brain. A file that moves is neither."""
    changes = repo("diff", "--name-status", "-z", "--find-renames", "--diff-filter=DM", old, new).split("\0")
    status = dict(zip(changes[1::2], changes[::2], strict=False))
    if len(status) <= _FEW_FILES:
        return []
    had_text, has_text = _files_with_text(repo, old), _files_with_text(repo, new)
    gone = [name for name, how in status.items() if how == "D" or (name in had_text and name not in has_text)]
    is_most = 2 * len(gone) > repo("ls-tree", "-rz", "--name-only", old).count("\0")
    return gone if len(gone) > _FEW_FILES and (is_most or 2 * len(had_text.intersection(gone)) > len(had_text)) else []


def _files_with_text(repo: Repo, commit: str) -> set[str]:
    """Return the files that hold more than blanks, or the zero bytes that a crash leaves."""
    found = repo.attempt("grep", "--no-color", "-alzE", "[[:graph:]]", commit, "--").stdout
    return {name.removeprefix(f"{commit}:") for name in found.split("\0")[:-1]}


def _read_objects(repo: Repo, ids: list[str]) -> Iterator[bytes]:
    for first in range(0, len(ids), _AT_ONCE):
        batch = ids[first : first + _AT_ONCE]
        stream = BytesIO(os.fsencode(repo("cat-file", "--batch=%(objectsize)", stdin="\n".join(batch))))
        for _ in batch:
            yield stream.read(int(stream.readline()))
            stream.readline()


def _recognised(text: str) -> dict[str, credentials.Match]:
    found = {each.value: each for each in reversed(credentials.find(text))}
    if text.lstrip().startswith("{") and any(name in text for name in _OF_A_LOGIN):
        with suppress(ValueError, RecursionError):  # a saved login, whose tokens may have any form
            for key, value in tree.strings(json.loads(text)):
                is_a_token = key[-1] in _OF_A_LOGIN and re.fullmatch(r"\S{8,}", value)
                if is_a_token and not credentials.is_a_placeholder(value):
                    start = max(text.find(value), 0)
                    found.setdefault(value, credentials.Match("a login", value, start, start + len(value)))
    return found


def _is_a_submodule(repo: Repo, name: str) -> bool:
    listed = repo.attempt("config", "-z", "--file=.gitmodules", "--get-regexp", r"\.path$").stdout
    return f"\n{name.removesuffix('/')}\0" in listed
