"""After a force-push: the agent's changes on top of the new history, without what the owner has taken out of it."""

import difflib
import os
import re
import tempfile
from collections.abc import Collection
from pathlib import Path

from hermesctl.services.git.repo import Repo

TRAILER = "Carried-from"  # names the agent's commit, in the old history, whose changes a commit holds
_SHORTEST_LINE = 8  # a shorter line, such as a rule or a bracket, stands in any file
Entries = dict[str, tuple[str, str]]  # the mode and the object of each path


def accepted(git: Repo, ours: str, theirs: str, last_seen: str) -> str | None:
    """Return the agent's newest commit whose changes the owner has merged into the new history."""
    named = re.findall(rf"{TRAILER}: ([0-9a-f]{{40,64}})", git("log", "--format=%B", theirs, "--not", last_seen))
    return next((commit for commit in named if git.contains(ours, commit)), None)


def carry_over(git: Repo, base: str, ours: str, theirs: str, last_seen: str) -> tuple[str, list[str]]:
    """Return the tree of `theirs` with the changes from `base` to `ours`, and the files whose changes were cut."""
    # Before git 2.40, a merge takes no base of our choosing. So both sides are made its children.
    merged, in_conflict = git.merge(*(git.commit_tree(f"{each}^{{tree}}", each, base) for each in (ours, theirs)))
    conflicts = set(in_conflict or ())
    old, own, new, result = (_entries(git, each) for each in (base, ours, theirs, merged))
    purged = set().union(*(_purged_lines(git, each, theirs, new) for each in {base, last_seen}))
    purged_blobs = {blob for _, blob in old.values()} - {blob for _, blob in new.values()}
    carried, cut = dict(new), conflicts & {*old, *own}
    for name in new.keys() - result.keys() - conflicts:
        del carried[name]
    for name, (mode, blob) in result.items():
        if name in conflicts:
            if name not in own or name not in new or not new[name][0].startswith("100"):
                continue
            mode, lines = new[name][0], _lines(git, new[name])
            lines += _inserted(_lines(git, old.get(name)), _lines(git, own[name]))
        elif new.get(name) == (mode, blob):
            continue
        elif not mode.startswith("100") or not purged.intersection(map(str.strip, lines := _lines(git, (mode, blob)))):
            if blob not in purged_blobs or not git("cat-file", "-s", blob).strip("0"):
                carried[name] = mode, blob
                continue
            lines = []
        cut.add(name)
        if text := "".join(f"{line}\n" for line in lines if line.strip() not in purged):
            carried[name] = mode, git("hash-object", "-w", "--stdin", stdin=text)
    return _tree(git, carried), sorted(cut)


def _entries(git: Repo, tree: str) -> Entries:
    listed = re.findall(r"(\d+) \w+ (\w+)\t([^\0]+)\0", git("ls-tree", "-rz", tree))
    return {name: (mode, blob) for mode, blob, name in listed}


def _lines(git: Repo, entry: tuple[str, str] | None) -> list[str]:
    text = git("cat-file", "blob", entry[1]) if entry and entry[0].startswith("100") else ""
    return text.split("\n") if text else []


def _purged_lines(git: Repo, commit: str, theirs: str, new: Entries) -> set[str]:
    """Return the lines that this commit has, and the new history's files have nowhere."""
    old = _entries(git, commit)
    lines = {line.strip() for name, entry in old.items() if new.get(name) != entry for line in _lines(git, entry)}
    kept = git.attempt("grep", "-ah", "--no-line-number", "--no-column", "--no-color", "-e", "", theirs).stdout
    return {line for line in lines if len(line) >= _SHORTEST_LINE} - set(map(str.strip, kept.split("\n")))


def _inserted(before: list[str], after: list[str]) -> Collection[str]:
    """Return only the lines that are new. One that was edited may still hold what was purged."""
    steps = difflib.SequenceMatcher(None, before, after).get_opcodes()
    return [line for step, _, _, start, end in steps if step == "insert" for line in after[start:end]]


def _tree(git: Repo, entries: Entries) -> str:
    with tempfile.TemporaryDirectory(dir=git.git_dir) as folder:
        scratch = git.with_variables(GIT_INDEX_FILE=os.fspath(Path(folder, "index").absolute()))
        listing = "".join(f"{mode} {blob}\t{name}\0" for name, (mode, blob) in entries.items())
        scratch("update-index", "-z", "--index-info", stdin=listing)
        return scratch("write-tree")
