"""`hermes-host restart`: after the running turns, and only if the gateway will start again."""

from hermesctl.base import files
from hermesctl.base.errors import Failure
from hermesctl.contract import layout
from hermesctl.engine import verify
from hermesctl.hermes import agent, stopped, undo_log
from hermesctl.hermes.agent import Agent
from hermesctl.services.gateway import health, launch, start_inhibit, unit
from hermesctl.services.monitor import state

_CONNECT_SECONDS = 60
_POLL_SECONDS = 25  # Telegram holds a request for updates open for 10


def main() -> None:
    hosted = agent.hosted()
    stopped.refuse()
    if undo_log.is_changing():
        raise Failure("Refused: a converge or another restart is at work on this host.\nTry again when it has ended.")
    if start_inhibit.reasons():
        raise Failure(unit.why_down())
    with hosted.acting():
        launch.check_config(hosted)
    verify.require_a_closed_gate(hosted)
    if health.has_a_turn(hosted):
        print(f"Waiting for a running turn, for at most {health.TURN_SECONDS // 60} minutes.", flush=True)
    for note in health.wait_for_turns(hosted, health.TURN_SECONDS):
        print(note)
    with files.locked(layout.MONITOR_LOCK):
        known = state.read()
        known.restarts = []
        state.keep(known)
    with files.locked(layout.CONVERGE_LOCK):  # so that the monitor takes it for no fault
        unit.restart(is_frozen=bool(health.why_frozen(hosted, unit.status())))
        print(f"Restarted. {see_it_connect(hosted)}")


def see_it_connect(hosted: Agent) -> str:
    health.require_connected(hosted, platforms := hosted.declared.platforms(), _CONNECT_SECONDS)
    health.require_updates(hosted, _POLL_SECONDS)
    stopped.refuse()  # it may have been stopped meanwhile
    return f"Connected: {', '.join(platforms) or 'no chat platform is declared'}."
