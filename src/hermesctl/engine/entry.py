"""From a request to its reply: run the converge, log it, and keep secrets out of all that leaves the host."""

import logging
import select
import sys
import traceback
from concurrent.futures import Future
from dataclasses import replace
from functools import partial

from hermesctl.base import log, process, redact, typed
from hermesctl.base.errors import Failure, Refusal
from hermesctl.base.files import Data
from hermesctl.base.run import Change, Run
from hermesctl.contract import home_files
from hermesctl.contract.exchange import RUN_FIELD, STEP_FIELD, Reply, Request
from hermesctl.engine import apply, prove, rollback, verify
from hermesctl.hermes import agent, host_name, lock, records, stopped

_log = logging.getLogger(__name__)


def main(sent: Data) -> Data:
    request, abandoned = typed.load(Request, sent, "request"), process.in_a_thread(_wait_until_nobody_reads)
    # Behind another run, a real run would find changes that the check has not seen, and that nobody has agreed to.
    may_go_on = request.check and request.applies_if_unchanged and not lock.is_held()
    reply = answer(request, abandoned)
    if may_go_on and not (reply.changes or reply.failure or lock.is_held()):
        reply = answer(replace(request, check=False), abandoned)
    return dict(typed.dump(reply))


def answer(request: Request, abandoned: Future[None]) -> Reply:
    # Collected first, as a resource may remove the only copy of a secret that its diff shows.
    secrets = _secrets_on_the_host() | {value for name, value in request.secrets.items() if name != home_files.SECRET}
    if not request.check:
        log.to_journal(lambda: secrets)
    run = Run(request.check, request.is_by_ssh, request.secrets, verify.prove, may_probe=request.may_probe)
    run.progress = partial(_log_progress, request.runner.id)
    reply = Reply(is_final=not request.check)
    try:
        reply.is_fresh = not records.is_installed()
        reply.audit_failures = apply.apply(request, run, abandoned)
    except prove.WantsASnapshot:
        reply.wants_a_snapshot = True
    except Exception as error:
        secrets |= _secrets_on_the_host()  # the earlier ones, if they have come back
        reply.failure, reply.is_refused = host_name.filled_in(_in_words(error, run)), isinstance(error, Refusal)
        _log.error("The converge failed. %s", reply.failure)
    reply.is_stopped = bool(stopped.since())
    # What two resources both need, such as Node.js, a check finds twice.
    first_of_each: dict[str, Change] = {}
    reply.changes = [change for change in run.changes if first_of_each.setdefault(change.what, change) is change]
    reply.notes = [replace(note, text=host_name.filled_in(note.text)) for note in dict.fromkeys(run.notes)]
    return typed.load(Reply, redact.data(typed.dump(reply), secrets), "reply")


def _wait_until_nobody_reads() -> None:
    """Return when our output is closed, which means that the run was killed on the workstation."""
    watch = select.poll()
    watch.register(sys.stdout, 0)  # its only events are the end of the reader
    watch.poll()


def _log_progress(run_id: str, step: str, what: str) -> None:
    _log.info("%s", f"{step}: {what}" if what else step, extra={"fields": {RUN_FIELD: run_id, STEP_FIELD: step}})


def _in_words(error: Exception, run: Run) -> str:
    if isinstance(error, OSError):
        reason = f"{error.filename or 'Error'}: {error.strerror}"
    else:
        reason = str(error) if isinstance(error, Failure) else "".join(traceback.format_exception(error)).strip()
    step, outcome = f"{run.step_name}: " if run.step_name else "", getattr(error, "__notes__", ())
    return "\n".join([step + reason, *(outcome if isinstance(error, Failure | OSError) else ())])


def _secrets_on_the_host() -> set[str]:
    with log.ignoring(Failure, OSError):  # a fresh host has no agent
        return agent.hosted().secrets() | rollback.earlier_secrets()
    return set()
