"""The host against its declaration: what differs."""

import logging
from collections.abc import Iterator

from hermesctl import resources
from hermesctl.audit.context import AuditContext
from hermesctl.base import envfile, files
from hermesctl.base.errors import BadInput
from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks
from hermesctl.contract.desired import PARTS
from hermesctl.contract.findings import Finding, finding, some
from hermesctl.hermes import applied, damage, records, root_secrets
from hermesctl.hermes.declared import file_of
from hermesctl.services.configuration import managed
from hermesctl.services.store import builds, own_packages


def drift(context: AuditContext) -> Iterator[Finding]:
    """Replay the tasks on record in check mode. The secrets in place stand for the declared ones."""
    if not context.agent.is_hosted:
        return
    keys, present = applied.on_record(), envfile.read(context.agent.managed_dir / ".env") | root_secrets.for_resources()
    lost = [str(file_of(part)) for part in PARTS if not files.has_record(file_of(part))]
    lost += [f"the task {cls.module}" for cls in (tasks.Configuration, tasks.Gateway) if cls.module not in keys]
    if lost:
        yield finding("drift", f"What was declared is not on record, so it cannot be compared: {some(lost)}.")
    for task in filter(None, (applied.read(key) for key in keys if key not in context.settled)):
        run = Run(check=True, secrets={name: present.get(name, "") for name in task.secrets()})
        try:
            resources.apply(task, run)
        except BadInput as error:
            logging.getLogger(__name__).info("Another check is to name this broken file: %s", error)
            continue
        who, fix = "A converge", None
        if task.is_users_own:
            who = f"Your task {task.key.replace(tasks.OWN, '', 1)}"
            fix = f"Run the task again. If you have deleted it or changed its id: rm {applied.file_of(task.key)}"
        for change in (change for change in run.changes if change.is_drift):
            about = change.mends or f"{who} {change.what}"
            keys_that_differ = f" ({some(change.keys)})" if change.keys else ""
            yield finding("drift", f"{who} would {change.what}{keys_that_differ}.", fix, about=about)


def damaged_records(context: AuditContext) -> Iterator[Finding]:
    if context.agent.is_hosted:
        yield from damage.findings(context.agent)


def secrets(context: AuditContext) -> Iterator[Finding]:
    if context.agent.is_hosted and (names := managed.changed_secrets(context.agent)):
        yield finding("drift", f"A converge would write back the declared value of {some(names)}.")


def release_files(context: AuditContext) -> Iterator[Finding]:
    # Where the agent owns the release, `drift` asks git.
    place = layout.RELEASES / records.installed_release().id if context.agent.is_hosted else None
    changed = builds.changed_files(place) if place and builds.is_intact(place) else []
    if place and (changed := [path for path in changed if path not in own_packages.hooks()]):  # `drift` covers those
        fix = f"To install it again: rm {builds.marker_of(place)}, then run hermes-host up"
        yield finding("drift.release", f"Changed since the release was installed: {some(changed, 3)}.", fix)
