"""The repository of the backups: restic, root's secrets for it, and what it holds of an earlier host."""

import os
import time

from hermesctl.base import files, log
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks
from hermesctl.hermes import agent, applied, root_secrets, ssh_keys
from hermesctl.services.backup import folder, password, snapshots, ssh_key, state, take, work
from hermesctl.services.backup.restic import NoRepository, Restic
from hermesctl.services.store import apt


def apply(task: tasks.Backup, run: Run) -> None:
    apt.ensure(task.packages_id, task.packages, run)
    if os.geteuid() != 0:  # nobody else can read the secrets
        return
    kept, earlier = root_secrets.of(root_secrets.BACKUP), applied.before(task)
    has_other_secrets = kept != run.secrets
    if task.backup is None:
        if has_other_secrets and run.change("forget the repository of the backups, which stays as it is"):
            root_secrets.keep(root_secrets.BACKUP, {})
            root_secrets.keep(root_secrets.OLD_PASSWORDS, {})
            work.remove(layout.RESTIC_CACHE)
        return
    settings, known, restic = task.backup, state.read(), Restic(task.backup, run.secrets)
    is_other = has_other_secrets or not earlier or earlier.backup != settings
    renewed = ", ".join(name for name in run.secrets if kept.get(name, run.secrets[name]) != run.secrets[name])
    what = f"back up to {settings.repository}" + (f", with the new {renewed}" if renewed else "")
    if old := password.replaced(restic, kept) if is_other else "":
        what += ": add its key to the repository, and remove the old one"
    # A repository that has gone is the backup's own finding.
    if (is_other or not known.opened) and run.change(what, is_drift=is_other):
        work.require_a_replaceable_home()
        try:
            with password.changing(restic, old, run):
                _open(restic, run)
                root_secrets.keep(root_secrets.BACKUP, run.secrets)
        except Failure as failure:
            raise Failure(f"hermes_backup: {failure}") from None
        if state.read().failure:  # the new settings may be its cure, and the audit is about to ask
            with log.ignoring(Failure), files.locked(layout.BACKUP_LOCK):
                take.backup(agent.hosted(), restic=restic)
    elif known.taken_at and not (layout.HOME / ".ssh").exists() and run.change("look for the SSH key in the backups"):
        _take_over_the_key(restic, snapshots.listed(restic), run)
        run.note(f"The agent's home has lost files.\nTo bring them back, run: hermes-host restore {settings.host}")
    if root_secrets.of(root_secrets.OLD_PASSWORDS):  # the audit warns of it, so it is no drift
        run.has_stale_records = True
        run.note(*(() if run.check else password.remove_the_old(restic)))
        if old and (staying := state.read().old_password):  # an audit that fails shows no warning
            run.warn(staying)
    run.permissions(root_secrets.file(root_secrets.BACKUP), 0o600)


def _open(restic: Restic, run: Run) -> None:
    settings = restic.settings
    if restic.folder:
        folder.require_its_mount(restic.folder)
    try:
        found = snapshots.listed(restic)
    except NoRepository:
        if restic.folder:
            folder.require_another_disk(restic.folder)
        found = []
        if restic("init", accept=(0, 1)).status == 0:
            run.note(
                f"Made a new repository at {settings.repository}. Without RESTIC_PASSWORD nobody can read it, "
                "so keep a copy of the password away from the lab."
            )
        else:  # another host of this run may have been quicker
            _require_a_repository(restic)
    with state.editing() as known:
        if not known.lineage:
            has_lost_its_record = applied.has_a_gateway() and state.settings() == settings  # so it is no new host
            lineages = [each.lineage for each in found if each.lineage and has_lost_its_record]
            known.begin_lineage(lineages[-1] if lineages else "")
            if not lineages and (last := _last_before_retiring(found)):
                known.lineage, known.messages, known.taken_at = last.lineage, last.messages, int(last.at)
                known.opened_at = int(time.time())
        newest, digest = snapshots.default(found, known), files.digest([settings.repository, settings.name])
        if known.opened != digest and not any(each.lineage == known.lineage for each in found):
            blank = state.State(lineage=known.lineage, lineage_since=known.lineage_since, predecessor=str(newest or ""))
            vars(known).update(vars(blank), opened_at=int(time.time()))
        known.opened, known.serial = digest, max((each.serial for each in found), default=0)
    ssh_keys.retire(snapshots.retired_keys(found))
    if newest and known.predecessor and not applied.read(tasks.Gateway.module):
        _take_over_the_key(restic, found, run)
    if restic.folder and folder.is_lost_with_the_host(restic.folder):
        run.warn(f"{settings.repository} is on the agent's own disk, and would be lost with it.")


def _last_before_retiring(found: list[snapshots.Snapshot]) -> snapshots.Snapshot | None:
    """Return the last snapshot of a home that `retire` has left here, unless another host has carried on from it."""
    lineage, serial = state.left_with_the_home(agent.hosted()) if found else ("", 0)
    own = [each for each in found if lineage and each.lineage == lineage]
    is_unsurpassed = own and (not serial or own[-1].serial <= serial)  # a restore leaves the number unknown
    return own[-1] if is_unsurpassed and not own[-1].newcomer else None


def _require_a_repository(restic: Restic) -> None:
    try:
        snapshots.listed(restic)
    except NoRepository:
        restic("init")


def _take_over_the_key(restic: Restic, found: list[snapshots.Snapshot], run: Run) -> None:
    """Give the agent the backups' SSH key. The forge may know no other, and a restore needs a whole converge."""
    hosted = agent.hosted()
    snapshot, key = ssh_key.newest(hosted, restic, found)
    with hosted.acting():
        if not key or ssh_keys.content(hosted.ssh_key) == key:
            return
        if hosted.ssh_key.exists():
            hosted.ssh_key.replace(hosted.ssh_key.with_suffix(".replaced"))
    ssh_keys.put(hosted, key)
    run.note(f"The agent has the SSH key of the snapshot {snapshot[:8]}, so nothing needs a new one.")
