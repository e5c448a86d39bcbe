"""One backup, while the agent goes on working. The caller holds the lock.

restic runs as root, as the agent must not get at its secrets. The agent's rights decide what it is given to read.
"""

import os
import re
import shutil
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from hermesctl.base import files, log, mounts, redact, typed
from hermesctl.base.errors import Failure, in_words
from hermesctl.contract import layout
from hermesctl.hermes import database, root_secrets, ssh_keys, version
from hermesctl.hermes.agent import Agent
from hermesctl.services.actions import store
from hermesctl.services.backup import contents, folder, snapshots, state, work
from hermesctl.services.backup.restic import SECONDS_WHILE_SOMEONE_WAITS, NoRepository, Restic
from hermesctl.services.broker import logins

_SOME_FILES_UNREAD = 3  # restic's status
# By name, so that a later record with a secret in it does not get there by itself.
_RECORDS = ("applied", "desired", "approved.json", "release.json", "packages.json")


def repository(*, is_urgent: bool = False) -> Restic:
    """Return the repository. With `is_urgent`, one that is locked or keeps failing is given up within seconds."""
    settings, secrets = state.required_settings(), root_secrets.of(root_secrets.BACKUP)
    return Restic(settings, secrets, SECONDS_WHILE_SOMEONE_WAITS) if is_urgent else Restic(settings, secrets)


def backup(hosted: Agent, kind: str = snapshots.REGULAR, restic: Restic | None = None) -> str:
    """Take a snapshot and return its id. The outcome is kept for the audit."""
    try:
        return _backup(hosted, kind, restic or repository())
    except (Failure, OSError) as error:
        why = "\n".join(map(redact.printable, in_words(error).split("\n", 1)))  # the cause, and any advice
        with log.ignoring(Failure), state.editing() as known:  # on a full disk it will at least be late
            known.failure = why
            known.opened = "" if isinstance(error, NoRepository) else known.opened
        raise Failure(f"The backup failed. {why}") from None


def before_an_upgrade(hosted: Agent) -> list[str]:
    """Take a snapshot if backups are declared, and return a note about it."""
    if not state.settings():
        return []
    try:
        with files.locked(layout.BACKUP_LOCK, wait=1800):
            return [f"Backed up before the upgrade, as the snapshot {backup(hosted, snapshots.BEFORE_UPGRADE)[:8]}."]
    except Failure as failure:
        raise Failure(f"Hermes was not upgraded, as it is backed up first. {failure}") from None


def messages_in(history: Path) -> int:
    if not history.is_file():
        return 0
    with closing(sqlite3.connect(f"{history.as_uri()}?mode=rw", uri=True, timeout=10)) as connection:
        has_any = connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'messages'").fetchone()
        return int(connection.execute("SELECT count(*) FROM messages").fetchone()[0]) if has_any else 0


def _backup(hosted: Agent, kind: str, restic: Restic) -> str:
    if restic.folder:
        folder.require_its_mount(restic.folder)
    serial = 1 + (state.read().serial or max((each.serial for each in snapshots.listed(restic)), default=0))
    with work.temporary(work.TAKEN) as taken:
        copies = work.for_the_agent(hosted, taken / "databases")
        with hosted.acting():
            found = contents.of(layout.HOME)
            work.require_room(sum(map(database.size, found.databases)), "a copy of the databases")
            failed = {path: why for path in found.databases if (why := _copy(path, copies / _inside(path)))}
            try:
                messages = _require_the_history(hosted, found, failed, copies)
            except Failure:
                if kind != snapshots.BEFORE_RESTORE:  # a damaged history is the usual reason for a restore
                    raise
                messages = 0
        copied = [path for path in found.databases if path not in failed]
        _copy_the_records(taken / "records")
        log_size = store.copy_to(taken / "records/actions")
        manifest = work.Manifest(snapshots.FORMAT, [str(_inside(path)) for path in copied])
        files.write_json(taken / "manifest.json", typed.dump(manifest))

        sides = (Path(f"{path}{side}") for path in copied for side in ("", *contents.SIDE_FILES))
        exclusions = _excluding([*found.unwanted, *found.out_of_reach, *sides], taken / "excluded")
        tags = replace(_tags(kind, messages, serial), on_disk=found.size + log_size)
        with mounts.guarded(layout.HOME), mounts.guarded(copies):
            outcome = restic(
                *("backup", f"--host={restic.settings.name}", *tags.as_arguments(), *exclusions),
                "--no-scan",  # it serves only a progress bar
                *(str(path.relative_to(layout.HOME.parent)) for path in (layout.HOME, taken)),
                cwd=layout.HOME.parent,
                accept=(0, _SOME_FILES_UNREAD),
            )
    errors = [each for each in outcome.complaints if "error" in each]
    if unread := [each for each in errors if "no such file or directory" not in each["error"].get("message", "")]:
        raise Failure(f"restic could not read {len(unread)} files, such as {unread[0].get('item')}.")
    left_out = [f"{path} ({why})" for path, why in found.out_of_reach.items()]
    left_out += [f"what {path} leads to (outside the home)" for path in found.links_to_elsewhere]
    left_out += [f"a sound copy of {path} ({why})" for path, why in failed.items() if os.path.lexists(path)]
    with state.editing() as known:
        known.taken_at, known.failure = int(time.time()), ""
        known.messages = known.messages if kind == snapshots.BEFORE_RESTORE else messages
        known.left_out = [redact.printable(each) for each in sorted(left_out)[:100]]
    return str(outcome.json()["snapshot_id"])


def _tags(kind: str, messages: int, serial: int) -> snapshots.Tags:
    with state.editing() as known:
        known.serial = serial  # before the snapshot, so that a kill lets no two have one number
        if not known.lineage:  # its record was lost
            known.begin_lineage()
        # The history was wiped, and what follows must not push it out.
        if kind != snapshots.BEFORE_RESTORE and messages * 10 < known.messages:
            known.predecessor, known.messages = f"of {state.when(known.taken_at)}", 0
            known.begin_lineage()
    hermes, commit = version.in_use()
    tags = snapshots.Tags(lineage=known.lineage, kind=kind, hermes=hermes, commit=commit, messages=messages)
    retired = ";".join(ssh_keys.read().retired)
    return replace(tags, newcomer=known.is_newcomer(messages), serial=serial, retired=retired)


def _require_the_history(hosted: Agent, found: contents.Contents, failed: dict[Path, str], copies: Path) -> int:
    """Refuse a backup that lacks the chat history, and return the number of its messages."""
    history = Path(os.path.realpath(hosted.home / "state.db"))
    for path, why in found.out_of_reach.items():
        if history.is_relative_to(path):
            raise Failure(f"{path} has the chat history, and cannot be backed up: {why}.")
    if not history.is_relative_to(layout.HOME):
        raise Failure(
            f"The chat history is in {history}, outside the agent's home.\nMove it back in place of the link."
        )
    if not history.exists() or not history.stat().st_size:
        return 0
    try:
        if history in failed or history not in found.databases:
            raise sqlite3.Error(failed.get(history, "it is no database"))
        return messages_in(copies / _inside(history))
    except sqlite3.Error as error:
        raise Failure(f"{history} cannot be copied: {error}. If it is damaged, restore a backup.") from None


def _copy(path: Path, copy: Path) -> str | None:
    """Copy a database, and return why that has failed, if it has."""
    try:
        database.copy(path, copy)
    except (sqlite3.Error, FileNotFoundError) as error:
        copy.unlink(missing_ok=True)
        return str(error)
    return None


def _copy_the_records(records: Path) -> None:
    records.mkdir(mode=0o700)
    for path in (layout.STATE / name for name in _RECORDS):
        if path.exists():
            shutil.copytree(path, records / path.name) if path.is_dir() else shutil.copy(path, records)
    logins.copy_to(records)
    if layout.USAGE_LEDGER.exists():
        _copy(layout.USAGE_LEDGER, records / layout.USAGE_LEDGER.name)


def _inside(path: Path) -> Path:
    return path.relative_to(layout.HOME)


def _excluding(paths: list[Path], file: Path) -> list[str]:
    """Return restic's arguments that exclude exactly these paths. All that fit on a line go into the file."""
    lines, arguments = [], [f"--exclude-file={file}"]
    for pattern in (re.sub(r"[\\*?\[]", r"\\\g<0>", str(path)) for path in paths):
        # restic trims each line of the file, and fills in variables.
        if pattern.isprintable() and "$" not in pattern and not pattern.endswith(" "):
            lines.append(f"{pattern}\n")
        else:
            arguments.append(f"--exclude={pattern}")
    files.write(file, "".join(lines))
    return arguments
