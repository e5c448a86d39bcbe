"""A snapshot as a home in a folder of its own, and the proof that Hermes can use it."""

import os
import re
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from hermesctl import bridge
from hermesctl.base import files, log, process, redact, typed
from hermesctl.base.errors import Failure, in_words
from hermesctl.contract import layout
from hermesctl.hermes import database, version
from hermesctl.hermes.agent import Agent
from hermesctl.services.backup import contents, snapshots, state, take, work
from hermesctl.services.backup.restic import Restic
from hermesctl.services.backup.snapshots import Snapshot

_BLOCK = 4096


class TooNew(Failure):
    pass


class Damaged(Failure):
    pass


def check(hosted: Agent, wanted: str | None = None) -> Snapshot:
    """Restore that snapshot, or else this lineage's newest or, without one, the one that a restore would take."""
    restic = take.repository()
    try:
        chosen, found = snapshots.choose(restic, known := state.read(), wanted)
        own = [each for each in found if each.lineage == known.lineage and each.kind != snapshots.BEFORE_RESTORE]
        here = version.in_use()[0]
        fit = [each for each in own if not version.is_later(each.hermes, here)]  # after a rollback
        chosen = chosen if wanted else (fit or own or [chosen])[-1]
        work.require_a_replaceable_home()
        with work.temporary("check") as folder:
            damaged = unpack(hosted, restic, chosen, folder)
        if of_hermes := [each for each in damaged if re.match(r"~/\.hermes/(cron/|gateway/)?[^/]+ \(", each)]:
            raise Failure(f"The snapshot {chosen.id[:8]} is damaged: SQLite finds fault with {of_hermes[0]}.")
    except (Failure, OSError) as error:
        why = redact.printable(in_words(error))
        if state.read().taken_at:  # or there is nothing yet that it could have restored
            with log.ignoring(Failure), state.editing() as known:
                known.check_failure = why
        raise Failure(f"The backup did not restore. {why}") from None
    with state.editing() as known:
        known.check_failure, known.damaged = "", damaged
        if chosen.lineage == known.lineage:
            known.checked, known.checked_at = chosen.id, int(time.time())
    return chosen


def require_a_fit_release(snapshot: Snapshot) -> None:
    if snapshot.format > snapshots.FORMAT:
        raise Failure(
            f"The snapshot {snapshot.id[:8]} is from a newer hermes-host.\nUpgrade it, and run: hermes-host up"
        )
    here = version.in_use()[0]
    if version.is_later(snapshot.hermes, here):
        raise _too_new(snapshot, f" This host has {here}.")


def download(hosted: Agent, restic: Restic, snapshot: Snapshot, folder: Path) -> list[Path]:
    """Make `folder`/hermes the snapshot's home, beside `folder`/records. Return its databases."""
    work.require_room(_size_on_disk(restic, snapshot) + snapshot.files * _BLOCK, "a restore")
    # A cache would stand in for what the repository has lost.
    options = ("--sparse", "--verify", "--no-lock", "--no-cache", f"--target={folder}")
    outcome = restic("restore", snapshot.id, *options, accept=(0, 1))
    home, taken = folder / layout.HOME.name, folder / layout.BACKUP_WORK.name / work.TAKEN
    manifest = files.read_json(taken / "manifest.json")
    if outcome.status or not (manifest and home.is_dir()):
        why = restic.reason(outcome) if outcome.status else "It lacks the home or the manifest."
        raise Damaged(f"The snapshot {snapshot.id[:8]} is damaged or cannot be read: {why}")
    names = typed.load(work.Manifest, manifest, "manifest").databases
    for name in names:
        _put_in_place(taken / "databases" / name, home / name)
    (taken / "records").rename(folder / "records")
    work.remove(taken.parent)
    # The user may have another number here. Until now nobody but root could enter.
    process.output(["chown", "-hR", f"{hosted.user.pw_uid}:{hosted.user.pw_gid}", home])
    folder.chmod(0o711)
    return [home / name for name in names]


def unpack(hosted: Agent, restic: Restic, snapshot: Snapshot, folder: Path) -> list[str]:
    """Download the snapshot and prove it. Return the damaged databases, but for the history."""
    require_a_fit_release(snapshot)
    databases, home = download(hosted, restic, snapshot, folder), folder / layout.HOME.name
    try:
        return prove(hosted, home / hosted.home.name, databases, snapshot.messages)
    except TooNew:
        if snapshot.hermes == version.in_use()[0]:  # it was taken after a rollback, and before the restore
            raise Failure(
                f"The snapshot {snapshot.id[:8]} has databases that a later Hermes than {snapshot.hermes} "
                "has migrated, and they do not go back.\n"
                "Name a snapshot from before that upgrade, or declare the later release again."
            ) from None
        raise _too_new(snapshot) from None
    except Failure as failure:
        raise Damaged(f"The snapshot {snapshot.id[:8]} is damaged: {failure}") from None


def prove(hosted: Agent, hermes_home: Path, databases: list[Path], messages: int | None = None) -> list[str]:
    """Have Hermes open the history, which migrates an older one, and return the other damaged databases."""
    with hosted.acting():
        faults = {path: why for path in databases if (why := _why_damaged(path))}
        history = (hermes_home / "state.db").resolve()
    named = {path: f"~/{path.relative_to(hermes_home.parent)} ({why})" for path, why in faults.items()}
    if history.is_relative_to(layout.HOME):  # by a link that names the live home
        history = hermes_home.parent / history.relative_to(layout.HOME)
    if history in named:  # no other database is worth refusing a restore for
        raise Failure(f"SQLite finds fault with {named[history]}.")
    opened = bridge.call(hosted, "history", {"database": str(history)}, timeout=3600)
    if opened.get("is_newer"):
        raise TooNew("Its chat history is from a newer Hermes than this host has.")
    if messages is not None and opened["messages"] < messages:
        raise Failure(f"Hermes finds {opened['messages']} of its {messages} messages.")
    return [redact.printable(text) for text in named.values()]


def _size_on_disk(restic: Restic, snapshot: Snapshot) -> int:
    if snapshot.on_disk or snapshot.size < shutil.disk_usage(layout.HOME.parent).free:
        return snapshot.on_disk or snapshot.size
    # Without that tag, a snapshot knows only the length of its files. This counts all the holes of a file as one.
    return int(restic("stats", "--no-lock", "--mode=blobs-per-file", snapshot.id).json()["total_size"])


def _put_in_place(copy: Path, path: Path) -> None:
    """Move a database's copy into the home. Root does this, so no link may be on either path."""
    if copy.resolve() != copy or path.parent.resolve() != path.parent or not copy.is_file():
        raise Failure(f"The snapshot lacks the copy of {path.name}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    times = path.parent.stat()
    for side in contents.SIDE_FILES:  # beside another state of the database, one of these corrupts it
        Path(f"{path}{side}").unlink(missing_ok=True)
    copy.replace(path)
    os.utime(path.parent, ns=(times.st_atime_ns, times.st_mtime_ns))


def _why_damaged(path: Path) -> str | None:
    is_whole = not any(Path(f"{path}{side}").exists() for side in contents.SIDE_FILES)  # or SQLite takes those in
    try:
        with (
            database.reading(path) if is_whole else closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True))
        ) as connection:
            verdict = str(connection.execute("PRAGMA integrity_check(1)").fetchone()[0])
    except sqlite3.Error as error:
        # One that needs its own program's extensions is beyond this check.
        needs_an_extension = re.match(r"no such |unknown function|.*tokenizer|vtable constructor", str(error))
        verdict = "ok" if needs_an_extension else str(error)
    return None if verdict == "ok" else " ".join(verdict.split())[:200]


def _too_new(snapshot: Snapshot, detail: str = "") -> Failure:
    setting = f"hermes_commit: {snapshot.commit}" if snapshot.commit else f"hermes_version: {snapshot.hermes}"
    return Failure(
        f"The snapshot {snapshot.id[:8]} is from Hermes {snapshot.hermes}, and its databases do not go back.{detail}\n"
        f"Set `{setting}` in the inventory, run `hermes-host up`, and restore again."
    )
