"""The state of the brain's working copy: where it is, what is not committed or pushed, and how its last sync ended."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from hermesctl.base import files, record, typed
from hermesctl.base.errors import BadInput
from hermesctl.base.redact import printable
from hermesctl.hermes.agent import Agent
from hermesctl.services.git import bundled, commit_filter
from hermesctl.services.git.repo import Repo

LAST_SEEN = "refs/hermes-host/synced"  # the remote's tip when both sides last agreed
_OUTCOME = ".git/hermes-host.json"


@dataclass
class Outcome:
    synced_at: int | None = None  # once any sync has reached the remote
    branch: str | None = None
    bundled: list[str] | None = None  # the digests of all that Hermes has ever copied here
    trouble: str | None = None  # of the last sync
    accepted_key: str | None = None  # the SSH key that the forge took when it last answered, or "none"
    denied_push: str | None = None  # its words, if it took that key and then refused the push

    def keep(self, path: Path) -> None:
        files.write_record(path / _OUTCOME, typed.dump(self))


def outcome(path: Path) -> Outcome:
    return record.load(Outcome, path / _OUTCOME)


def skills_of(agent: Agent) -> Path:
    return (agent.home / "skills").resolve()


def brain_of(agent: Agent) -> Path:
    skills = skills_of(agent)
    brain = agent.declared.brain()
    declared = brain.path if brain else None
    if found := declared or next((folder for folder in (skills, *skills.parents) if (folder / ".git").is_dir()), None):
        return Path(found)
    raise BadInput(f"{skills} is in no git repository.\nName one: hermesctl sync DIR")


def forget(repo: Repo) -> None:
    """Forget the last sync, for another remote or branch."""
    repo("update-ref", "-d", LAST_SEEN)
    (repo.path / _OUTCOME).unlink(missing_ok=True)


def hermes_copies(repo: Repo, skills: Path) -> list[Path]:
    """Return the copies of Hermes' own skills in this working copy that git does not have."""
    if not skills.is_relative_to(root := repo.path.resolve()):
        return []
    copies = bundled.untouched(skills, bundled_digests(repo, skills))
    tracked = [root / name for name in repo("ls-files", "-z").split("\0")[:-1]] if copies else []
    taken = {*tracked, *(folder for path in tracked for folder in path.parents)}
    return [path for path in copies if path not in taken]


def drop_namesakes(repo: Repo, skills: Path) -> None:
    if copies := hermes_copies(repo, skills):
        bundled.give_way(copies, (), bundled.names_of_others(skills, copies))


def learn_descriptions(agent: Agent, repo: Repo) -> None:
    """Ask Hermes which descriptions it ships. That is slow, so it waits until one is about to be committed."""
    skills = skills_of(agent)
    if bundled.digests(skills) and any(Path(name).name == "DESCRIPTION.md" for name in dirty(repo, skills)):
        known = bundled_digests(repo, skills) | bundled.shipped_descriptions(agent)
        replace(outcome(repo.path), bundled=sorted(known)).keep(repo.path)


def bundled_digests(repo: Repo, skills: Path) -> set[str]:
    # Hermes forgets a skill that a new release no longer has, and leaves its copy behind.
    return bundled.digests(skills) | set(outcome(repo.path).bundled or ())


def dirty(repo: Repo, skills: Path) -> list[str]:
    status = repo("--no-optional-locks", "status", "--porcelain", "-z", "--untracked-files=all", "--no-renames")
    copies = tuple(f"{path.relative_to(repo.path.resolve())}/" for path in hermes_copies(repo, skills))
    return [
        line[3:]
        for line in status.split("\0")[:-1]
        if not (line[0] == "?" and (f"{line[3:]}/".startswith(copies) or commit_filter.is_left_out(line[3:])))
    ]


def oldest_unpushed(agent: Agent, path: Path) -> float | None:
    """Return the time of the oldest commit or edit that the remote lacks."""
    if not path.is_dir():
        return None
    git = Repo(path, agent.environment())
    commits = git.attempt("log", "--format=%ct", "HEAD", "--not", "--remotes").stdout.split()
    edited = [path / name for name in dirty(git, skills_of(agent))]
    return min([*map(float, commits), *(each.stat().st_mtime for each in edited if each.exists())], default=None)


def is_the_declared_brain(agent: Agent, repo: Repo) -> bool:
    brain = agent.declared.brain()
    return bool(brain and brain.path and Path(brain.path).resolve() == repo.path.resolve())


def why_astray(agent: Agent, repo: Repo, branch: str | None = None) -> str | None:
    """Return why a sync would go elsewhere than the owner expects. `branch` is one that is being declared."""
    brain, current, is_declared = agent.declared.brain(), repo.branch(), is_the_declared_brain(agent, repo)
    if not current or repo.is_midway():
        return f"{repo.path} is on no branch, or in the middle of a merge or rebase. Finish that."
    expected = branch or (brain.branch if brain and is_declared else None) or outcome(repo.path).branch
    # Without a declaration, whoever has pushed another branch and checked it out has chosen that one.
    if expected and current != expected and (is_declared or not repo.commit_at(f"refs/remotes/origin/{current}")):
        back = f"{shlex.join(['git', 'checkout', expected])} && {shlex.join(['git', 'merge', current])}"
        return printable(f"{repo.path} is on the branch {current}, and not on {expected}.\nRun there: {back}")
    fetched, pushed = (repo.attempt("remote", "get-url", *way, "origin").stdout for way in ((), ("--push", "--all")))
    if is_declared and fetched != pushed:
        return (
            f"{repo.path} is set to push elsewhere than to its remote.\n"
            "Remove remote.origin.pushurl and any pushInsteadOf from git's settings there."
        )
    return None
