"""What needs a person from time to time: the brain, staged skills and backups."""

import time
from collections.abc import Iterator

from hermesctl.audit.context import AuditContext
from hermesctl.base.errors import BadInput
from hermesctl.contract.findings import Finding, finding
from hermesctl.services.backup import state
from hermesctl.services.git import working_copy
from hermesctl.services.git.repo import Repo

_UNPUSHED_SECONDS = 3600


def brain(subject: AuditContext) -> Iterator[Finding]:
    try:
        path = working_copy.brain_of(subject.agent)
    except BadInput:
        return
    git = Repo(path, subject.agent.environment())
    astray = working_copy.why_astray(subject.agent, git) if git.git_dir.is_dir() else None
    if trouble := astray or working_copy.last_outcome(path).get("trouble"):
        yield finding("brain.unpushed", trouble)
    elif (
        since := working_copy.oldest_unpushed(subject.agent, path)
    ) is not None and time.time() - since > _UNPUSHED_SECONDS:
        yield finding("brain.unpushed", f"{path} has work of more than an hour ago that its remote lacks.")


def staged_skills(subject: AuditContext) -> Iterator[Finding]:
    if staged := list(subject.home.glob("pending/skills/*.json")):
        yield finding("skills.staged", f"Skill writes that await an owner's review: {len(staged)}.")


def backups(subject: AuditContext) -> Iterator[Finding]:
    if subject.agent.is_hosted:
        yield from (*state.failures(), *state.remarks())
