"""Keeping a clone at its remote's tip, and on its default branch, without touching anyone's work."""

import re
import shlex
import time
from pathlib import Path

from hermesctl.base.redact import printable
from hermesctl.hermes.agent import Agent
from hermesctl.services.git.repo import Repo, Trouble, cause

_GRACE_SECONDS = 86400  # for so long after a checkout, a branch counts as work in progress
_CHECKOUT = r"--grep-reflog=^\(checkout\|rebase (start)\)"


def pull(agent: Agent, path: Path, branch: str | None) -> None:
    git = Repo(path, agent.environment())
    with git.locked():
        current, earlier_default = git.branch(), git.default_branch()
        if current and git.commit_at(f"refs/remotes/origin/{current}"):
            # A push without --set-upstream leaves no other trace, once the fetch has pruned the branch.
            git("config", f"branch.{current}.wasOnTheRemote", "true")
        git.fetch()
        git.ask_for_the_default_branch()
        branch = branch or git.default_branch() or current
        if not (branch and git.commit_at(tip := f"refs/remotes/origin/{branch}")):
            raise Trouble("no branch", f"The remote of {path} has no branch {branch}.")
        if current == branch:
            result = git.fast_forward(tip)
        else:
            result = git.attempt("fetch", "--quiet", ".", f"{tip}:refs/heads/{branch}")
        if result.returncode:
            raise Trouble("in the way", f"{path} stays behind its remote, as local work is in the way: {cause(result)}")
        if current != branch:
            _return_to(git, branch, was_a_default=bool(current) and current in (earlier_default, git.default_branch()))


def _return_to(git: Repo, branch: str, *, was_a_default: bool) -> None:
    """Check out the branch if the work elsewhere is finished. Otherwise say so, unless that work is recent."""
    current, tip = git.branch(), f"refs/remotes/origin/{branch}"
    is_gone = bool(current) and _is_gone(git, str(current))
    is_left = is_gone or was_a_default or not current or _seconds_since_the_checkout(git) > _GRACE_SECONDS
    is_on_the_remote = was_a_default and git.contains(f"refs/remotes/origin/{current}", "HEAD")
    if git.is_midway() or (git.git_dir / "BISECT_LOG").exists():
        if _seconds_since_the_checkout(git) <= _GRACE_SECONDS:
            return
        obstacle = "A merge, rebase or bisection is unfinished there."
    elif git("status", "--porcelain", f"--untracked-files={'no' if is_gone or was_a_default else 'normal'}"):
        obstacle = "It has edits that are not committed."
    elif not (is_on_the_remote or _is_merged(git, tip)):
        obstacle = f"It has commits that {branch} lacks."
    elif not (is_left or _has_moved(git, str(current))):  # the agent is about to make its first commit
        return
    elif (result := git.attempt("checkout", "--quiet", "--no-overwrite-ignore", branch, "--")).returncode:
        obstacle = cause(result)
    else:
        git("branch", "--quiet", f"--set-upstream-to={tip}")
        return
    if is_gone or (is_left and not git.contains("HEAD", tip)):
        where = (
            f"the branch {current}{', which its remote no longer has' if is_gone else ''}" if current else "no branch"
        )
        what = printable(f"{git.path} is on {where}, so it gets nothing new from {branch}. {obstacle}")
        command = printable(shlex.join(["git", "checkout", branch]))
        raise Trouble(f"astray {current}", f"{what}\nHand in or drop that work. Then run there: {command}")


def _is_gone(git: Repo, branch: str) -> bool:
    def setting(name: str) -> str:
        return git.attempt("config", f"branch.{branch}.{name}").stdout.strip()

    was_there = setting("wasOnTheRemote") or (setting("remote"), setting("merge")) == ("origin", f"refs/heads/{branch}")
    return bool(was_there) and not git.commit_at(f"refs/remotes/origin/{branch}")


def _is_merged(git: Repo, tip: str) -> bool:
    """Return whether the tip has all of HEAD's changes: by a merge, a rebase or a squash."""
    if git.contains(tip, "HEAD") or not git.commit_at("HEAD"):
        return True
    if not (base := git.merge_base(tip, "HEAD")):
        return False
    if git.merge(tip, "HEAD") == (git("rev-parse", f"{tip}^{{tree}}"), None):
        return True
    # The same lines may have changed again since, so look for each commit's patch, or for their sum.
    if not git("rev-list", "--cherry-pick", "--right-only", f"{tip}...HEAD"):
        return True
    git.ensure_identity()
    return git("cherry", tip, git.commit_tree("HEAD^{tree}", "Squash", base), base).startswith("-")


def _has_moved(git: Repo, branch: str) -> bool:
    """Return whether the branch has got a commit since it was made."""
    steps = git.attempt("log", "--walk-reflogs", "--format=%gs", f"refs/heads/{branch}", "--").stdout.splitlines()
    return any(step.startswith(("commit", "cherry-pick", "revert", "am")) for step in steps)


def _seconds_since_the_checkout(git: Repo) -> float:
    last = git.attempt("log", "--walk-reflogs", "-1", "--date=unix", "--format=%gd", _CHECKOUT, "HEAD")
    return time.time() - int(found[1] if (found := re.search(r"\{(\d+)", last.stdout)) else 0)
