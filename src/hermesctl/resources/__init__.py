"""One reconciler for each kind of resource: `apply(task, run)` serves the run, `--check` and the audit."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module

from hermesctl.base import log
from hermesctl.base.errors import Failure
from hermesctl.base.run import Note, Run
from hermesctl.contract import tasks
from hermesctl.hermes import applied
from hermesctl.services.gateway import allowlist


def apply(task: tasks.Task, run: Run) -> None:
    import_module(f"{__name__}.{task.module}").apply(task, run)


def settled(listed: Iterable[tasks.Task], run: Run) -> dict[str, list[Note]]:
    """Return, by key, the notes of the resources that were last applied as they are, and would change nothing.

    These are not applied again, which spares what a real run does regardless, such as opening the backups' repository.
    """
    found = {}
    for task in listed:
        with log.ignoring(Exception):  # whatever it is, the resource meets it again when it is applied, and says so
            # The gateway depends on all the others, and has work that no check shows, such as an upgrade.
            if (
                not isinstance(task, tasks.Gateway)
                and (earlier := applied.before(task))
                and earlier.digest == task.digest
            ):
                secrets = {name: run.secrets[name] for name in task.secrets()}
                apply(task, dry_run := Run(check=True, is_by_ssh=run.is_by_ssh, secrets=secrets))
                if not (dry_run.changes or dry_run.has_stale_records):
                    found[task.key] = dry_run.notes
    return found


def apply_and_keep(task: tasks.Task, role: str, run: Run, within: AbstractContextManager[None] | None = None) -> None:
    if run.rights_will_change and task.may_grant:
        _close_before_a_change(task, run)
    # The audit in the middle of an upgrade replays the gateway's record, which by then must be the new one.
    if isinstance(task, tasks.Gateway) and not run.check:
        applied.keep(task, role)
    try:
        with within or nullcontext():
            apply(task, run)
    except (Failure, OSError):
        if isinstance(task, tasks.Paths) and run.changes and not run.check:  # or nobody would own what it has written
            applied.keep(task.together_with(applied.before(task) or task), role)
        raise
    if not run.check:
        applied.keep(task, role)


def _close_before_a_change(task: tasks.Task, run: Run) -> None:
    """Shut everyone out, as an old tool on a new key or a new brain is more than either declaration gives."""
    apply(task, dry_run := Run(check=True, is_by_ssh=run.is_by_ssh, secrets=run.secrets))
    if dry_run.changes:
        allowlist.close(run)
