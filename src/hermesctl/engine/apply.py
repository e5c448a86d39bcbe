"""One converge, from top to bottom. With `run.check` the same steps only say what they would change."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from hermesctl import resources
from hermesctl.base import log
from hermesctl.base.errors import Failure
from hermesctl.base.run import Level, Loaded, Run
from hermesctl.contract import layout, tasks
from hermesctl.contract.exchange import Request, Resource
from hermesctl.contract.findings import Finding
from hermesctl.engine import parallel_install, preflight, prove, prune, reach, revoke, rollback, verify
from hermesctl.hermes import applied, lock, migrations, records
from hermesctl.resources import home_files
from hermesctl.services import mcp_servers
from hermesctl.services.gateway import start_inhibit


def apply(request: Request, run: Run, abandoned: Future[None]) -> list[Finding]:
    """Bring the host to what the request declares, or leave it with the earlier declaration.

    `abandoned` is done once nobody waits for the reply. A check returns the failures that the audit would still have.
    """
    with _locked(request, run, abandoned):
        servers = None if run.check else mcp_servers.take(request.runner.id)
        preflight.require_a_fit_host()
        preflight.mend_the_records(request.host, run)
        has_rolled_back = rollback.finish_an_earlier_one(run)
        is_fresh = not records.is_installed()
        if is_fresh and request.prunes and (layout.HERMES_HOME / "config.yaml").exists():
            run.warn("a first converge prunes nothing, as it cannot show what would go. Run it again afterwards.")
        if is_fresh and run.check:
            preflight.list_what_would_be_made(request.resources, run)
            return []
        if not is_fresh:
            preflight.update_hermesctl(run)
        migrations.run(run)  # after the update, as it has the units call today's commands

        # After a check, the audit would meet the records and the program of another version.
        is_outdated = bool(run.changes)
        if run.changes or has_rolled_back:  # the audit has to start the MCP servers anew
            servers = None

        # Take rights away before anything can grant new ones.
        revoke.revoke(request, run)

        settled = resources.settled([each.loaded for each in request.resources], run)
        to_prune = prune.plan(request) if request.prunes and not is_fresh else None
        if to_prune:  # it is part of the configuration's turn, whose undo log has the agent's files as they were
            settled.pop(tasks.Configuration.module, None)
        pending = [each.loaded for each in request.resources if each.loaded.key not in settled]
        for task in pending:
            if isinstance(task, tasks.HomeFiles):
                home_files.require_room(task)
        if not is_fresh:  # a fresh host has no Hermes to ask yet. There the configuration proves itself
            prove.before_any_change(request, pending, run, to_prune.variables if to_prune else [])

        # From here on, a failure rolls back.
        with rollback.on_failure(run):
            if is_fresh:
                parallel_install.install(request.resources, run)
            for resource in _in_order(request, run, abandoned):
                task = resource.loaded
                if task.key not in settled and task not in pending:  # an earlier change may have unsettled it
                    settled |= resources.settled([task], run)
                if task.key in settled:
                    run.notes += settled[task.key]
                    continue
                rollback.prepare(task, request, run, partial(verify.faults_now, servers, settled))
                if to_prune and isinstance(task, tasks.Configuration):
                    with run.step("Prune what nobody declared") as step:
                        prune.carry_out(to_prune, step)
                    settled.clear()
                with run.step(resource.name, resource.role, task.secrets()) as step:
                    resources.apply_and_keep(task, resource.role, step, reach.widened_for(task, pending, run))
                if step.changes and not run.check:
                    settled.clear()
                if task.bears_on_servers or Loaded.RELEASE in run.reloads:
                    servers = None

            if not request.prunes and any(change.restarts for change in run.changes):
                with log.ignoring(Failure, OSError):  # the audit names a file that cannot be read
                    prune.name_what_a_start_loads(request.config, run)
            if request.audits and not run.check:
                with run.step("Audit the host", announces=bool(run.changes)) as step:
                    verify.conclude(step, servers, settled)

    if not (run.check and request.audits) or is_outdated or lock.is_held() or not applied.has_a_gateway():
        return []
    # A check that goes on as a real run has its audit there.
    return verify.foresee(request, run) if run.changes or not request.applies_if_unchanged else []


def _locked(request: Request, run: Run, abandoned: Future[None]) -> AbstractContextManager[None]:
    """Return the host's lock. A check takes none, and only warns of another run."""
    if run.check:
        if lock.is_held():
            run.note(f"{lock.holder()}, so the host is still changing.", level=Level.WARNING, is_a_difference=True)
        return nullcontext()
    if lock.is_held():
        run.progress("Wait for the host", lock.holder())
    return lock.held(request.runner.name, abandoned)


def _in_order(request: Request, run: Run, abandoned: Future[None]) -> Iterator[Resource]:
    """Yield the listed resources and then, if they have left the gateway stopped, those that start it."""

    def listed() -> Iterator[Resource]:
        yield from request.resources
        if not run.check and start_inhibit.reasons() == ["units"]:
            yield from request.after_a_stop

    for resource in listed():
        if abandoned.done():
            raise Failure(f"The run of {request.runner.name} was cut short.")
        # Not earlier, as a resource may take over the files of one that is gone. Not later, as an upgrade audits.
        if isinstance(resource.loaded, tasks.Gateway) and request.is_whole and not run.check:
            applied.forget([each.role for each in request.resources], [each.loaded.key for each in request.resources])
        yield resource
