"""What the audit's timer runs. The check that follows it tells the owner, also if its own timer is dead."""

from hermesctl import audit
from hermesctl.base import log, yamlfile
from hermesctl.base.errors import Failure
from hermesctl.commands import monitor
from hermesctl.contract.desired import Gateway
from hermesctl.hermes import agent, lock, stopped, undo_log
from hermesctl.hermes.agent import Agent
from hermesctl.services.gateway import policy_copy
from hermesctl.services.models import probe
from hermesctl.services.monitor import audits


def main() -> None:
    last_run = lock.last_taken()
    if undo_log.is_changing():
        return
    hosted = agent.hosted()
    with log.ignoring(Failure, OSError):  # the audit says what is wrong with the file
        policy_copy.restore(hosted)
    if not hosted.declared.required(Gateway).watch.daily_probe:
        audits.keep_the_probe(None)
    elif audits.is_a_probe_due() and not stopped.since():
        audits.keep_the_probe(_failing_entries(hosted))
    findings = audit.run(hosted, may_reuse=False)
    if not undo_log.is_changing() and lock.last_taken() == last_run:
        audits.keep(findings)
        monitor.main(confirms_problems=False)


def _failing_entries(hosted: Agent) -> dict[str, str]:
    with log.ignoring(Failure, OSError):
        with hosted.acting():
            slots = probe.declared_slots(hosted, yamlfile.read(hosted.config_file))
        probes = probe.run(hosted, slots)
        with hosted.editing():
            probe.remember(hosted, probes)
        return {str(found.slot.route): f"{found}." for found in probes if found.status not in ("ok", "skipped")}
    return {audits.WHOLE_PROBE: "The daily probe could not run. For the cause, run: switch-model probe"}
