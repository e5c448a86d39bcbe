"""A part of the desired state that no one reconciler owns."""

from contextlib import suppress

from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import desired, tasks
from hermesctl.hermes import damage, declared, spend


def apply(task: tasks.Record, run: Run) -> None:
    declared.keep(part := task.part(), run)
    if isinstance(part, desired.Gateway) and spend.is_the_ledger_damaged():
        _count_anew(run)


def _count_anew(run: Run) -> None:
    """Mend the ledger of usage here and not in the survey, as it takes the prices in the gateway's record."""
    from hermesctl.hermes import agent  # which a bare host cannot import
    from hermesctl.services.usage import ledger

    if run.change(f"count the usage in {spend.ledger_file()} anew", is_drift=False):
        with suppress(Failure):  # Hermes' totals may be unreadable, which the minute's check tells
            ledger.sample(agent.hosted())
        damage.clear_the_marks(Run())
