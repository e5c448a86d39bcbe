"""`hermesctl sync`: commit what is dirty, take in the remote's changes, push.

Merges are made in git's object store. The live files only move to a finished commit, so no marker reaches them.
"""

import re
import shlex
import socket
import time
from collections.abc import Collection
from pathlib import Path

from hermesctl.base import files, log, redact
from hermesctl.base.errors import Failure
from hermesctl.base.redact import printable
from hermesctl.contract.findings import some
from hermesctl.hermes.agent import Agent
from hermesctl.services.git import bundled, commit_filter, forge, rewritten, staging, working_copy
from hermesctl.services.git.commit_filter import CommitFilter, Reason
from hermesctl.services.git.repo import Repo, Trouble, cause
from hermesctl.services.git.working_copy import LAST_SEEN

_MOVING_TO = "refs/hermes-host/moving"  # set while the live files are being updated
_GONE = "remote.origin.goneBranch"  # unlike LAST_SEEN, it outlasts a change of the branch and its rollback
_SIDE_BRANCHES = "agent/"
LOGINS = ("mcp-tokens/*.json", "*token.json", ".*oauth.json")  # beside auth.json, in the home


def run(agent: Agent, path: Path, more_secrets: Collection[str] = (), branch: str | None = None) -> list[Path]:
    """Sync the repository, and return the files that were committed or taken from the remote."""
    secrets, repo = _secrets(agent, more_secrets), Repo(path, agent.environment())
    with repo.locked():
        working_copy.learn_descriptions(agent, repo)
        before = repo.commit_at(LAST_SEEN) or repo("hash-object", "-t", "tree", "--stdin")
        _Sync(agent, repo, secrets).run(working_copy.why_astray(agent, repo, branch))
        after = repo.commit_at(LAST_SEEN)
        return [path / name for name in repo.changed("--diff-filter=d", before, after)] if after else []


def set_aside(agent: Agent, path: Path) -> str | None:
    """Push what the remote lacks to a branch of its own, and give that branch."""
    repo = Repo(path, agent.environment())
    with repo.locked():
        if repo.branch() and (astray := working_copy.why_astray(agent, repo, repo.branch())):
            raise Trouble("astray", astray)
        working_copy.learn_descriptions(agent, repo)
        return _Sync(agent, repo, _secrets(agent, ())).set_aside()


def _secrets(agent: Agent, more: Collection[str]) -> set[str]:
    agent.variables()  # if they cannot be read, nothing can be checked
    known = {*agent.secrets(), *more}
    for path in (path for pattern in LOGINS for path in agent.home.glob(pattern)):
        with log.ignoring(OSError):
            known |= redact.credentials_in(files.read_json(path))
    return set(redact.to_look_for(known))


class _Sync:
    def __init__(self, agent: Agent, repo: Repo, secrets: Collection[str]) -> None:
        self.agent, self.git, self.skills, self.secrets = agent, repo, working_copy.skills_of(agent), secrets
        self.branch, self.filter = repo.branch(), CommitFilter(repo, secrets)
        self.withheld: dict[str, Reason] = {}
        self.last_error = ""

    def run(self, astray: str | None) -> None:
        git = self.git
        troubles, outcome = [], working_copy.outcome(git.path)
        try:
            if astray:
                raise Trouble(f"astray {astray}", astray)
            git.ensure_identity()
            self._finish_moving()
            # The agent may write, and the owner may push, between any two steps.
            if not any(self._round() for _ in range(3)):
                raise Trouble("refused", f"{git.path} was not synced: {self.last_error}")
            outcome.synced_at, outcome.branch = int(time.time()), self.branch
        except Trouble as trouble:
            troubles.append(trouble)
        forge.after_a_sync(self.agent, git, outcome, self._masked(self.last_error) if troubles else "")
        working_copy.drop_namesakes(git, self.skills)
        outcome.bundled = sorted(working_copy.bundled_digests(git, self.skills))
        if self.withheld:
            kind = _listed({name: Reason(reason.what) for name, reason in self.withheld.items()})  # a line may move
            troubles.append(
                Trouble(kind, f"Not committed in {git.path}: {_listed(self.withheld)}. Everything else is.")
            )
        outcome.trouble = self._masked("\n".join(map(str, troubles)))
        with log.ignoring(Failure):  # on a full disk the trouble itself comes first
            outcome.keep(git.path)
        if troubles:
            raise Trouble(self._masked(" ".join(each.kind for each in troubles)), outcome.trouble)

    def set_aside(self) -> str | None:
        git = self.git
        git.ensure_identity()
        self._commit()
        ours = git.attempt("rev-list", "--max-count=1", "HEAD", "--not", "--remotes=origin").stdout.strip()
        if not ours:
            return None
        theirs, last_seen = self._fetch(ours)
        if theirs and last_seen and self._was_rewritten(ours, theirs, last_seen):
            return self._propose(ours, theirs, last_seen)[0]
        return self._push_aside(ours)

    def _masked(self, text: str) -> str:
        return redact.text(text, [*self.secrets, *self.filter.retired_secrets_in(text)])

    def _round(self) -> bool:
        git = self.git
        self._commit()
        ours = git.commit_at("HEAD")
        theirs, last_seen = self._fetch(ours)
        if not theirs and (last_seen or git.attempt("config", _GONE).stdout.strip() == self.branch):
            self._require_an_empty_remote()
        is_rewritten = ours and theirs and last_seen and self._was_rewritten(ours, theirs, last_seen)
        if is_rewritten and not (ours := self._leave_old_history(str(ours), str(theirs), str(last_seen))):
            return False
        result = self._merged(ours, theirs) if ours and theirs else ours or theirs
        if result is None:
            return True
        if result != theirs and not self._push(result, str(self.branch)):
            return False
        if result != ours and not self._move_to(result):
            return False
        git("update-ref", LAST_SEEN, result)
        return result == ours or not self.withheld  # what came in may have settled that

    def _fetch(self, ours: str | None) -> tuple[str | None, str | None]:
        """Return the remote's tip, and the last commit that both sides are known to have had."""
        git, tracking = self.git, f"refs/remotes/origin/{self.branch}"
        last_seen, earlier_tip = git.commit_at(LAST_SEEN), git.commit_at(tracking)
        if ours and earlier_tip and earlier_tip != last_seen:  # the agent has pushed or pulled by itself
            shared = git.merge_base(ours, earlier_tip)
            if shared and (not last_seen or git.contains(shared, last_seen)):
                git("update-ref", LAST_SEEN, last_seen := shared)
        git.fetch()
        return git.commit_at(tracking), last_seen

    def _require_an_empty_remote(self) -> None:
        """Refuse to make a branch again that the owner has renamed or deleted. An empty remote counts as lost."""
        git = self.git
        if not (others := [name for name in git.remote_branches() if not name.startswith(_SIDE_BRANCHES)]):
            return
        git("config", _GONE, str(self.branch))
        git.ask_for_the_default_branch()
        heirs = [name for name in others if git.contains(f"refs/remotes/origin/{name}", LAST_SEEN)] or others
        heir = str(git.default_branch()) if git.default_branch() in heirs else "NAME" if heirs[1:] else heirs[0]
        if working_copy.is_the_declared_brain(self.agent, git):
            follow = f"set hermes_brain.branch to {heir}, and run: hermes-host up"
        else:
            follow = f"run in {git.path}: {shlex.join(['git', 'branch', '--move', heir])}"
        what = f"The branch {self.branch} was renamed or deleted on the remote of {git.path}, which has {some(others)}."
        raise Trouble(
            f"gone {self.branch}",
            f"{printable(what)} Nothing is synced, and the agent keeps its files.\n"
            + printable(f"Push {self.branch} again from your own clone. Or, to follow the other branch, {follow}"),
        )

    def _was_rewritten(self, ours: str, theirs: str, last_seen: str) -> bool:
        git = self.git
        if git.contains(theirs, last_seen):
            return False
        return git.contains(ours, last_seen) or not git.merge_base(ours, theirs)

    def _move_to(self, commit: str) -> bool:
        """Bring the live files to a commit that follows the last one."""
        git = self.git
        incoming = git("ls-tree", "-rz", "--name-only", commit).split("\0")[:-1]
        places = [git.path.resolve() / name for name in incoming]
        bundled.give_way(working_copy.hermes_copies(git, self.skills), places, ())
        modified = set(git.changed("--diff-filter=M")) if self.withheld else None
        for name in modified.intersection(git.changed("HEAD", commit)) if modified else ():
            if (path := git.path / name).is_file() and not path.read_bytes().strip(b"\0 \t\r\n"):
                path.unlink()  # the owner has decided on an emptied file, which git would take for work in the way
        git("update-ref", _MOVING_TO, commit)
        moved = git.fast_forward(commit)
        if moved.returncode:
            self.last_error = cause(moved)
            self._finish_moving()
            return False
        git("update-ref", "-d", _MOVING_TO)
        return True

    def _commit(self) -> None:
        git = self.git
        git("reset", "--quiet")  # whatever was staged is checked like the rest
        self.withheld = staging.stage(git, working_copy.dirty(git, self.skills), self.filter)
        if staged := git.changed("--cached"):
            title = printable(f"Update {staged[0]}" + (f" and {len(staged) - 1} more" if staged[1:] else ""))
            git("commit", "--quiet", "--no-gpg-sign", "--message", self._masked(title))

    def _merged(self, ours: str, theirs: str) -> str:
        git = self.git
        if git.contains(ours, theirs):
            return ours
        if git.contains(theirs, ours):
            return theirs
        what, option = "The remote has another history", "--allow-unrelated-histories "
        if git.merge_base(ours, theirs):
            tree, conflicts = git.merge(ours, theirs)
            if conflicts is None:
                return git.commit_tree(tree, "Merge the agent's changes", theirs, ours)
            what, option = f"Conflict in {printable(', '.join(conflicts))}", ""
        side = self._push_aside(ours)
        merge_command = f"git merge {option}origin/{side}"
        raise Trouble(
            f"conflict {side}",
            f"{what}. Nothing is lost: the agent keeps its files, and they are on the branch {side}. "
            f"In your own clone, run `git pull && {merge_command}`, resolve and push. Then delete that branch.",
        )

    def _leave_old_history(self, ours: str, theirs: str, last_seen: str) -> str | None:
        """Put the agent's changes on top of the new history. Return its new last commit, or None if git cannot yet."""
        git = self.git
        # After a squash or a new message, one of the remote's commits has the very files that we last agreed on.
        by_tree = dict(line.split() for line in git("log", "--reverse", "--format=%T %H", theirs).splitlines())
        if parent := by_tree.get(git("rev-parse", f"{last_seen}^{{tree}}")):
            tree = f"{ours}^{{tree}}"
        elif accepted := rewritten.accepted(git, ours, theirs, last_seen):
            parent, tree = theirs, rewritten.carry_over(git, accepted, ours, theirs, last_seen)[0]
        else:
            raise self._asking_the_owner(ours, theirs, last_seen)
        git("update-ref", f"refs/hermes-host/before-rewrite/{ours[:12]}", ours)
        moved = ours
        if git.changed(ours, tree):
            moved = git.commit_tree(tree, "Follow the rewritten history", ours)
            if not self._move_to(moved):
                return None
        fresh = parent
        if git.changed(parent, tree):
            fresh = git.commit_tree(tree, "Carry over the agent's files", parent)
        git("update-ref", "--stdin", stdin=f"update HEAD {fresh} {moved}\nupdate {LAST_SEEN} {parent}\n")
        return fresh

    def _asking_the_owner(self, ours: str, theirs: str, last_seen: str) -> Trouble:
        """Return the request to confirm a force-push. It may be a mistake, so the agent keeps its files till then."""
        side, cut = self._propose(ours, theirs, last_seen)
        left_out = f" Changes to {printable(some(cut))} touch what you removed, and are not all on it." if cut else ""
        return Trouble(
            f"rewritten {side}",
            "The remote's history was rewritten. The agent keeps its files for now. Its changes, without what you "
            f"removed, are on the branch {side}.{left_out} To have the agent follow, run "
            f"`git pull && git merge origin/{side}` in your own clone, and push. Then delete that branch.\n"
            f"If nothing was meant to go, run in {self.git.path}: git update-ref -d {LAST_SEEN}",
        )

    def _propose(self, ours: str, theirs: str, last_seen: str) -> tuple[str, list[str]]:
        """Push the agent's changes, on top of the new history, to a branch. Also return the files that were cut."""
        git, side = self.git, f"{_branch_prefix()}-after-{theirs[:8]}"
        tree, cut = rewritten.carry_over(git, last_seen, ours, theirs, last_seen)
        parent, trailer = git.commit_at(f"refs/remotes/origin/{side}") or theirs, f"{rewritten.TRAILER}: {ours}"
        if trailer not in git("log", "-1", "--format=%B", parent):
            message = f"Carry over the agent's changes\n\n{trailer}"
            self._push_aside(git.commit_tree(tree, message, parent), side)
        return side, cut

    def _push_aside(self, commit: str, side: str = "") -> str:
        git, prefix = self.git, _branch_prefix()
        own = git(
            "for-each-ref", "--format=%(refname:lstrip=3)", f"--merged={commit}", f"refs/remotes/origin/{prefix}-*"
        )
        side = side or (own.split()[-1] if own else f"{prefix}-{commit[:8]}")
        if not self._push(commit, side):
            raise Trouble(
                "conflict unpushed", f"Conflict in {git.path}, and the agent's side was not pushed: {self.last_error}"
            )
        return side

    def _push(self, commit: str, branch: str) -> bool:
        git = self.git
        unfit = self.filter.unfit_to_push(commit)
        theirs = git.commit_at(f"refs/remotes/origin/{branch}") if branch == self.branch else None
        if theirs and (gone := commit_filter.mass_deletion(git, theirs, commit)):
            unfit[f"{len(gone)} files,"] = Reason("which are most of the brain, are deleted or emptied")
        if unfit:
            base = next(filter(git.commit_at, (LAST_SEEN, f"origin/{self.branch}")), None)
            undo = f"git reset {base}" if base else "git update-ref -d HEAD"
            raise Trouble(
                f"unfit {_listed(unfit)}",
                f"Not pushed: in a commit made in {git.path}, {_listed(unfit)}. "
                f"To undo the commits and keep the files, run there: {undo}",
            )
        result = git.attempt("push", "--quiet", "--no-follow-tags", "origin", f"{commit}:refs/heads/{branch}")
        self.last_error = cause(result)
        return result.returncode == 0

    def _finish_moving(self) -> None:
        """Mend the files that a kill or a full disk cut short, so that this does not pass for the agent's edit."""
        git = self.git
        if target := git.commit_at(_MOVING_TO):
            start = git.commit_at("HEAD") or git("hash-object", "-t", "tree", "--stdin")
            for name in git.changed("--diff-filter=d", start, target):
                path = git.path / name
                wanted = git.attempt("cat-file", "blob", f"{target}:{name}").stdout.encode(errors="surrogateescape")
                had = git.attempt("cat-file", "blob", f"{start}:{name}").stdout.encode(errors="surrogateescape")
                live = path.read_bytes() if path.is_file() else b""
                if live not in (had, wanted) and wanted.startswith(live):
                    git("checkout", target, "--", name)
            git("update-ref", "-d", _MOVING_TO)


def _branch_prefix() -> str:
    return _SIDE_BRANCHES + re.sub(r"[^\w-]", "-", socket.gethostname())


def _listed(reasons: dict[str, Reason]) -> str:
    return "; ".join(f"{printable(name)} {reason}" for name, reason in sorted(reasons.items()))
