"""The host's time zone and its daily updates."""

from pathlib import Path

from hermesctl.base import files, process, record
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks
from hermesctl.services.gateway import unit

_TIMERS = ("apt-daily.timer", "apt-daily-upgrade.timer")
_DAILY = """\
// Written by hermes-host, for hermes_tools.security_updates.
APT::Periodic::Enable "1";
APT::Periodic::Update-Package-Lists "1";
APT::Periodic::Unattended-Upgrade "1";
"""


def apply(task: tasks.System, run: Run) -> None:
    _time_zone(task.timezone, run)
    run.file(layout.DAILY_UPDATES, _DAILY if task.security_updates else None)
    for timer in unit.off(*_TIMERS) if task.security_updates else ():
        if run.change(f"turn on {timer}"):
            process.output(["systemctl", "unmask", timer])
            process.output(["systemctl", "enable", "--now", timer])


def _time_zone(zone: str, run: Run) -> None:
    ledger = layout.STATE / "timezone.json"
    earlier = record.value(str, ledger, "earlier")
    target = layout.ZONES / zone if zone else Path(earlier) if earlier else None
    if not target:
        return
    if zone and not (run.check or target.is_file()):
        raise Failure(f"hermes_timezone: Debian 13 has no zone {zone}. It may have a newer name, as Kyiv has.")
    if zone and not earlier:
        present = layout.LOCAL_TIME.readlink() if layout.LOCAL_TIME.is_symlink() else layout.ZONES / "Etc/UTC"
        run.keep(ledger, {"earlier": str(present)})
    is_set = (layout.LOCAL_TIME.parent / target).resolve() == layout.LOCAL_TIME.resolve()
    if not is_set and run.change(f"set the time zone {f'to {zone}' if zone else 'back'}"):
        files.link(layout.LOCAL_TIME, target)  # systemd watches it, and moves its timers
    if not zone and not run.check:
        files.remove_record(ledger)
