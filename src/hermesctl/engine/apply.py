"""The entry point for Ansible: carry out one task."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import partial

from hermesctl import resources
from hermesctl.base import redact, typed
from hermesctl.base.errors import Failure, missing_library
from hermesctl.base.files import Data
from hermesctl.base.run import Proof, Run
from hermesctl.contract import layout, tasks
from hermesctl.contract.exchange import Reply, Request
from hermesctl.engine import ahead, preflight
from hermesctl.hermes import applied, host_name, lock, root_secrets, undo_log
from hermesctl.services.gateway import start_inhibit


def main(sent: Data, *, check: bool) -> Data:
    os.umask(0o022)
    request, reply = typed.load(Request, sent, "request"), Reply()
    run = Run(check, request.is_by_ssh, request.secrets, _prove, reply.changes, reply.notes, request.reloads)
    run.has_fresh_apt_lists, run.rights_will_change = request.has_fresh_apt_lists, request.rights_will_change
    run.may_probe, run.proved = request.may_probe, request.proved
    # Collected first, as a task may remove the only copy of a secret that its diff shows.
    secrets = _secrets_on_the_host() | set(request.secrets.values())
    try:
        task = tasks.load(request.module, request.arguments)
        if check:
            _carry_out(task, request, run, reply)
        else:
            with lock.for_a_task(request.runner, is_first=isinstance(task, tasks.Survey)):
                _carry_out_or_go_back(task, request, run, reply)
    except (Failure, OSError, ModuleNotFoundError) as error:
        reply.failure = _reason(error, request)
        secrets |= _secrets_on_the_host()  # the earlier ones, if they have come back
    reply.failure = reply.failure and host_name.filled_in(reply.failure)
    reply.notes[:] = [replace(each, text=host_name.filled_in(each.text)) for each in reply.notes]
    shown = typed.load(Reply, redact.data(typed.dump(reply), secrets), "reply")
    shown.reloads, shown.has_fresh_apt_lists, shown.proved = run.reloads, run.has_fresh_apt_lists, run.proved
    return dict(typed.dump(shown))


def _reason(error: Exception, request: Request) -> str:
    if isinstance(error, OSError):
        return f"{error.filename or request.module}: {error.strerror}"
    return missing_library(error) if isinstance(error, ModuleNotFoundError) else str(error)


def _carry_out_or_go_back(task: tasks.Task, request: Request, run: Run, reply: Reply) -> None:
    if isinstance(task, tasks.Survey) and (left := undo_log.read()) and left["runner"] != typed.dump(request.runner):
        from hermesctl.engine import rollback

        run.note(f"The run of {left['runner']['name']} was cut short. {rollback.go()}")
    if undo_log.covers(task, request):
        from hermesctl.engine import rollback

        rollback.prepare(task, request)
    try:
        _carry_out(task, request, run, reply)
    except (Failure, OSError) as error:
        if isinstance(task, tasks.Survey):
            lock.give_up()  # no heartbeat has begun that would end it
        if task.is_users_own or not undo_log.read():  # the play may go on after a task of the user's
            raise
        from hermesctl.engine import rollback

        raise Failure(f"{_reason(error, request)}\n{rollback.after(error)}") from None
    if not ({tasks.Gateway.module, tasks.Audit.module} & set(request.to_come) or reply.awaits_its_units):
        undo_log.close()
    if isinstance(task, tasks.Audit) and request.runner and not request.to_come:
        lock.give_up()
        reply.is_released = True


def _carry_out(task: tasks.Task, request: Request, run: Run, reply: Reply) -> None:
    if request.finished_roles and not run.check:
        applied.forget(request.finished_roles, except_for=request.met)
    if isinstance(task, tasks.Survey):
        preflight.require_a_fit_host()
        preflight.mend_the_records(run)
        if not run.check:
            host_name.keep(request.host)
        if request.has_only_our_roles and not run.check:
            reply.has_servers_ahead = ahead.at_the_survey(is_the_audit_to_come=tasks.Audit.module in request.to_come)
        reply.is_fresh, reply.settled = preflight.is_fresh(), preflight.settled(run.secrets, is_by_ssh=run.is_by_ssh)
        reply.account = preflight.account()
        if run.check and lock.is_live():
            run.warn(f"{lock.who_holds()}, so the host is still changing.")
    elif isinstance(task, tasks.Prove):
        resources.apply(task, run)  # it leaves nothing behind that a record could describe
    elif isinstance(task, tasks.HeadStart):
        from hermesctl.resources import head_start

        reply.done_ahead, reply.settled = head_start.apply(task, run), {}  # what the survey saw may no longer hold
    elif isinstance(task, tasks.Audit):
        from hermesctl.engine import verify

        verify.conclude(run, has_servers_ahead=request.has_servers_ahead)
    else:
        if request.has_only_our_roles and tasks.Audit.module in request.to_come:
            run.use_the_wait = partial(_begin_the_audit, reply)
        resources.apply_and_keep(task, request.role, run)
        if run.changes and request.settled and not run.check:  # what the survey saw may no longer hold
            reply.settled = preflight.settled(_variables_in_place(), is_by_ssh=run.is_by_ssh, among=request.settled)
    reply.awaits_its_units, reply.rights_will_change = start_inhibit.reasons() == ["units"], run.rights_will_change


def _begin_the_audit(reply: Reply) -> None:
    reply.has_servers_ahead = ahead.while_the_gateway_connects()


# The first tasks run on a bare host, which has neither the agent nor the libraries that read its files.


def _prove(proof: Proof) -> None:
    from hermesctl.engine import verify

    verify.prove(proof)


def _secrets_on_the_host() -> set[str]:
    with suppress(Failure, ImportError):
        from hermesctl.hermes import agent

        return agent.hosted().secrets()
    return set()


def _variables_in_place() -> dict[str, str]:
    """They stand for the declared secrets. Where one differs, the survey has not settled the config's task."""
    with suppress(Failure, ImportError):
        from hermesctl.base import envfile

        return envfile.read(layout.MANAGED / ".env") | root_secrets.read()
    return {}
