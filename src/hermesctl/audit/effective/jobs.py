"""The cron jobs. A declared job is compared with the same job made afresh, and any job with what it says itself."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from hermesctl.audit.effective.facet import Difference, Facet
from hermesctl.base import typed
from hermesctl.base.files import Data
from hermesctl.contract import stored_jobs
from hermesctl.contract.findings import Finding, finding

if TYPE_CHECKING:
    from hermesctl.audit.context import AuditContext

# By field: its title, and what to do if Hermes passes over what the job itself says.
_FIELDS = {
    "interpreter": (
        "The interpreter of the job",
        "Hermes goes by the file's ending. Have the job run a .sh file that calls the interpreter, or declare the job.",
    ),
    "folder": ("The folder of the script of the job", "Have the script change to the folder."),
    "delivers_to": (
        "The target of the job",
        "Hermes prefers the job's first chat to the home channel. Run: hermes cron edit {job} --deliver {asked}",
    ),
    "toolsets": ("The toolsets of the job", "Hermes keeps some toolsets from all jobs. See agent.disabled_toolsets."),
    "runs_left": ("The limit on the runs of the job", ""),
}


class _Jobs(Facet):
    name, finding_id = "jobs", "effect.job"

    def request(self, context: "AuditContext", *, is_baseline: bool) -> Data:
        if not is_baseline:
            return {"self_contained": True, "jobs": _by_title(context)}
        cron = context.agent.declared.cron()
        declared = {name: typed.dump(job) for name, job in cron.jobs.items() if not job.paused} if cron else {}
        return {"self_contained": True, "declared": declared, "scripts": cron.scripts if cron else {}}

    def words(self, value: Any) -> str:
        return super().words(", ".join(value) or None if isinstance(value, list) else value)

    def findings(self, context: "AuditContext") -> Iterator[Finding]:
        effective, by_target = context.rehearsed(self.part), defaultdict(list)
        for title, job in effective.items():
            for target in job.get("delivers_to", ()):
                by_target[target].append(title)
            for field, asked in job.get("asks_for", {}).items():
                (what, fix), has = _FIELDS[field], self.words(job[field])
                message = f"{what} {title}. In effect: {has}. The job asks for: {self.words(asked)}."
                job_id, listed = str(_by_title(context)[title].get("id")), self.words(asked).replace(", ", ",")
                fix = fix.format(job=shlex.quote(job_id), asked=shlex.quote(listed))
                yield finding(self.finding_id, message, fix, about=f"{title}: {field}", warns=True)
        for target, titles in by_target.items():
            yield finding("cron.target", f"These jobs deliver to {target}: {', '.join(titles)}.", about=target)
        yield from super().findings(context)

    def judge(self, context: "AuditContext", difference: Difference) -> Iterator[Finding]:
        # A job on one side only is the agent's own, or else drift, which another check reports.
        if not (difference.effective and difference.declared):
            return
        for field, (what, _) in _FIELDS.items():
            title = f"{what} {difference.item}"
            sides = Difference(title, difference.effective.get(field), difference.declared.get(field))
            if sides.effective != sides.declared:
                fix = _variables_to_remove(context, sides.effective) if field == "delivers_to" else None
                yield finding(self.finding_id, self.both_sides(sides), fix, about=f"{difference.item}: {field}")


def _by_title(context: "AuditContext") -> Data:
    """Return the jobs by name. Where Hermes has let several have one name, each also has its id."""
    names = [stored_jobs.name_of(job) for job in context.jobs]
    uses = Counter(names)
    pairs = zip(names, context.jobs, strict=True)
    return {name if uses[name] == 1 else f"{name} ({job.get('id')})": job for name, job in pairs}


def _variables_to_remove(context: "AuditContext", targets: list[str]) -> str | None:
    """Return the fix if the agent's .env has chosen a part of a target. A converge leaves that file alone."""
    parts = {(target.partition(":")[0].upper(), part) for target in targets for part in target.split(":")[1:]}
    own = context.own_variables.items()
    names = [name for name, value in own if (name.partition("_")[0], value) in parts and "ALLOWED" not in name]
    return f"Remove {' and '.join(names)} from {context.home / '.env'}, or declare it in hermes_env." if names else None


FACET = _Jobs()
