"""Having a clone of a remote. The caller acts as the agent."""

from pathlib import Path

from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract.desired import Clone
from hermesctl.hermes.agent import Agent
from hermesctl.services.git import working_copy
from hermesctl.services.git.repo import Repo, Trouble, clone

_OF_THE_HOST_KEY = ("Host key", "@@@")  # ssh has no other way to say so


def ensure(hosted: Agent, wanted: Clone, run: Run) -> None:
    path = Path(wanted.path)
    git = Repo(path, hosted.environment())
    if not git.git_dir.is_dir():
        if run.change(f"clone {wanted.repo} to {path}"):
            clone(wanted.repo, path, hosted.environment(), wanted.branch)
        return
    origin = git.attempt("config", "remote.origin.url").stdout.strip()
    if origin != wanted.repo and run.change(f"point {path} at {wanted.repo}"):
        git.attempt("remote", "remove", "origin")
        git("remote", "add", "--", "origin", wanted.repo)
        working_copy.forget(git)


def with_advice(hosted: Agent, setting: str, trouble: Trouble, right: str) -> Failure:
    if trouble.kind == "occupied":
        return Failure(f"{setting}: {trouble}")
    if any(words in str(trouble) for words in _OF_THE_HOST_KEY):
        return Failure(f"{setting}: {trouble} Check host_key in hermes_ssh.")
    return Failure(
        f"{setting}: {trouble}\nCreate the repository if need be, and add this key to it as a deploy key with {right} "
        f"access. Then run again.\n{hosted.public_key()}"
    )
