"""What needs a person from time to time: the brain, and staged skills."""

import time
from collections.abc import Iterator

from hermesctl.audit.subject import Subject
from hermesctl.base.errors import BadInput
from hermesctl.contract.findings import Finding, finding
from hermesctl.services.git import sync
from hermesctl.services.git.repo import Repo

_UNPUSHED_SECONDS = 3600


def brain(subject: Subject) -> Iterator[Finding]:
    try:
        path = sync.brain_of(subject.agent)
    except BadInput:
        return
    outcome = sync.last_outcome(path)
    if trouble := outcome.get("trouble"):
        yield finding("brain.unpushed", trouble)
    elif path.is_dir():
        git = Repo(path, subject.agent.environment())
        unpushed = git.attempt("log", "--format=%ct", "HEAD", "--not", "--remotes").stdout.split()
        dirty = [path / name for name in sync.dirty(git, sync.skills_of(subject.agent))]
        times = [*map(float, unpushed), *(each.stat().st_mtime for each in dirty if each.exists())]
        if times and time.time() - min(times) > _UNPUSHED_SECONDS:
            yield finding("brain.unpushed", f"{path} has work of more than an hour ago that its remote lacks.")


def staged_skills(subject: Subject) -> Iterator[Finding]:
    if staged := list(subject.home.glob("pending/skills/*.json")):
        yield finding("skills.staged", f"Skill writes that await an owner's review: {len(staged)}.")
