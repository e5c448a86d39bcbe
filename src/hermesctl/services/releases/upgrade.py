"""The switch to another release, and its rollback. With its journal, either can be finished after a kill."""

import shutil
import time
from dataclasses import replace

from hermesctl.base import files, log, process, typed
from hermesctl.base.errors import Failure
from hermesctl.base.run import Proof, Run
from hermesctl.contract import layout, tasks
from hermesctl.contract.desired import Release
from hermesctl.hermes import records, stopped, undo_log, version
from hermesctl.hermes.agent import Agent
from hermesctl.hermes.records import Upgrade
from hermesctl.services.backup import state, take
from hermesctl.services.gateway import health, launch, start_inhibit, unit
from hermesctl.services.releases import build, compatibility, defaults, downgrade, installer, snapshot
from hermesctl.services.restore import allowed
from hermesctl.services.store import builds
from hermesctl.services.usage import ledger

_ASSUMED = [{"key": ["sessions", "auto_prune"], "value": False}]  # where the earlier settings are not known


def is_due(hosted: Agent) -> bool:
    return (
        layout.UPGRADE_JOURNAL.exists()
        or "release" in start_inhibit.reasons()
        or not build.is_in_use(hosted, hosted.declared.required(Release))
    )


def carry_out(hosted: Agent, gateway: tasks.Gateway, run: Run) -> None:
    desired, journal = hosted.declared.required(Release), records.load(Upgrade, layout.UPGRADE_JOURNAL)
    target = build.record_of(hosted, desired).id
    if journal and (journal.is_rolling_back or journal.to != target):
        _roll_back_and_start(hosted, gateway, journal)
        journal = None
    if not journal:
        start_inhibit.lift("release")  # a kill may have come between the end of the journal and this
        if build.is_in_use(hosted, desired):
            return
    try:
        journal = journal or _begin(hosted, desired, run)
    except (Failure, OSError):
        unit.systemctl("start")
        raise
    try:
        start_inhibit.place("release")
        unit.stop()
        if journal.rollback:
            _restore_databases(hosted, journal.rollback)
        build.use(hosted, desired, run)
        changed = []
        if journal.earlier.version != desired.version:
            changed = defaults.carry_over(hosted, journal.settings or _ASSUMED, hosted.declared.config())
        start_inhibit.lift("release")
        unit.systemctl("reset-failed")
        unit.systemctl("start")
        _prove(hosted, gateway, run)
    except (Failure, OSError) as failure:
        replaced = _roll_back_and_start(hosted, gateway, journal)
        if journal.earlier.version == desired.version:
            raise Failure(
                f"Hermes failed with its new packages, so the earlier ones are back, with its data. {failure}\n"
                f"What it left is in {replaced}."
            ) from None
        raise Failure(
            f"Hermes {desired.version} failed, so {journal.earlier.version} is back, with its data. {failure}\n"
            f"What the failed release left is in {replaced}.\nSet the earlier release in the inventory again."
        ) from None
    undo_log.update(upgrade=journal)  # the run's audit is still to come
    layout.UPGRADE_JOURNAL.unlink()
    _prune(hosted, [target, journal.earlier.id])
    if (earlier := journal.earlier.version) == desired.version:
        run.note(f"Hermes {earlier} was installed anew, with the packages that it needs now.")
    else:
        run.note(f"Hermes went from {earlier} to {desired.version}.")
    if journal.rollback:
        kept = snapshot.data_of(hosted, journal.snapshot)
        run.note(f"The databases from before the upgrade are back. Those of {earlier} are in {kept}.")
    run.note(*changed)


def roll_back(hosted: Agent) -> str | None:
    """Undo this run's upgrade, whole or begun, and leave the gateway to the caller. Return what was set aside."""
    journal = records.load(Upgrade, layout.UPGRADE_JOURNAL)
    if not journal and (undo := undo_log.read()):
        journal = undo.upgrade
    replaced = _restore(hosted, journal) if journal else None
    start_inhibit.lift("release")
    return replaced


def _begin(hosted: Agent, desired: Release, run: Run) -> Upgrade:
    rollback, new = downgrade.check(hosted, desired), build.record_of(hosted, desired)
    if not new.installer:  # one that installs itself has no interpreter until the gateway has stopped
        compatibility.check(hosted, desired, new.launcher, run)
    with hosted.acting():
        launch.check_config(hosted)
        name = snapshot.new_name(hosted)
    run.note(*take.before_an_upgrade(hosted))
    settings = None
    with log.ignoring(Failure):  # a release that no longer runs is a reason to upgrade
        settings = defaults.in_effect(hosted)
    if settings is None:
        run.note("The earlier release did not say which settings it had. Hermes' new defaults apply.")
    run.note(*health.wait_for_turns(hosted))
    journal = Upgrade(
        earlier=records.installed_release(),
        number=version.in_use()[0],
        to=new.id,
        rollback=rollback,
        snapshot=name,
        is_rolling_back=False,
        settings=settings,
    )
    unit.systemctl("stop")
    with hosted.editing():
        snapshot.take(hosted, name, journal.number)
    files.write_record(layout.UPGRADE_JOURNAL, typed.dump(journal))
    return journal


def _restore_databases(hosted: Agent, copy: str) -> None:
    """Put an earlier release's databases in place. Settings, jobs and files stay as they are."""
    with log.ignoring(Failure, OSError):  # the last calls before the stop
        ledger.sample(hosted)
    with hosted.editing():
        shutil.rmtree(snapshot.restore(hosted, copy, snapshot.DATABASES), ignore_errors=True)  # `_begin` has a copy
        allowed.drop_pending_work(hosted)
    if state.settings():
        with state.editing() as known:
            known.messages = 0  # or the next backup would take the shorter history for a wiped one


def _prove(hosted: Agent, gateway: tasks.Gateway, run: Run) -> None:
    health.require_connected(hosted, gateway.platforms, gateway.connect_seconds)
    started, deadline = unit.status()["InvocationID"], time.monotonic() + gateway.stable_seconds
    run.prove(Proof.HOST)

    def has_stopped() -> bool:
        status = unit.status()
        return (status["InvocationID"], status["ActiveState"]) != (started, "active")

    if process.poll(has_stopped, deadline - time.monotonic(), 0.5) and not stopped.since():
        raise Failure(f"It stopped within {gateway.stable_seconds} s of connecting.\nSee: journalctl -u {layout.UNIT}")


def _roll_back_and_start(hosted: Agent, gateway: tasks.Gateway, journal: Upgrade) -> str:
    replaced = _restore(hosted, journal)
    start_inhibit.lift("release")
    if not undo_log.is_open():  # or the earlier settings come back first
        unit.restart()
        health.require_connected(hosted, gateway.platforms, gateway.connect_seconds)
    return replaced


def _restore(hosted: Agent, journal: Upgrade) -> str:
    files.write_record(layout.UPGRADE_JOURNAL, typed.dump(replace(journal, is_rolling_back=True)))
    start_inhibit.place("release")
    unit.systemctl("stop")
    with hosted.editing():
        replaced = snapshot.restore(hosted, journal.snapshot)
    files.write_record(layout.RELEASE_RECORD, typed.dump(journal.earlier))
    with hosted.editing():
        snapshot.prune(hosted)
    if journal.earlier.installer:
        installer.restore_tools(hosted, journal.earlier)
    undo_log.update(upgrade=None)
    layout.UPGRADE_JOURNAL.unlink()  # before the start: from then on the data is newer than the snapshot
    return str(replaced)


def _prune(hosted: Agent, keep: list[str]) -> None:
    builds.prune(layout.RELEASES, [layout.RELEASES / name for name in keep], Run())
    with hosted.editing():
        snapshot.prune(hosted)
        own = [installer.folder(hosted, f"{name}{ending}") for name in keep for ending in ("", ".json")]
        builds.prune(own[0].parent, own, Run())
