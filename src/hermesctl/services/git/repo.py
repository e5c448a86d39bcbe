"""One working copy, driven without a terminal."""

import os
import shutil
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from hermesctl.base import files, process
from hermesctl.base.errors import Failure
from hermesctl.base.redact import printable, without_keys

_TIMEOUT = 300
_NOISE = ("hint:", "Warning:")
_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply")


class Trouble(Failure):
    """A failure with a `kind` that stays the same while git's wording varies, so that it is reported once."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Repo:
    def __init__(self, path: Path, environment: Mapping[str, str]) -> None:
        self.path = path
        self._environment = {
            **environment,
            "LC_ALL": "C.UTF-8",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_LITERAL_PATHSPECS": "1",
            # By default a power cut can leave a commit whose objects are empty.
            "GIT_CONFIG_PARAMETERS": "'core.fsync=objects,reference' 'core.fsyncMethod=batch'",
        }

    def with_variables(self, **variables: str) -> "Repo":
        return Repo(self.path, self._environment | variables)

    def attempt(self, *arguments: str, stdin: str = "") -> process.Result:
        # Under surrogateescape any file name, and any content, survives the way through text.
        return process.attempt(
            ["git", "-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false", *arguments],
            env=self._environment,
            cwd=self.path,
            stdin=stdin,
            timeout=_TIMEOUT,
            errors="surrogateescape",
        )

    def __call__(self, *arguments: str, stdin: str = "") -> str:
        result = self.attempt(*arguments, stdin=stdin)
        if result.returncode:
            if shutil.disk_usage(self.path).free < 100_000:  # git's own words for it vary, and do not always say so
                raise Trouble("full", f"No space is left on the disk that holds {self.path}.")
            raise Trouble(arguments[0], f"git {arguments[0]} failed in {self.path}: {cause(result)}")
        return result.stdout.removesuffix("\n")

    def commit_at(self, name: str) -> str | None:
        return self.attempt("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}").stdout.strip() or None

    def contains(self, commit: str, ancestor: str) -> bool:
        return self.attempt("merge-base", "--is-ancestor", ancestor, commit).returncode == 0

    def merge_base(self, one: str, other: str) -> str:
        return self.attempt("merge-base", one, other).stdout.strip()

    def commit_tree(self, tree: str, message: str, *parents: str) -> str:
        return self("commit-tree", "--no-gpg-sign", *(f"-p{parent}" for parent in parents), "-m", message, tree)

    def merge(self, ours: str, theirs: str) -> tuple[str, list[str] | None]:
        """Merge in the object store. Return the tree, and the files in conflict unless the merge is clean."""
        result = self.attempt("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
        tree, *conflicts = result.stdout.split("\0")
        if not tree:
            raise Trouble("merge", f"git cannot merge in {self.path}: {cause(result)}")
        return tree, list(filter(None, conflicts)) if result.returncode else None

    def branch(self) -> str | None:
        return self.attempt("symbolic-ref", "--quiet", "HEAD").stdout.strip().removeprefix("refs/heads/") or None

    def is_midway(self) -> bool:
        """Return whether a merge or a rebase is unfinished."""
        return any((self.git_dir / name).exists() for name in _UNFINISHED)

    def remote_branches(self) -> list[str]:
        names = self("for-each-ref", "--format=%(refname:lstrip=3)", "refs/remotes/origin").split()
        return [name for name in names if name != "HEAD"]

    def default_branch(self) -> str | None:
        """Return the remote's default branch, as it was when the remote was last asked."""
        target = self.attempt("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD").stdout.strip()
        return target.removeprefix("refs/remotes/origin/") or None

    def ask_for_the_default_branch(self) -> None:
        """Renew `default_branch`, which a fetch does not. A remote whose HEAD names no branch leaves it as it is."""
        self.attempt("remote", "set-head", "origin", "--auto")

    def changed(self, *arguments: str) -> list[str]:
        return self("diff", "--name-only", "--no-renames", "-z", *arguments).split("\0")[:-1]

    def fetch(self) -> None:
        if (result := self.attempt("fetch", "--quiet", "--prune", "origin")).returncode:
            raise Trouble("unreachable", f"The remote of {self.path} cannot be reached: {cause(result)}")

    def fast_forward(self, commit: str) -> process.Result:
        return self.attempt("merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", commit)

    @property
    def git_dir(self) -> Path:
        return self.path / ".git"

    @contextmanager
    def locked(self) -> Iterator[None]:
        if not self.git_dir.is_dir():
            raise Trouble("missing", f"{self.path} is not the top of a git repository.")
        with files.locked(self.git_dir / "hermes-host-lock", wait=2 * _TIMEOUT):
            self._clear_stale_locks()
            yield

    def ensure_identity(self) -> None:
        if self.attempt("var", "GIT_COMMITTER_IDENT").returncode:
            for role in ("AUTHOR", "COMMITTER"):
                self._environment[f"GIT_{role}_NAME"] = "Hermes"
                self._environment[f"GIT_{role}_EMAIL"] = f"hermes@{socket.gethostname()}"

    def _clear_stale_locks(self) -> None:
        def locks() -> list[Path]:
            return [*self.git_dir.glob("*.lock"), *self.git_dir.glob("refs/**/*.lock")]

        if not process.poll(lambda: not (locks() and self._is_in_use()), 10, 0.2):
            raise Trouble("busy", f"Another git process is at work in {self.path}.")
        for path in locks():
            path.unlink(missing_ok=True)

    def _is_in_use(self) -> bool:
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(*process.GONE):
                is_git = (entry / "comm").read_text().startswith("git")
                if is_git and (entry / "cwd").readlink().is_relative_to(self.path.resolve()):
                    return True
        return False


def cause(result: process.Result) -> str:
    lines = [line for line in map(str.strip, result.stderr.splitlines()) if line and not line.startswith(_NOISE)]
    return printable(without_keys(" ".join(lines[:3])))


def clone(url: str, path: Path, environment: Mapping[str, str], branch: str | None = None) -> None:
    """Clone beside the path first, so that a clone that was cut short is never taken for a whole one."""
    if path.exists() and any(path.iterdir()):
        raise Trouble("occupied", f"{path} exists and is not a git repository.\nMove it away.")
    draft = path.with_name(f".{path.name}.cloning")
    path.parent.mkdir(parents=True, exist_ok=True)
    process.output(["rm", "-rf", draft])
    result = Repo(path.parent, environment).attempt("clone", "--quiet", "--", url, os.fspath(draft))
    if result.returncode:
        raise Trouble("unreachable", f"{url} cannot be cloned: {cause(result)}")
    repo = Repo(draft, environment)
    if branch and repo.commit_at(f"origin/{branch}"):
        repo("checkout", "--quiet", branch, "--")
    elif branch and repo.commit_at("HEAD"):
        repo("checkout", "--quiet", "-b", branch)
    elif not repo.commit_at("HEAD"):  # the remote is empty, or its HEAD names a branch that was never pushed
        pushed = repo.remote_branches()
        name = branch or (pushed[0] if len(pushed) == 1 else "main")
        repo("checkout", "--quiet", *([name, "--"] if name in pushed else ["-b", name]))
    files.sync_file_system(draft)
    draft.replace(path)
