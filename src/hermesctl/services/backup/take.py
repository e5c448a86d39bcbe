"""One backup, while the agent goes on working. The caller holds the lock.

restic runs as root, as the agent must not get at its secrets. The agent's rights decide what it is given to read.
"""

import os
import re
import secrets
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from hermesctl.base import files, mounts, redact
from hermesctl.base.errors import Failure, in_words
from hermesctl.contract import layout
from hermesctl.hermes import root_secrets
from hermesctl.hermes.agent import Agent
from hermesctl.services.backup import contents, snapshots, state, work
from hermesctl.services.backup.restic import NoRepository, Restic
from hermesctl.services.releases import numbers

_SOME_FILES_UNREAD = 3  # restic's status
# By name, so that a later record with a secret in it does not get there by itself.
_RECORDS = ("applied", "desired", "approved.json", "release.json", "packages.json")


def repository() -> Restic:
    return Restic(state.required_settings(), root_secrets.of(root_secrets.BACKUP))


def backup(hosted: Agent, kind: str = snapshots.REGULAR, restic: Restic | None = None) -> str:
    """Gives the snapshot's id, and keeps the outcome for the audit."""
    try:
        return _backup(hosted, kind, restic or repository())
    except (Failure, OSError) as error:
        why = "\n".join(map(redact.printable, in_words(error).split("\n", 1)))  # the cause, and any advice
        with suppress(Failure), state.editing() as known:  # on a full disk it will at least be late
            known.failure = why
            known.opened = "" if isinstance(error, NoRepository) else known.opened
        raise Failure(f"The backup failed. {why}") from None


def before_an_upgrade(hosted: Agent) -> list[str]:
    """Gives a note."""
    if not state.settings():
        return []
    try:
        with files.locked(state.lock(), wait=1800):
            return [f"Backed up before the upgrade, as the snapshot {backup(hosted, snapshots.BEFORE_UPGRADE)[:8]}."]
    except Failure as failure:
        raise Failure(f"Hermes was not upgraded, as it is backed up first. {failure}") from None


def messages_in(database: Path) -> int:
    if not database.is_file():
        return 0
    with closing(sqlite3.connect(f"{database.as_uri()}?mode=rw", uri=True, timeout=10)) as connection:
        has_any = connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'messages'").fetchone()
        return int(connection.execute("SELECT count(*) FROM messages").fetchone()[0]) if has_any else 0


def _backup(hosted: Agent, kind: str, restic: Restic) -> str:
    with work.temporary(work.TAKEN) as folder:
        copies = work.for_the_agent(hosted, folder / "databases")
        with hosted.acting():
            found = contents.of(layout.HOME)
            work.require_room(sum(map(_size, found.databases)), "a copy of the databases")
            failed = {path: why for path in found.databases if (why := _copy(path, copies / _inside(path)))}
            messages = _require_the_history(hosted, found, failed, copies)
        copied = [path for path in found.databases if path not in failed]
        _copy_the_records(folder / "records")
        manifest = {"format": snapshots.FORMAT, "databases": [str(_inside(path)) for path in copied]}
        files.write_json(folder / "manifest.json", manifest)

        sides = (Path(f"{path}{side}") for path in copied for side in ("", *contents.SIDE_FILES))
        patterns = map(_as_pattern, (*found.unwanted, *found.out_of_reach, *sides))
        files.write(excluded := folder / "excluded", os.fsencode("".join(f"{each}\n" for each in patterns)))
        tags = _tags(kind, messages)
        with mounts.guarded(layout.HOME), mounts.guarded(copies):
            outcome = restic(
                *("backup", f"--host={restic.settings.name}", *tags.as_arguments(), f"--exclude-file={excluded}"),
                "--no-scan",  # it serves only a progress bar
                *(str(path.relative_to(layout.HOME.parent)) for path in (layout.HOME, folder)),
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
        known.taken_at, known.failure, known.messages = int(time.time()), "", messages
        known.left_out = [redact.printable(each) for each in sorted(left_out)[:100]]
    return str(outcome.json()["snapshot_id"])


def _tags(kind: str, messages: int) -> snapshots.Tags:
    with state.editing() as known:
        if messages * 10 < known.messages:  # the history was wiped, and what follows must not push it out
            known.predecessor, known.messages = f"of {state.when(known.taken_at)}", 0
            known.life, known.born_at = new_life(), int(time.time())
    version, commit = numbers.in_use()
    newcomer = known.is_newcomer(messages)
    return snapshots.Tags(
        life=known.life, kind=kind, hermes=version, commit=commit, messages=messages, newcomer=newcomer
    )


def new_life() -> str:
    return secrets.token_hex(6)


def _require_the_history(hosted: Agent, found: contents.Contents, failed: dict[Path, str], copies: Path) -> int:
    """Without it the backup would be one in name only. Gives the number of its messages."""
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
    """Through SQLite, as a plain copy of a database that is being written is corrupt. Gives why it has failed."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    try:
        live = sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=10, isolation_level=None)
        with closing(live), closing(sqlite3.connect(copy)) as target:
            target.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
            live.execute("BEGIN")
            live.execute("SELECT 1 FROM sqlite_master")  # takes the lock: `backup` would wait for it for ever
            live.backup(target)
        shutil.copystat(path, copy)
    except (sqlite3.Error, FileNotFoundError) as error:
        copy.unlink(missing_ok=True)
        return str(error)
    return None


def _copy_the_records(folder: Path) -> None:
    folder.mkdir(mode=0o700)
    for path in (layout.STATE / name for name in _RECORDS):
        if path.exists():
            shutil.copytree(path, folder / path.name) if path.is_dir() else shutil.copy(path, folder)
    if (ledger := layout.STATE / "usage.db").exists():
        _copy(ledger, folder / ledger.name)


def _size(database: Path) -> int:
    with suppress(FileNotFoundError):
        return database.stat().st_size
    return 0


def _inside(path: Path) -> Path:
    return path.relative_to(layout.HOME)


def _as_pattern(path: Path) -> str:
    """restic reads a line with wildcards and variables in it, and without the white space at its ends."""
    escaped = re.sub(r"[\\*?\[]", r"\\\g<0>", str(path)).replace("$", "$$")
    return re.sub(r"[\r\n]", "[^ -~]", re.sub(r"[^\S\r\n]\Z", r"[\g<0>]", escaped))
