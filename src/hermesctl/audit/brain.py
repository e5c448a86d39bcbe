"""What the agent has learned and not yet handed in: an unpushed brain, and staged skills."""

import time
from collections.abc import Iterator

from hermesctl.audit.context import AuditContext
from hermesctl.base.errors import BadInput
from hermesctl.contract.findings import Finding, finding
from hermesctl.hermes import ssh_keys, stopped
from hermesctl.services.git import forge, working_copy
from hermesctl.services.git.repo import Repo
from hermesctl.services.key_trials import Verdict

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


def key(context: AuditContext) -> Iterator[Finding]:
    yield from _refusal(context, always_asks=False)


def key_at_the_forge(context: AuditContext) -> Iterator[Finding]:
    yield from _refusal(context, always_asks=True)


def _refusal(context: AuditContext, *, always_asks: bool) -> Iterator[Finding]:
    if answer := forge.refusal(context.agent, always_asks=always_asks):
        does = (
            "refuses the agent's SSH key" if answer.verdict is Verdict.REFUSES else "does not let the agent's key push"
        )
        fix = f"Add this key to the repository as a deploy key with write access: {ssh_keys.in_use(context.agent)}"
        yield finding("brain.refused", f"The brain's forge {does}: {answer.said}", fix, about="")


def staged_skills(context: AuditContext) -> Iterator[Finding]:
    if staged := list(context.home.glob("pending/skills/*.json")):
        yield finding("skills.staged", f"Skill writes that await an owner's review: {len(staged)}.")
