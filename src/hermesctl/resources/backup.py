"""The repository of the backups: restic, root's secrets for it, and what it holds of an earlier host."""

import os
import time

from hermesctl.base import files, log, process
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks
from hermesctl.hermes import agent, applied, root_secrets
from hermesctl.services.backup import folder, snapshots, state, take, work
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
            work.remove(layout.RESTIC_CACHE)
        return
    settings, known = task.backup, state.read()
    is_other = has_other_secrets or not earlier or earlier.backup != settings
    renewed = ", ".join(name for name in run.secrets if kept.get(name, run.secrets[name]) != run.secrets[name])
    what = f"back up to {settings.repository}" + (f", with the new {renewed}" if renewed else "")
    # A repository that has gone is the backup's own finding.
    if (is_other or not known.opened) and run.change(what, is_drift=is_other):
        work.require_a_replaceable_home()
        try:
            _open(restic := Restic(settings, run.secrets), run)
        except Failure as failure:
            raise Failure(f"hermes_backup: {failure}") from None
        root_secrets.keep(root_secrets.BACKUP, run.secrets)
        if state.read().failure:  # the new settings may be its cure, and the audit is about to ask
            with log.ignoring(Failure), files.locked(layout.BACKUP_LOCK):
                take.backup(agent.hosted(), restic=restic)
    elif known.taken_at and not (layout.HOME / ".ssh").exists() and run.change("look for the SSH key in the backups"):
        restic = Restic(settings, run.secrets)
        if newest := snapshots.default(snapshots.listed(restic), known):
            _take_over_the_key(restic, newest, run)
            run.note(f"The agent's home has lost files.\nTo bring them back, run: hermes-host restore {settings.host}")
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
        newest, digest = snapshots.default(found, known), files.digest([settings.repository, settings.name])
        if known.opened != digest and not any(each.lineage == known.lineage for each in found):
            blank = state.State(lineage=known.lineage, lineage_since=known.lineage_since, predecessor=str(newest or ""))
            vars(known).update(vars(blank), opened_at=int(time.time()))
        known.opened, known.serial = digest, max((each.serial for each in found), default=0)
    if newest and known.predecessor and not applied.read(tasks.Gateway.module):
        _take_over_the_key(restic, newest, run)
    if restic.folder and folder.is_lost_with_the_host(restic.folder):
        run.warn(f"{settings.repository} is on the agent's own disk, and would be lost with it.")


def _require_a_repository(restic: Restic) -> None:
    try:
        snapshots.listed(restic)
    except NoRepository:
        restic("init")


def _take_over_the_key(restic: Restic, snapshot: snapshots.Snapshot, run: Run) -> None:
    """Give the agent the snapshot's SSH key. The forge may know no other, and a restore needs a whole converge."""
    hosted = agent.hosted()
    key = hosted.ssh_key
    dumped = restic("dump", "--no-lock", snapshot.id, f"/{key.relative_to(layout.HOME.parent)}", accept=(0, 1))
    if dumped.status or not dumped.output:
        return
    with hosted.acting():
        if key.exists() and files.read_bytes(key) == dumped.output:
            return
        key.parent.mkdir(mode=0o700, exist_ok=True)
        if key.exists():
            key.replace(key.with_suffix(".replaced"))
        files.write(key, dumped.output, 0o600)
        files.write(key.with_suffix(".pub"), process.output(["ssh-keygen", "-y", "-f", key]), 0o644)
    run.note(f"The agent has the SSH key of the snapshot {snapshot.id[:8]}, so nothing needs a new one.")
