"""The switch to another release, and the way back. With its journal, either can be finished after a kill."""

import shutil
import time
from contextlib import suppress

from hermesctl.base import files
from hermesctl.base.errors import Failure
from hermesctl.base.files import Data
from hermesctl.base.run import Proof, Run
from hermesctl.contract import layout, tasks
from hermesctl.contract.desired import Release
from hermesctl.hermes import records, undo_log, version
from hermesctl.hermes.agent import Agent
from hermesctl.services.backup import state, take
from hermesctl.services.gateway import health, launch, start_inhibit, unit
from hermesctl.services.releases import build, defaults, downgrade, installer, snapshot
from hermesctl.services.restore import allowed
from hermesctl.services.store import builds
from hermesctl.services.usage import ledger

_JOURNAL = layout.STATE / "upgrade.json"
_ASSUMED = [{"key": ["sessions", "auto_prune"], "value": False}]  # where the earlier settings are not known


def is_due(hosted: Agent) -> bool:
    return (
        _JOURNAL.exists()
        or "release" in start_inhibit.reasons()
        or not build.is_in_use(hosted, hosted.declared.required(Release))
    )


def carry_out(hosted: Agent, gateway: tasks.Gateway, run: Run) -> None:
    desired, journal = hosted.declared.required(Release), files.read_record(_JOURNAL)
    target = build.record_of(hosted, desired)["id"]
    if journal and (journal["going_back"] or journal["to"] != target):
        _go_back(hosted, gateway, journal)
        journal = {}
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
        if copy := journal.get("rollback"):
            _bring_back(hosted, copy)
        build.use(hosted, desired)
        changed = []
        if journal["from"]["version"] != desired.version:
            changed = defaults.carry_over(hosted, journal.get("settings", _ASSUMED), hosted.declared.config())
        start_inhibit.lift("release")
        unit.systemctl("reset-failed")
        unit.systemctl("start")
        _prove(hosted, gateway, run)
    except (Failure, OSError) as failure:
        replaced = _go_back(hosted, gateway, journal)
        if journal["from"]["version"] == desired.version:
            raise Failure(
                f"Hermes failed with its new packages, so the earlier ones are back, with its data. {failure}\n"
                f"What it left is in {replaced}."
            ) from None
        raise Failure(
            f"Hermes {desired.version} failed, so {journal['from']['version']} is back, with its data. {failure}\n"
            f"What the failed release left is in {replaced}.\nSet the earlier release in the inventory again."
        ) from None
    undo_log.note(upgrade=journal)  # the run's audit is still to come
    _JOURNAL.unlink()
    _prune(hosted, [target, journal["from"]["id"]])
    if (earlier := journal["from"]["version"]) == desired.version:
        run.note(f"Hermes {earlier} was installed anew, with the packages that it needs now.")
    else:
        run.note(f"Hermes went from {earlier} to {desired.version}.")
    if journal.get("rollback"):
        kept = snapshot.data_of(hosted, journal["snapshot"])
        run.note(f"The databases from before the upgrade are back. Those of {earlier} are in {kept}.")
    run.note(*changed)


def take_back(hosted: Agent) -> str | None:
    """Undo this run's upgrade, whole or begun, and leave the gateway to the caller. Gives what was set aside."""
    journal = files.read_record(_JOURNAL) or undo_log.read().get("upgrade")
    replaced = _restore(hosted, journal) if journal else None
    start_inhibit.lift("release")
    return replaced


def _begin(hosted: Agent, desired: Release, run: Run) -> Data:
    rollback = downgrade.check(hosted, desired)
    with hosted.acting():
        launch.check_config(hosted)
        name = snapshot.new_name(hosted)
    run.note(*take.before_an_upgrade(hosted))
    try:
        settings = defaults.in_effect(hosted)
    except Failure:  # a release that no longer runs is a reason to upgrade
        settings = _ASSUMED
        run.note("The earlier release did not say which settings it had. Hermes' new defaults apply.")
    run.note(*health.wait_for_turns(hosted))
    journal: Data = {
        "from": records.release(),
        "number": version.in_use()[0],
        "to": build.place_of(desired).name,
        "rollback": rollback,
        "snapshot": name,
        "going_back": False,
        "settings": settings,
    }
    unit.systemctl("stop")
    with hosted.editing():
        snapshot.take(hosted, name, journal["number"])
    files.write_record(_JOURNAL, journal)
    return journal


def _bring_back(hosted: Agent, copy: str) -> None:
    """Put an earlier release's databases in place. Settings, jobs and files stay as they are."""
    with suppress(Failure, OSError):  # the last calls before the stop
        ledger.sample(hosted)
    with hosted.editing():
        shutil.rmtree(snapshot.restore(hosted, copy, snapshot.DATABASES), ignore_errors=True)  # `_begin` has a copy
        allowed.let_the_past_rest(hosted)
    if state.settings():
        with state.editing() as known:
            known.messages = 0  # or the next backup would take the shorter history for a wiped one


def _prove(hosted: Agent, gateway: tasks.Gateway, run: Run) -> None:
    health.require_connected(hosted, gateway.platforms, gateway.connect_seconds)
    started, deadline = unit.status()["InvocationID"], time.monotonic() + gateway.stable_seconds
    run.prove(Proof.HOST)
    while True:
        status = unit.status()
        if (status["InvocationID"], status["ActiveState"]) != (started, "active"):
            raise Failure(
                f"It stopped within {gateway.stable_seconds} s of connecting.\nSee: journalctl -u {layout.UNIT}"
            )
        if time.monotonic() >= deadline:
            return
        time.sleep(0.5)


def _go_back(hosted: Agent, gateway: tasks.Gateway, journal: Data) -> str:
    replaced = _restore(hosted, journal)
    start_inhibit.lift("release")
    if not undo_log.read():  # or the earlier settings come back first
        unit.restart()
        health.require_connected(hosted, gateway.platforms, gateway.connect_seconds)
    return replaced


def _restore(hosted: Agent, journal: Data) -> str:
    files.write_record(_JOURNAL, journal | {"going_back": True})
    start_inhibit.place("release")
    unit.systemctl("stop")
    with hosted.editing():
        replaced = snapshot.restore(hosted, journal["snapshot"])
    files.write_record(records.release_file(), journal["from"])
    with hosted.editing():
        snapshot.prune(hosted)
    if "installer" in journal["from"]:
        installer.restore_tools(hosted, journal["from"])
    undo_log.note(upgrade=None)
    _JOURNAL.unlink()  # before the start: from then on the data is newer than the snapshot
    return str(replaced)


def _prune(hosted: Agent, keep: list[str]) -> None:
    builds.prune(layout.RELEASES, [layout.RELEASES / name for name in keep], Run())
    with hosted.editing():
        snapshot.prune(hosted)
        own = [installer.folder(hosted, f"{name}{ending}") for name in keep for ending in ("", ".json")]
        builds.prune(own[0].parent, own, Run())
