"""A part of the desired state that no one reconciler owns."""

from hermesctl.base import log
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import desired, layout, tasks
from hermesctl.hermes import agent, applied, damage, declared, spend
from hermesctl.services.releases import build, compatibility
from hermesctl.services.usage import ledger


def apply(task: tasks.Record, run: Run) -> None:
    declared.keep(part := task.part(), run)
    if isinstance(part, desired.Gateway) and spend.is_the_ledger_damaged():
        _count_anew(run)
    if isinstance(part, desired.Gateway) and not (run.check or applied.has_a_gateway()):
        _check_the_first_release(agent.hosted(), run)


def _check_the_first_release(hosted: agent.Agent, run: Run) -> None:
    """Check the release again before any unit can start it. At its install, no posture or cap was on record."""
    release = hosted.declared.part(desired.Release)
    needs_more = compatibility.essential_parts(hosted.declared) > compatibility.ALWAYS_ESSENTIAL
    if release and needs_more and build.is_in_use(hosted, release):  # an upgrade checks any other
        compatibility.check(hosted, release, hosted.launcher, run)


def _count_anew(run: Run) -> None:
    """Mend the ledger of usage here and not with the other records, as it takes the prices in the gateway's."""
    if run.change(f"count the usage in {layout.USAGE_LEDGER} anew", is_drift=False):
        with log.ignoring(Failure):  # Hermes' totals may be unreadable, which the monitor reports
            ledger.sample(agent.hosted())
        damage.clear_the_marks(Run())
