"""Have the gateway running with what is declared, and restart it only if it is not."""

from hermesctl.base import process
from hermesctl.base.errors import Failure
from hermesctl.base.run import Change, Level, Loaded, Proof, Run
from hermesctl.contract import layout, tasks
from hermesctl.contract.findings import some
from hermesctl.hermes import agent, stopped
from hermesctl.hermes.agent import Agent
from hermesctl.services import dashboard, swamp
from hermesctl.services.configuration import proof
from hermesctl.services.gateway import health, launch, loaded_digest, start_inhibit, unit
from hermesctl.services.releases import upgrade


def apply(task: tasks.Gateway, run: Run) -> None:
    is_inhibited = "units" in start_inhibit.reasons()
    if not run.check:
        start_inhibit.lift("units")  # the resources before this one have written them
    hosted, status = agent.hosted(), unit.status()
    if status["UnitFileState"] != "enabled" and run.change("start the gateway at boot"):
        process.output(["systemctl", "enable", layout.UNIT])
    if task.may_upgrade and not run.check and upgrade.is_due(hosted) and run.change("switch to the declared release"):
        # They then start with the gateway, in time for the audit of the new release.
        for name in unit.beside(swamp=task.with_swamp, dashboard=task.with_dashboard):
            process.output(["systemctl", "enable", name])
        if "config" in start_inhibit.reasons():
            raise Failure(unit.why_down())
        run.prove(Proof.PLUGINS)
        run.reloads.append(Loaded.RELEASE)
        upgrade.carry_out(hosted, task, run)
        status = unit.status()
    if stopped.since():
        _leave_stopped(hosted, task, run)
        return
    (reason, mends), is_drift = _why_restart(hosted, status, task.platforms), True
    if is_inhibited and status["ActiveState"] != "active":
        reason = "it was stopped for the change"
    if not reason:
        changed = loaded_digest.undeclared_changes(hosted)
        is_drift = any(changed.values())
        named = [name for name, is_a_hole in changed.items() if is_a_hole or not is_drift]
        reason = f"{some(named)} changed since it started" if named else None
    if run.check and run.reloads:  # the digest cannot know of changes that were not made
        reason = reason or f"{', '.join(dict.fromkeys(run.reloads))} would change"
    is_running = status["ActiveState"] == "active"
    what = f"{'restart' if is_running else 'start'} the gateway: {reason}"
    if reason and run.report(Change(what, is_drift=is_drift, restarts=True, mends=mends)):
        with hosted.acting():
            launch.check_config(hosted)  # better to keep the old process than to stop it for a refusal
        run.prove(Proof.PLUGINS)
        if is_running:
            run.prove(Proof.GATE)
        run.note(*health.wait_for_turns(hosted))
        unit.restart()
    if not run.check:
        health.require_connected(hosted, task.platforms, task.connect_seconds)
        proof.what_is_owed(hosted, run)
    if task.with_swamp:
        swamp.keep_serving(run)
    if task.with_dashboard:
        dashboard.keep_serving(hosted, run)


def _leave_stopped(hosted: Agent, task: tasks.Gateway, run: Run) -> None:
    """Have all ready for `start`, and prove what can be proved without a gateway."""
    for name in unit.beside(swamp=task.with_swamp, dashboard=task.with_dashboard):
        is_enabled = (
            process.attempt(["systemctl", "show", "--value", "-pUnitFileState", name]).stdout.strip() == "enabled"
        )
        if not is_enabled and run.change(f"have {name} start with the gateway"):
            process.output(["systemctl", "enable", name])
    if not run.check:
        proof.what_is_owed(hosted, run)
    run.note(stopped.UNPROVED, level=Level.NOTICE)


def _why_restart(hosted: Agent, status: dict[str, str], platforms: list[str]) -> tuple[str | None, str]:
    """Return the reason, if there is one, and the id of the monitor's finding for it."""
    if status["ActiveState"] != "active":
        return "it is not running", "gateway.down"
    try:
        with hosted.acting():
            changed = loaded_digest.changes_since_start(hosted)
    except Failure as failure:
        return str(failure), ""
    if changed:
        return f"{' and '.join(changed)} changed", ""
    if waiting := health.disconnected(health.live_state(hosted, status), platforms):
        return f"{' and '.join(waiting)} is not connected", "gateway.disconnected"
    return None, ""
