"""`hermesctl stop` and `start`."""

import signal

from hermesctl import bridge
from hermesctl.base import files, log, redact
from hermesctl.base.errors import Failure, in_words
from hermesctl.commands import restart
from hermesctl.contract import layout
from hermesctl.contract.findings import some
from hermesctl.engine import verify
from hermesctl.hermes import agent, applied, host_name, lock, stopped, undo_log
from hermesctl.hermes.agent import Agent
from hermesctl.resources import cron_jobs
from hermesctl.services.gateway import kill, launch, start_inhibit, unit
from hermesctl.services.monitor import state
from hermesctl.services.restore import allowed


def _begin() -> Agent:
    # A user named hermes may well be someone else's.
    if not (files.has_record(layout.RELEASE_RECORD) or applied.has_a_gateway()):
        raise Failure(
            "Nothing was stopped or started: hermes-host has installed no agent on this machine.\n"
            "For a Hermes that you installed yourself, use: hermes gateway stop|start"
        )
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    return agent.require_root("the agent must neither silence its alarms nor lift a stop")


def stop() -> None:
    """Stop the agent at once. It takes no lock, so that nothing can keep it waiting."""
    hosted = _begin()
    is_lasting = stopped.mark()
    lock.outdate_audits()  # their processes are killed too
    try:
        own_units = kill.everything(hosted)
    finally:
        lock.outdate_audits()
    if not (is_lasting and stopped.since()):
        raise Failure(
            f"Nothing of the agent runs, but a reboot would start it, as {layout.STOPPED} cannot be written.\n"
            "Mend the disk, and run again: hermes-host stop HOST"
        )
    with log.ignoring(Failure):
        files.sync_file_system(layout.STOPPED.parent)
    for name in own_units:
        print(f"Also stopped {name}, which runs as the agent. It is yours to keep off, and to start again.")
    print(host_name.filled_in(f"{stopped.in_words()} Nothing of it runs.\n{stopped.TO_START}"))


def start() -> None:
    hosted = _begin()
    if undo_log.is_changing():
        raise Failure(f"Refused: {lock.holder()}.\nTry again when it has ended.")
    with files.locked(layout.CONVERGE_LOCK), files.locked(layout.MONITOR_LOCK):  # so that the monitor sees no fault
        if stopped.since():
            _lift(hosted)
        if is_down := unit.status()["ActiveState"] != "active":
            unit.restart()
            # To systemd the kill was a crash, which the monitor would report on seeing a new invocation.
            known = state.read()
            known.restarts, known.seen, known.crashed_at = [], [], 0
            known.invocation = unit.status()["InvocationID"]
            state.keep(known)
        connected = restart.see_it_connect(hosted)
    print(f"{'Started' if is_down else 'The agent was already running'}. {connected}")


def _lift(hosted: Agent) -> None:
    """Lift the stop, but only if the gateway may start and will not take up what was cut off."""
    last_stop = lock.last_taken()
    try:
        if start_inhibit.reasons():
            raise Failure(launch.REFUSAL + start_inhibit.why())
        with hosted.acting():
            launch.check_config(hosted)
        verify.require_a_closed_gate(hosted)
        with hosted.editing():
            notes = drop_what_was_cut_off(hosted)
        if lock.last_taken() != last_stop:
            raise Failure("Someone has run `stop` meanwhile.")
        kill.let_the_user_in(hosted)
    except (Failure, OSError) as error:
        raise Failure(f"The agent stays stopped. {redact.text(in_words(error), hosted.secrets())}") from None
    stopped.lift()
    print(redact.text("\n".join(notes), hosted.secrets()), flush=True)


def drop_what_was_cut_off(hosted: Agent) -> list[str]:
    notes = ["Turns that were cut off are not resumed, and messages that were sent meanwhile are not answered."]
    if paused := bridge.call(hosted, "cut_off", {})["paused"]:
        notes.append(redact.printable(f"Paused, until you resume them: {some(paused)}."))
    allowed.drop_pending_work(hosted)
    return [*notes, *cron_jobs.skip_overdue(hosted)]
