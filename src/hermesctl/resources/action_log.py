"""The journal of the action log. The role's units start it, at once and after a boot."""

from hermesctl.base import process
from hermesctl.base.run import Change, Level, Run
from hermesctl.contract import actions, layout, tasks
from hermesctl.services import action_journal

_UNITS = (action_journal.SERVICE, *(f"systemd-journald{kind}@{actions.NAMESPACE}.socket" for kind in ("", "-varlink")))


def apply(task: tasks.ActionLog, run: Run) -> None:
    has_changed = run.file(action_journal.config_file(), action_journal.config(task.days) if task.days else None)
    if not task.days:
        if has_changed:
            _turn_off(run)
    elif (layout.UNITS / "hermes-actions.timer").exists():
        is_broken = bool(action_journal.why_not_recording())
        restart = Change("restart the journal of the action log", mends="actions.unlogged")
        if (has_changed or is_broken) and run.report(restart):
            for scope in ([], ["--runtime"]) if is_broken else ():
                process.output(["systemctl", "unmask", *scope, *_UNITS])
            # Sockets that stay open hold the lines that arrive meanwhile.
            process.output(["systemctl", "restart", *(_UNITS if is_broken else [action_journal.SERVICE])])


def _turn_off(run: Run) -> None:
    if not run.check:
        process.output(["systemctl", "stop", *_UNITS])
    for folder in action_journal.folders():
        text = f"The action log is off. What it holds stays, and no longer expires. To delete it: rm -r {folder}"
        run.note(text, level=Level.NOTICE, is_provisional=True)
