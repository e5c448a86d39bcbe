"""What a converge does about the chats and jobs that would not go with the primary."""

from hermesctl import bridge
from hermesctl.base import redact
from hermesctl.base.files import Data
from hermesctl.base.run import Level, Run
from hermesctl.contract import chain
from hermesctl.hermes.agent import Agent
from hermesctl.services.models import chats, own_jobs


def reconcile(hosted: Agent, old: Data, new: Data, run: Run) -> None:
    """Bring them to the primary of the new config. A rollback brings them back in the same way."""
    is_new = bool(chain.of(old)) and chats.has_a_new_primary(old, new)
    for each in chats.to_release(hosted, old, new):
        run.change(redact.printable(f"release the chat {each.chat} from its pin to {each.billed_model}"))
        if not run.check:
            run.note(each.as_released(), is_provisional=True)
    if is_new and not run.check:
        chats.release(hosted, old, new)
    staying = [each for each in chats.pinned(hosted, new) if not is_new or each.pinned_by != chats.COMMAND]
    run.note(*map(str, staying), level=Level.NOTICE)

    moves = own_jobs.moves(hosted, new)
    shown = moves if moves and bridge.call(hosted, "models", {})["cron"]["reads_snapshots"] else []
    for move in shown:
        if run.change(f"keep the agent's cron job {move.name} running, on {move.to}", is_drift=False):
            run.note(str(move), is_provisional=True)
    if is_new:
        run.note(*own_jobs.newly_metered(hosted, new, shown), level=Level.NOTICE, is_provisional=True)
    if run.check:
        run.has_stale_records |= bool(moves)
    else:  # also where no snapshot is read, or each converge would have to ask Hermes again
        own_jobs.make(hosted, moves, reads_snapshots=bool(shown))
