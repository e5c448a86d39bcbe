"""`hermesctl restore`."""

import json
import sqlite3
import sys
from collections.abc import Iterator

from hermesctl import bridge
from hermesctl.base import files, log
from hermesctl.base.errors import Failure
from hermesctl.contract import layout
from hermesctl.engine import replace_home
from hermesctl.hermes import agent, ssh_keys, version
from hermesctl.hermes.agent import Agent
from hermesctl.services.backup import contents, fetch, snapshots, ssh_key, state, take
from hermesctl.services.backup.snapshots import Snapshot


def for_the_workstation(step: str, wanted: str | None, *, backs_up: bool) -> None:
    """Print the plan or carry it out. The workstation asks the question in between."""
    if step == "show":
        snapshot, lines = _plan(agent.require_root(), wanted)
        print(json.dumps({"schema": files.SCHEMA, "snapshot": snapshot and snapshot.id, "lines": lines}))
    else:
        main(wanted, is_confirmed=True, is_shown=True, backs_up=backs_up)


def main(wanted: str | None, *, is_confirmed: bool, is_shown: bool = False, backs_up: bool = True) -> None:
    snapshot, lines = _plan(agent.require_root(), wanted)
    if not is_shown:
        print("\n".join(lines), flush=True)
    if not is_confirmed and not sys.stdin.isatty():
        raise Failure("Nothing was changed. Without a terminal, confirm with --yes.")
    if not is_confirmed and input("Restore? [y/N]: ").strip().lower() not in ("y", "yes"):
        raise Failure("Nothing was changed.")
    with replace_home.locked() as hosted:
        if not (journal := replace_home.unfinished(hosted)):
            if snapshot is None:
                raise Failure("Another run has finished it meanwhile.")
            journal = _restore(hosted, snapshot, backs_up=backs_up)
        replace_home.finish(hosted, journal)


def _plan(hosted: Agent, wanted: str | None) -> tuple[Snapshot | None, list[str]]:
    if journal := replace_home.unfinished(hosted):
        if wanted and wanted != "latest" and not journal.snapshot.startswith(wanted):
            raise Failure("Refused: another restore was cut short. Finish it first, by a restore without a snapshot.")
        return None, [replace_home.FINISHES]
    try:
        snapshot, found = snapshots.choose(restic := take.repository(), state.read(), wanted)
        fetch.require_a_fit_release(snapshot)
    except Failure:
        if layout.RESTORE_JOURNAL.exists():  # a killed run has left the old agent stopped, and this one cannot go on
            with replace_home.locked():
                replace_home.abort(hosted)
        raise
    now = "a chat history that cannot be read"
    with hosted.acting(), log.ignoring(sqlite3.Error, OSError):
        now = f"{take.messages_in(hosted.home / 'state.db')} messages"
    is_older = ssh_key.is_before_a_rotation(snapshot, found)
    parts = f"history, memory, skills, jobs{' and files' if is_older else ', files and SSH key'}"
    lines = [
        f"The snapshot {snapshot}, from Hermes {snapshot.hermes} on {snapshot.name}, has {snapshot.megabytes} MB.",
        f"It replaces all of {layout.HOME}, which now has {now}: {parts}.",
        f"What it replaces is kept in {layout.BACKUP_WORK}. The gateway stops meanwhile.",
    ]
    if newer := [each for each in found if each.name == snapshot.name and each.order > snapshot.order]:
        lines.append(f"Newer snapshots that it passes over: {len(newer)}. The last is {newer[-1]}.")
    if is_older:
        lines.append("It is older than the last `rotate-key`, so its SSH key is left out, and the newer one stays.")
    elif snapshot.name != restic.settings.name:
        lines.append(f"Warning: if {snapshot.name} still runs, both have one SSH key, and spend each other's logins.")
    return snapshot, lines


def _restore(hosted: Agent, snapshot: Snapshot, *, backs_up: bool) -> replace_home.Journal:
    def migrate() -> Iterator[str]:
        if key:
            ssh_keys.put(hosted, key)
        elif key is not None:  # the steps after the exchange make a new one
            ssh_keys.remove(hosted)
        ssh_keys.remove_retired(hosted.ssh_key.parent)
        if (snapshot.hermes, snapshot.commit) != (here := version.in_use()):
            bridge.call(hosted, "settings", {"migrate": True})
            yield f"Hermes {here[0]} has migrated the history and settings of {snapshot.hermes}. Its defaults apply."

    restic = take.repository()
    lineage = snapshot.lineage if snapshot.name == restic.settings.name else ""
    journal = replace_home.Journal(done=f"Restored the snapshot {snapshot}.", snapshot=snapshot.id, lineage=lineage)
    with replace_home.staging(hosted, journal, backs_up=backs_up) as folder:
        print("Fetching the snapshot.", flush=True)
        try:
            damaged = fetch.unpack(hosted, restic, snapshot, folder)
        except fetch.Damaged as failure:
            raise Failure(
                f"{failure}\nName an older snapshot from `backup --list`, such as the one marked checked."
            ) from None
        key = ssh_key.in_place_of(hosted, restic, snapshot, folder / layout.HOME.name)
        journal.notes += [f"Warning: this database was damaged when it was backed up: {each}." for each in damaged]
        with hosted.acting():
            shared = contents.kept_by_a_restore(layout.HOME, folder / layout.HOME.name)
        replace_home.exchange(hosted, folder, journal, shared, migrate)
    return journal
