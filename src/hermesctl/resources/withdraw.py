"""Before anything else changes, shut out those who lose their access or their rank."""

from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks


def apply(task: tasks.Withdraw, run: Run) -> None:
    if (layout.UNITS / layout.UNIT).exists():
        from hermesctl.services.gateway import admission  # which a bare host cannot import

        admission.narrow(task.env, task.managed, run)
        run.rights_will_change = admission.rights_differ(task.managed, task.home)
