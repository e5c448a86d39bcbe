"""One pinned commit, in a folder of root's."""

import os
from functools import partial
from pathlib import Path

from hermesctl.base import process, retry
from hermesctl.base.errors import Failure
from hermesctl.contract import layout

# ssh writes a new key to the first of these files.
_LEARN_NOTHING = " -oUpdateHostKeys=no '-oUserKnownHostsFile=/dev/null ~/.ssh/known_hosts'"


def fetch(what: str, repo: str, commit: str, place: Path, *, learns_hosts: bool = True) -> None:
    """Fetch a commit from nothing each time, so that a rewritten history makes no difference."""
    retry.with_retries(partial(_fetch, what, repo, commit, place, "" if learns_hosts else _LEARN_NOTHING))


def _fetch(what: str, repo: str, commit: str, place: Path, ssh_options: str) -> None:
    # The files are root's, while the key and the known hosts are the agent's.
    ssh = {"GIT_SSH_COMMAND": f"/usr/sbin/runuser -u {layout.USER} -- ssh{ssh_options}", "GIT_SSH_VARIANT": "ssh"}
    place.mkdir(exist_ok=True)
    git = partial(process.attempt, env={**os.environ, **ssh, "GIT_TERMINAL_PROMPT": "0"}, cwd=place)
    git(["git", "init", "--quiet"])
    fetched = git(["git", "fetch", "--quiet", "--depth=1", "--", repo, commit])
    if fetched.returncode:  # not every server hands out a commit by its id
        fetched = git(["git", "fetch", "--quiet", "--", repo, "+refs/*:refs/fetched/*"])
    checked_out = git(["git", "checkout", "--quiet", "--detach", commit])
    if checked_out.returncode:
        reason = process.last_lines(fetched.stderr, 4) or (
            f"{process.last_lines(checked_out.stderr, 1)}. If its history was rewritten, pin a commit that it has now."
        )
        raise (retry.Transient if fetched.returncode else Failure)(
            f"{what}: commit {commit} cannot be had from {repo}. {reason}"
        )


def is_at(place: Path, commit: str) -> bool:
    """Return whether a checkout is at that commit, with no tracked file changed."""
    command = ["git", "-c", f"safe.directory={place}", "--no-optional-locks", "-C", str(place)]
    status = process.attempt(
        [*command, "status", "--porcelain=v2", "--branch", "--untracked-files=no"], env={"PATH": layout.PATH}
    )
    lines = status.stdout.splitlines()
    return f"# branch.oid {commit}" in lines and all(line.startswith("#") for line in lines)
