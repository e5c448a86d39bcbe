"""The entry point for Ansible: carry out one task."""

import os
from contextlib import nullcontext, suppress

from hermesctl import resources
from hermesctl.base import files, redact, typed
from hermesctl.base.errors import Failure, missing_library
from hermesctl.base.files import Data
from hermesctl.base.run import Proof, Run
from hermesctl.commands import survey
from hermesctl.contract import layout, tasks
from hermesctl.contract.exchange import Reply, Request
from hermesctl.hermes import applied
from hermesctl.services.gateway import hold


def main(sent: Data, *, check: bool) -> Data:
    os.umask(0o022)
    request, reply = typed.load(Request, sent, "request"), Reply()
    run = Run(check, request.is_by_ssh, request.secrets, _prove, reply.changes, reply.notes, request.reloads)
    run.has_fresh_apt_lists, run.rights_will_change = request.has_fresh_apt_lists, request.rights_will_change
    # Collected first, as a task may remove the only copy of a secret that its diff shows.
    secrets = _secrets_on_the_host() | set(request.secrets.values())
    try:
        with nullcontext() if check else files.locked(layout.CONVERGE_LOCK, wait=1800):
            _carry_out(request, run, reply)
    except Failure as failure:
        reply.failure = str(failure)
    except OSError as error:
        reply.failure = f"{error.filename or request.module}: {error.strerror}"
    except ModuleNotFoundError as error:
        reply.failure = missing_library(error)
    shown = typed.load(Reply, redact.data(typed.dump(reply), secrets), "reply")
    shown.reloads, shown.has_fresh_apt_lists = run.reloads, run.has_fresh_apt_lists
    return dict(typed.dump(shown))


def _carry_out(request: Request, run: Run, reply: Reply) -> None:
    task = tasks.load(request.module, request.arguments)
    if request.finished_roles and not run.check:
        applied.forget(request.finished_roles, except_for=request.met)
    if isinstance(task, tasks.Survey):
        survey.require_a_fit_host()
        if not run.check:
            applied.migrate()
        survey.restore_our_libraries(run)
        reply.is_fresh, reply.settled = survey.is_fresh(), survey.settled(run.secrets, is_by_ssh=run.is_by_ssh)
        reply.account = survey.account()
    elif isinstance(task, tasks.Audit):
        from hermesctl.commands import verify

        verify.conclude(run)
    else:
        apply_and_keep(task, request.role, run)
        if run.changes and request.settled and not run.check:  # what the survey saw may no longer hold
            reply.settled = survey.settled(_variables_in_place(), is_by_ssh=run.is_by_ssh, among=request.settled)
    reply.awaits_its_units, reply.rights_will_change = hold.reasons() == ["units"], run.rights_will_change


def apply_and_keep(task: tasks.Task, role: str, run: Run) -> None:
    if run.rights_will_change and task.may_grant:
        _close_before_a_change(task, run)
    # The audit in the middle of an upgrade replays the gateway's task, which by then must be the new one.
    if isinstance(task, tasks.Gateway) and not run.check:
        applied.keep(task, role)
    try:
        resources.apply(task, run)
    except (Failure, OSError):
        if isinstance(task, tasks.Paths) and run.changes and not run.check:  # or nobody would own what it has written
            applied.keep(task.together_with(applied.before(task) or task), role)
        raise
    if not run.check:
        applied.keep(task, role)


def _close_before_a_change(task: tasks.Task, run: Run) -> None:
    """An old tool on a new key or a new brain is more than either declaration gives."""
    from hermesctl.services.gateway import admission

    resources.apply(task, look := Run(check=True, is_by_ssh=run.is_by_ssh, secrets=run.secrets))
    if look.changes:
        admission.close(run)


# The first tasks run on a bare host, which has neither the agent nor the libraries that read its files.


def _prove(proof: Proof) -> None:
    from hermesctl.commands import verify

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

        return envfile.read(layout.MANAGED / ".env")
    return {}
