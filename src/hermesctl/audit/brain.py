"""What the agent has learned and not yet handed in: an unpushed brain, and staged skills."""

import time
from collections.abc import Iterator

from hermesctl.audit.context import AuditContext
from hermesctl.base.errors import BadInput
from hermesctl.contract.findings import Finding, finding
from hermesctl.hermes import stopped
from hermesctl.services.git import working_copy
from hermesctl.services.git.repo import Repo

_GRACE_SECONDS = 3600


def brain(context: AuditContext) -> Iterator[Finding]:
    try:
        path = working_copy.brain_of(context.agent)
    except BadInput:
        return
    git = Repo(path, context.agent.environment())
    astray = working_copy.why_astray(context.agent, git) if git.git_dir.is_dir() else None
    if trouble := astray or working_copy.outcome(path).trouble:
        yield finding("brain.unpushed", trouble)
    elif (at := working_copy.oldest_unpushed(context.agent, path)) is not None and _is_long_ago(at):
        yield finding("brain.unpushed", f"{path} has work of more than an hour ago that its remote lacks.")


def _is_long_ago(at: float) -> bool:
    return time.time() - max(at, stopped.until()) > _GRACE_SECONDS  # no sync runs during a stop


def staged_skills(context: AuditContext) -> Iterator[Finding]:
    if staged := list(context.home.glob("pending/skills/*.json")):
        yield finding("skills.staged", f"Skill writes that await an owner's review: {len(staged)}.")
