"""Keeping a clone at its remote's tip, without touching anyone's work."""

from pathlib import Path

from hermesctl.hermes.agent import Agent
from hermesctl.services.git.repo import Repo, Trouble, cause


def run(agent: Agent, path: Path, branch: str | None) -> None:
    git = Repo(path, agent.environment())
    with git.locked():
        git.fetch()
        default = git.attempt("symbolic-ref", "--short", "refs/remotes/origin/HEAD").stdout.strip()
        branch = branch or default.removeprefix("origin/") or git.branch()
        if not git.commit_at(f"origin/{branch}"):
            raise Trouble("no branch", f"The remote of {path} has no branch {branch}.")
        if git.branch() == branch:
            result = git.fast_forward(f"origin/{branch}")
        else:  # the agent is at work on another branch
            result = git.attempt("fetch", "--quiet", ".", f"refs/remotes/origin/{branch}:refs/heads/{branch}")
        if result.returncode:
            raise Trouble("in the way", f"{path} stays behind its remote, as local work is in the way: {cause(result)}")
