"""A restored clone of the brain, brought up to date. The caller acts as the agent."""

from pathlib import Path

from hermesctl.base import log
from hermesctl.base.errors import Failure
from hermesctl.base.redact import printable
from hermesctl.contract.findings import some
from hermesctl.hermes.agent import Agent
from hermesctl.services.git import sync, working_copy
from hermesctl.services.git.repo import Repo, Trouble


def set_aside(hosted: Agent, path: Path) -> list[str]:
    """Push the replaced home's unsynced edits to a side branch, as they may be the very damage to be undone."""
    with log.ignoring(Failure, OSError):
        side = sync.set_aside(hosted, path) if (path / ".git").is_dir() else None
        return [f"The unsynced edits of the replaced home are on the brain's branch {side}."] if side else []
    return ["The brain's remote did not take the unsynced edits of the replaced home. They are in the kept home."]


def catch_up(hosted: Agent, path: Path) -> list[str]:
    """Merge the remote, and return notes. One names what has changed since, as a synced loss outlasts a restore."""
    git = Repo(path, hosted.environment())
    if not git.git_dir.is_dir():
        return []
    before, notes = git.commit_at("HEAD"), _take_in_the_remote(hosted, git)
    if before and (newer := git.changed(before, "HEAD")):
        notes.append(
            f"Changed in the brain since the snapshot's last commit: {printable(some(newer))}. To take one back, run "
            f"in your clone of the brain, then commit and push: git checkout {before[:12]} -- FILE"
        )
    return notes


def _take_in_the_remote(hosted: Agent, git: Repo) -> list[str]:
    """Sync, but let the remote win a conflict, as this side is the older one."""
    path = git.path
    try:
        with git.locked():
            git.fetch()
            remote = git.commit_at(f"refs/remotes/origin/{git.branch()}")
            if remote and git.commit_at("HEAD"):
                _drop_what_was_synced_since(hosted, git, remote)
        try:
            sync.run(hosted, path)
            return []
        except Trouble as trouble:
            kind, side, *_ = [*trouble.kind.split(), "", ""]
            # Unrelated history may be no more than the starter files in a forge that was lost too.
            if kind != "conflict" or side == "unpushed" or not (remote and git.merge_base("HEAD", remote)):
                raise
        with git.locked():
            _merge_in_favour_of(git, remote)
        sync.run(hosted, path)
        return [
            f"Edits in the snapshot clash with newer commits in the brain, which win. They are on its branch {side}."
        ]
    except (Failure, OSError) as failure:
        return [f"Warning: the brain is as it was restored, without any newer commits. {failure}"]


def _drop_what_was_synced_since(hosted: Agent, git: Repo, remote: str) -> None:
    """Drop the edits that the old host has pushed after the backup, as they may since have been reverted."""
    git("reset", "--quiet")
    for name in working_copy.dirty(git, working_copy.skills_of(hosted)):
        if (path := git.path / name).is_file():
            wanted = f"--find-object={git('hash-object', '--', name)}"
            if not git("log", "--format=%H", wanted, f"HEAD..{remote}", "--", name):
                continue
            path.unlink()
            git.attempt("checkout", "--quiet", "HEAD", "--", name)


def _merge_in_favour_of(git: Repo, remote: str) -> None:
    git.ensure_identity()
    git.attempt("merge", "--quiet", "--no-commit", "--no-ff", "--strategy-option=theirs", remote)
    for name in git.changed("--diff-filter=U"):  # deleted on one side
        if git.attempt("checkout", "--quiet", remote, "--", name).returncode:
            git("rm", "--quiet", "--force", "--", name)
    git("commit", "--quiet", "--no-gpg-sign", "--message", "Merge the restored edits")
