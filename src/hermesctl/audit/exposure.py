"""What those who get in can make the agent do."""

import os
from collections.abc import Iterator
from pathlib import Path

from hermesctl.audit.context import AuditContext
from hermesctl.base import tree, yamledit
from hermesctl.contract import postures, reminders, stored_jobs
from hermesctl.contract.access_variables import ON
from hermesctl.contract.findings import CONVERGE, Finding, finding, some
from hermesctl.services.configuration import household_jobs


def toolsets(context: AuditContext) -> Iterator[Finding]:
    answer, config = context.rehearsed("tools"), context.declared
    by_our_guard = config.toolsets if config and config.posture == postures.HOUSEHOLD else {}
    for platform, found in answer["platforms"].items():
        has = sorted({*found["toolsets"], *postures.guarded(by_our_guard.get(platform, ()))})
        yield finding("tools.effective", f"{platform}: {', '.join(has) or 'none'}")
        if found["excess"]:
            yield finding("tools.mismatch", f"{platform} also gets {some(found['excess'], 30)}.")


def unseen_tools(context: AuditContext) -> Iterator[Finding]:
    for name, error in context.rehearsed("tools")["unloaded"].items():
        yield finding("tools.unknown", f"The plugin {name} does not load in a rehearsal: {error}")


def guests(context: AuditContext) -> Iterator[Finding]:
    if not postures.is_shared(context.posture):
        return
    found, may_be_meant = context.rehearsed("tools")["reach"], not context.declared
    ways = [f"@file: in a message reads what is under {folder}" for folder in found["read"]]
    ways += [f"MEDIA: in a reply attaches {some(found['attached'], 3)}"] if found["attached"] else []
    if ways:
        yield finding("posture.files", f"{', and '.join(ways)}.", warns=may_be_meant)
    if found["browses_the_lab"]:
        yield finding("posture.setting", "allow_private_urls is on, so a guest can browse the lab.")
    if found["goes_on_to"]:
        yield finding("posture.setting", f"A guest's message goes on to {found['goes_on_to']}, with tools of its own.")
    if str(tree.get(context.merged, ("skills", "write_approval"))).lower() not in ON:
        yield finding("posture.setting", "skills.write_approval is off, so a guest can install a skill.")
    if tree.get(context.merged, ("skills", "inline_shell"), False):
        yield finding("posture.setting", "skills.inline_shell is on, so loading a skill can run commands.")


def own_jobs(context: AuditContext) -> Iterator[Finding]:
    if not (config := context.declared) or context.posture != postures.HOUSEHOLD:
        return
    for job in household_jobs.undeclared(context.agent):
        if fields := [*reminders.excess(job), *([reminders.TOOLSETS] if reminders.narrowed(job, config) else ())]:
            message = f"The job {stored_jobs.name_of(job)} is not declared, and has more than a chat: {some(fields)}."
            yield finding("tools.mismatch", message, CONVERGE)


def settings(context: AuditContext) -> Iterator[Finding]:
    release = context.rehearsed("release")
    for key, value in tree.leaves(context.agent.declared.policy()):
        if not yamledit.same(tree.get(release["config"], key), value):
            yield finding("posture.setting", f"Hermes does not see {tree.dotted(key)} as declared.")
    if context.posture and (never_asks := release["never_asks"]) != (context.posture == "autonomous"):
        message = f"approvals.mode is {'' if never_asks else 'not '}off, under {context.posture}."
        yield finding("posture.setting", message)


def identity(context: AuditContext) -> Iterator[Finding]:
    if postures.is_shared(context.posture):
        places = (Path(context.rehearsed("release")["code"]), context.agent.managed_dir / "config.yaml")
        if own := [path for path in places if not path.exists() or os.access(path, os.W_OK, effective_ids=True)]:
            yield finding("posture.identity", f"{context.agent.user.pw_name} is not kept from changing {some(own)}.")
