"""Have the gateway running with what is declared, and restart it only if it is not."""

from hermesctl import agent, audit, layout, process
from hermesctl.agent import Agent
from hermesctl.audit import workload
from hermesctl.errors import Failure
from hermesctl.files import Data
from hermesctl.gateway import health, hold, launch, stamp, unit
from hermesctl.releases import upgrade
from hermesctl.steps import Run, swamp, units


def reconcile(desired: Data, run: Run, *, may_upgrade: bool = True) -> None:
    run.record("gateway", desired)
    units.reconcile(desired, run)
    if not run.check:
        hold.lift("units")
    hosted, status = agent.hosted(), unit.status()
    if status["UnitFileState"] != "enabled" and run.change("start the gateway at boot"):
        process.output(["systemctl", "enable", layout.UNIT])
    if may_upgrade and not run.check and upgrade.is_due(hosted) and run.change("switch to the declared release"):
        if "config" in hold.reasons():
            raise Failure(unit.why_down())
        require_contained_plugins(hosted)
        upgrade.carry_out(hosted, desired, run)
        status = unit.status()
    reason = _why_restart(hosted, status, desired["platforms"])
    if run.check and run.reloads:  # the stamp cannot know of changes that were not made
        reason = reason or f"{' and '.join(dict.fromkeys(run.reloads))} would change"
    if reason and run.change(f"{'restart' if status['ActiveState'] == 'active' else 'start'} the gateway: {reason}"):
        with hosted.acting():
            launch.check_config(hosted)  # better to keep the old process than to stop it for a refusal
        require_contained_plugins(hosted)
        run.notes += health.wait_for_turns(hosted)
        unit.restart()
    if not run.check:
        health.require_connected(hosted, desired["platforms"], desired["connect_seconds"])
    if desired["units"].get(swamp.UNIT):
        swamp.keep_serving(run)


def require_contained_plugins(hosted: Agent) -> None:
    if hosted.declared("config").get("plugins") and (leaks := audit.run(hosted, checks=[workload.exposure])):
        raise Failure("\n".join(map(str, leaks)))


def _why_restart(hosted: Agent, status: dict[str, str], platforms: list[str]) -> str | None:
    if status["ActiveState"] != "active":
        return "it is not running"
    try:
        with hosted.acting():
            changed = stamp.changes_since_start(hosted)
    except Failure as failure:
        return str(failure)
    if changed:
        return f"{' and '.join(changed)} changed"
    if waiting := health.disconnected(health.live_state(hosted, status), platforms):
        return f"{' and '.join(waiting)} is not connected"
    return None
