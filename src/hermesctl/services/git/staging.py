"""Choosing what a sync commits. One file that cannot go in never stops the rest."""

from hermesctl.services.git.commit_filter import CommitFilter, Reason, mass_deletion
from hermesctl.services.git.repo import Repo

_FROM_STDIN = ("--pathspec-from-file=-", "--pathspec-file-nul")
_BRING_BACK = "git ls-files -dz | git checkout-index -z --stdin"
_FILL_AGAIN = "git ls-files -mz | xargs -0 grep -saLZ '[[:graph:]]' -- | git checkout-index -fz --stdin"


def stage(git: Repo, dirty: list[str], commit_filter: CommitFilter) -> dict[str, Reason]:
    """Stage what may go in, and return why each other path may not. The index must be as the last commit."""
    deleted = set(git.changed("--diff-filter=D"))
    to_check = (name for name in dirty if name not in deleted or (git.path / name / ".git").exists())
    withheld = {name: why for name in to_check if (why := commit_filter.why_withheld(name))}
    for name in [name for name in dirty if (git.path / name).is_symlink()]:
        replaced = {each for each in deleted if each.startswith(f"{name}/")}
        if replaced and not (git.path / name).resolve().is_relative_to(git.path.resolve()):
            withheld[name] = Reason("has become a link to a place outside the brain; move the files back")
            deleted -= replaced
            dirty = [each for each in dirty if each not in replaced]
    # First, and by name alone: where a folder was, there may now be a link, which `git add` does not look behind.
    git("update-index", "--force-remove", "-z", "--stdin", stdin="".join(f"{name}\0" for name in deleted))
    written = [name for name in dirty if name not in deleted and name not in withheld]
    if written and git.attempt("add", *_FROM_STDIN, stdin="\0".join(written)).returncode:
        for name in written:
            if "invalid path" in git.attempt("add", "--", name).stderr:
                withheld[name] = Reason("has a name that git refuses")
        if rest := [name for name in written if name not in withheld and (git.path / name).exists()]:
            git("add", *_FROM_STDIN, stdin="\0".join(rest))  # any other cause is git's to tell
    if dirty and git.commit_at("HEAD") and (gone := mass_deletion(git, "HEAD", git("write-tree"))):
        git("reset", "--quiet", *_FROM_STDIN, stdin="\0".join(gone))
        is_deleted = deleted.issuperset(gone)
        withheld[f"the {'deletion' if is_deleted else 'emptying'} of {len(gone)} files,"] = Reason(
            "which is most of the brain (to confirm it, delete them in your own clone and push; "
            f"to bring them back, run there: {_BRING_BACK if is_deleted else f'{_BRING_BACK}; {_FILL_AGAIN}'})"
        )
    return withheld
