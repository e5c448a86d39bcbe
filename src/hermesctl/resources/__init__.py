"""One reconciler for each Ansible module: `apply(task, run)` serves the run, `--check` and the audit."""

from importlib import import_module

from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import tasks
from hermesctl.hermes import applied


def apply(task: tasks.Task, run: Run) -> None:
    # Imported late, as the first ones run on a bare host, where the libraries of the others are missing.
    import_module(f"{__name__}.{task.module}").apply(task, run)


def apply_and_keep(task: tasks.Task, role: str, run: Run) -> None:
    if run.rights_will_change and task.may_grant:
        _close_before_a_change(task, run)
    # The audit in the middle of an upgrade replays the gateway's task, which by then must be the new one.
    if isinstance(task, tasks.Gateway) and not run.check:
        applied.keep(task, role)
    try:
        apply(task, run)
    except (Failure, OSError):
        if isinstance(task, tasks.Paths) and run.changes and not run.check:  # or nobody would own what it has written
            applied.keep(task.together_with(applied.before(task) or task), role)
        raise
    if not run.check:
        applied.keep(task, role)


def _close_before_a_change(task: tasks.Task, run: Run) -> None:
    """An old tool on a new key or a new brain is more than either declaration gives."""
    from hermesctl.services.gateway import allowlist

    apply(task, look := Run(check=True, is_by_ssh=run.is_by_ssh, secrets=run.secrets))
    if look.changes:
        allowlist.close(run)
