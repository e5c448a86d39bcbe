"""The brain's clone, its links into the home and its first sync. All of it is done as the agent."""

from pathlib import Path

from hermesctl.base.run import Run
from hermesctl.contract import tasks
from hermesctl.contract.desired import Clone
from hermesctl.hermes import agent, applied, migrations
from hermesctl.hermes.agent import Agent
from hermesctl.services.git import clones, linking, sync, working_copy
from hermesctl.services.git.repo import Repo, Trouble


def apply(task: tasks.Brain, run: Run) -> None:
    hosted, earlier = agent.hosted(), (applied.before(task) or task).path
    with hosted.acting() if run.check else hosted.editing():
        if task.path:
            _set_up(hosted, task, Path(task.path), run)
        elif earlier:
            linking.unlink(hosted, Path(earlier), run)


def _set_up(hosted: Agent, task: tasks.Brain, path: Path, run: Run) -> None:
    try:
        clones.ensure(hosted, Clone(repo=task.repo, branch=task.branch, path=str(path)), run)
    except Trouble as trouble:
        raise clones.with_advice(hosted, "hermes_brain", trouble, "write") from None
    git, branch = Repo(path, hosted.environment()), task.branch
    # If the clone has that branch too, it is the agent who has left it. The sync and the audit say so.
    is_another = branch and path.exists() and git.branch() != branch and not git.commit_at(f"refs/heads/{branch}")
    if is_another and run.change(f"sync {path} with the branch {branch}"):
        git("branch", "--move", str(branch))  # files and commits stay; the next sync merges
        working_copy.forget(git)
    linking.link(hosted, path, task.starter, run)
    migrations.renew_gitignore(path, run)
    if migrations.allow_bundled_skills(hosted.home, run):
        linking.seed(hosted)
        working_copy.learn_descriptions(hosted, git)
        working_copy.drop_namesakes(git, working_copy.skills_of(hosted))
    if working_copy.outcome(path).synced_at is None and run.change(f"sync {path}"):
        if git.remote_branches() and git.branch() not in git.remote_branches():
            run.warn(
                f"The brain's remote has no branch {git.branch()}, so the sync makes one. If you have renamed it, "
                "give its new name in hermes_brain.branch."
            )
        _first_sync(hosted, path, branch or git.branch(), run)


def _first_sync(hosted: Agent, path: Path, branch: str | None, run: Run) -> None:
    try:
        sync.run(hosted, path, run.secrets.values(), branch)
    except Trouble as trouble:
        if trouble.kind.startswith(("unreachable", "refused")):
            raise clones.with_advice(hosted, "hermes_brain", trouble, "write") from None
        if working_copy.outcome(path).synced_at is None:
            raise
        run.note(str(trouble))
