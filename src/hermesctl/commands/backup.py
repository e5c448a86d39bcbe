"""`hermesctl backup`, which the timer runs too."""

import json
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import NoReturn

from hermesctl.base import files, process, table
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.contract import layout
from hermesctl.hermes import agent, host_name, undo_log, version
from hermesctl.hermes.agent import Agent
from hermesctl.services.backup import fetch, password, snapshots, state, take

# Each is a little less than it is called, or a timer that fires a second sooner would put it off for a whole round.
_WEEK, _DAY = 6.5 * 86400, 0.9 * 86400


def main(*, only_lists: bool, only_checks: bool, as_json: bool) -> None:
    hosted = agent.require_root()
    state.required_settings()
    if only_lists:
        report, lines = _listing()
    else:
        report, lines = {}, []
        with locked():
            if not only_checks:
                report["snapshot"] = take.backup(hosted)
                if not as_json:  # at once, as the check may take long, or fail
                    print(f"Backed up as the snapshot {report['snapshot'][:8]}.", flush=True)
            report |= follow_up(hosted, lines, must_check=only_checks, taken=report.get("snapshot"))
    for line in [json.dumps({"schema": files.SCHEMA, **report})] if as_json else lines:
        print(line)


def on_schedule() -> None:
    process.poll(lambda: not undo_log.is_changing(), 3600, 5)  # half of a change is no state to return to
    main(only_lists=False, only_checks=False, as_json=False)


def follow_up(hosted: Agent, lines: list[str], *, must_check: bool = False, taken: str | None = None) -> Data:
    """Check and forget snapshots, where that is due. Nothing is forgotten while the last check has failed."""
    known, report = state.read(), Data()
    if must_check or known.check_failure or known.damaged or abs(time.time() - known.checked_at) > _WEEK:
        checked = fetch.check(hosted, taken)
        report["checked"] = checked.id
        lines.append(f"Restored the snapshot {checked}. Its databases are sound, and Hermes opens the history.")
    if report or abs(time.time() - known.forgot_at) > _DAY:
        with state.editing() as known:
            try:
                known.unpruned, known.forgot_at = snapshots.forget(take.repository(), known), int(time.time())
            except Failure as failure:  # the backup itself is there
                known.unpruned = f"Old snapshots could not be removed. {failure}"
    lines += password.remove_the_old(take.repository())
    remarks = [host_name.in_a_finding(each) for each in state.remarks() if each.id != "backup.unproved"]
    lines += [f"{'Warning: ' if each.severity == 'warn' else ''}{each.message}" for each in remarks]
    return report | {"findings": [each.as_json() for each in remarks]}


@contextmanager
def locked() -> Iterator[None]:
    def stop(*_: object) -> NoReturn:
        raise Failure("It was stopped before it had ended.")

    signal.signal(signal.SIGTERM, stop)
    with files.locked(layout.BACKUP_LOCK, wait=1800):
        if layout.RESTORE_JOURNAL.exists():
            raise Failure("Refused: a restore was cut short.\nFinish it first: hermes-host restore HOST")
        yield


def _listing() -> tuple[Data, list[str]]:
    known = state.read()
    found = snapshots.listed(restic := take.repository())
    default, here = snapshots.default(found, known), version.in_use()[0]
    entries = [
        {
            "id": each.id,
            "time": datetime.fromtimestamp(int(each.at)).astimezone().isoformat(),
            **{name: getattr(each, name) for name in ("kind", "hermes", "messages", "format")},
            "life": each.lineage,
            "bytes": each.size,
            "default": each == default,
            "checked": each.id == known.checked,
        }
        for each in found
    ]

    def row(each: snapshots.Snapshot) -> list[str]:
        is_too_new = version.is_later(each.hermes, here)
        marks = {
            each.kind.replace("-", " "): each.kind != snapshots.REGULAR,
            "of a new, empty host": each.newcomer,
            "checked": each.id == known.checked,
            "too new to restore here": is_too_new,
            "`restore` takes this one": each == default and not is_too_new,
        }
        figures = [each.hermes, str(each.messages), f"{each.megabytes} MB"]
        return [each.id[:8], state.when(each.at), *figures, ", ".join(filter(marks.get, marks))]

    text = table.render(("SNAPSHOT", "TIME", "HERMES", "MESSAGES", "SIZE", "NOTE"), list(map(row, found)))
    return {"snapshots": entries}, [text if found else f"There is no snapshot of {restic.settings.name} yet."]
