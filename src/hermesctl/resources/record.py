"""A part of the desired state that no one reconciler owns."""

from hermesctl.base import log
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import desired, tasks
from hermesctl.hermes import agent, damage, declared, spend
from hermesctl.services.usage import ledger


def apply(task: tasks.Record, run: Run) -> None:
    declared.keep(part := task.part(), run)
    if isinstance(part, desired.Gateway) and spend.is_the_ledger_damaged():
        _count_anew(run)


def _count_anew(run: Run) -> None:
    """Mend the ledger of usage here and not with the other records, as it takes the prices in the gateway's."""
    if run.change(f"count the usage in {spend.ledger_file()} anew", is_drift=False):
        with log.ignoring(Failure):  # Hermes' totals may be unreadable, which the monitor reports
            ledger.sample(agent.hosted())
        damage.clear_the_marks(Run())
