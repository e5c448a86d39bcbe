"""Our systemd units and the firewall rules, which are in place before the gateway starts."""

import os

from hermesctl import egress, layout, process
from hermesctl.files import Data
from hermesctl.steps import Run, packages, swamp

_STARTED_HERE = ("hermes-audit.timer", "hermes-egress.service")


def reconcile(desired: Data, run: Run) -> None:
    units, is_fenced = desired["units"], desired["egress"] is not None
    if not is_fenced and (layout.UNITS / "hermes-egress.service").exists() and run.change("remove the egress rules"):
        process.output(["systemctl", "disable", "hermes-egress.service"])  # or its end would stop the gateway
        process.output(["systemctl", "stop", "hermes-egress.service"])
        egress.load("")
    packages.ensure("egress", ["nftables"] if is_fenced else [], run)
    if not units.get(swamp.UNIT) and (layout.UNITS / swamp.UNIT).exists() and run.change("stop Swamp's scheduler"):
        process.output(["systemctl", "disable", "--now", swamp.UNIT])
    before = len(run.changes)
    written = [name for name, text in units.items() if run.file(layout.UNITS / name, text) and text]
    if any(layout.UNIT in change.what for change in run.changes[before:]):
        run.reloads.append("the unit")
    if run.changes[before:] and not run.check:
        process.output(["systemctl", "daemon-reload"])
    if swamp.UNIT in written:
        process.output(["systemctl", "stop", swamp.UNIT])  # it is started again after the gateway
    for name in (name for name in _STARTED_HERE if units[name]):
        state = process.attempt(["systemctl", "show", "--value", "--property=ActiveState,UnitFileState", name]).stdout
        if set(state.split()) != {"active", "enabled"} and run.change(f"turn on {name}"):
            process.output(["systemctl", "enable", "--now", name])
    if is_fenced and os.geteuid() == 0:  # only root can list them
        rules = egress.rules(desired["egress"])
        is_installed = (layout.UNITS / "hermes-egress.service").exists()
        if not (is_installed and egress.is_loaded(rules)) and run.change("load the egress rules"):
            egress.load(rules)
