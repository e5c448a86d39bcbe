"""The host's side of `hermes-host rollback`. It finds the data, and the converge that follows makes the switch."""

import json
import sqlite3
import sys
from pathlib import Path

from hermesctl.base import log, typed
from hermesctl.base.errors import Failure
from hermesctl.commands import backup
from hermesctl.contract import layout
from hermesctl.contract.desired import Release
from hermesctl.hermes import agent, database, stopped, version
from hermesctl.hermes.agent import Agent
from hermesctl.services.backup import fetch, snapshots, state, take, work
from hermesctl.services.releases import build, downgrade, snapshot

_FETCHED = "0-from-a-backup"  # among the copies that upgrades have made, it counts as the oldest
_WHAT_ELSE = "Declare the present release again, or one that this agent has run."


def main(step: str) -> None:
    """Carry out one step. The declared release arrives on stdin, as JSON."""
    hosted, desired = agent.require_root(), typed.load(Release, json.load(sys.stdin), "release")
    if step == "end":
        end(hosted, desired)
    elif step == "prepare":
        prepare(hosted, desired)
    else:
        print("\n".join(plan(hosted, desired)))


def plan(hosted: Agent, desired: Release) -> list[str]:
    source = _source(hosted, desired)
    with hosted.acting():
        now = _messages_in(hosted.home)
        if isinstance(source, str):
            data = snapshot.data_of(hosted, source)
            then = f"the copy of {state.when(data.stat().st_mtime)}, with {_messages_in(data)} messages"
        else:
            then = f"the snapshot {source}"
        names = sorted(
            str(path.relative_to(hosted.home)) for each in snapshot.DATABASES for path in hosted.home.glob(each)
        )
    return [
        f"Hermes goes from {version.in_use()[0] or 'its release'} back to {desired.version}, with {then}.",
        f"That replaces {', '.join(names) or 'the databases'} in {hosted.home}. The history now has {now} messages.",
        "What it replaces is set aside. Files, memory, skills, jobs, settings and logins stay as they are.",
    ]


def prepare(hosted: Agent, desired: Release) -> None:
    if not isinstance(source := _source(hosted, desired), str):
        print(f"Fetching the snapshot. {stopped.meanwhile()}", flush=True)
        with backup.locked(), work.temporary("rollback") as folder:
            fetch.download(hosted, take.repository(), source, folder)
            with hosted.editing():
                snapshot.take(hosted, _FETCHED, source.hermes, folder / layout.HOME.name / hosted.home.name)
        level = downgrade.level_of(desired, may_fetch=True)
        with hosted.acting():
            if not downgrade.fits(hosted, _FETCHED, level):
                snapshot.remove(hosted, _FETCHED)
                raise Failure(f"The snapshot {source.id[:8]} is too new for Hermes {desired.version}.\n{_WHAT_ELSE}")
        source = _FETCHED
    downgrade.allow(desired, source)


def end(hosted: Agent, desired: Release) -> None:
    """Clean up, whatever came of the converge."""
    layout.ROLLBACK_CONSENT.unlink(missing_ok=True)
    with hosted.editing():
        snapshot.remove(hosted, _FETCHED)
    if state.settings() and build.is_in_use(hosted, desired):  # or the newest snapshot is too new to restore
        backup.main(only_lists=False, only_checks=False, as_json=False)


def _source(hosted: Agent, desired: Release) -> str | snapshots.Snapshot:
    """Return the name of the last copy on the host that the release can use, or else the last such snapshot."""
    level = downgrade.level_of(desired, may_fetch=True)
    if not downgrade.is_older(hosted, desired, may_fetch=True):
        raise Failure(
            f"The inventory declares Hermes {desired.version}, which is not older than this host's data.\n"
            "Declare the earlier release as hermes_version or, if you have, run: hermes-host up"
        )
    with hosted.acting():
        for name in reversed(snapshot.names(hosted)):
            if name != _FETCHED and downgrade.fits(hosted, name, level):
                return name
    here, lineage = version.in_use()[0], state.read().lineage
    for each in reversed(snapshots.listed(take.repository()) if state.settings() else []):
        is_fit = version.is_later(here, each.hermes) and not version.is_later(each.hermes, level.number)
        if is_fit and each.lineage == lineage and each.kind != snapshots.BEFORE_RESTORE:
            return each
    raise Failure(
        f"Neither this host nor its backups have databases that Hermes {desired.version} can use.\n{_WHAT_ELSE}"
    )


def _messages_in(home: Path) -> int:
    with log.ignoring(sqlite3.Error), database.reading(home / "state.db") as history:
        return int(history.execute("SELECT count(*) FROM messages").fetchone()[0])
    return 0
