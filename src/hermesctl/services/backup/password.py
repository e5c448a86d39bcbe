"""Changing the repository's password. At each step, the password that the host has kept opens the repository."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hermesctl.base import files, log
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks
from hermesctl.hermes import root_secrets, undo_log
from hermesctl.services.backup import snapshots, state
from hermesctl.services.backup.restic import NoRepository, Restic, WrongPassword

_SECONDS_TO_REMOVE = 20  # then the next `up` or backup tries again


def replaced(restic: Restic, kept: dict[str, str]) -> str:
    """Return the password that the host has used so far, if another one is declared now."""
    with log.ignoring(Failure):  # a run was cut short between its two records
        if kept and (old := Restic(state.required_settings(), kept).password) != restic.password:
            return old
    return ""


@contextmanager
def changing(restic: Restic, old: str, run: Run) -> Iterator[None]:
    """Have the new password open the repository. The block keeps it, and `remove_the_old` then ends the change."""
    undo = undo_log.read() if old else None
    is_a_rollback = undo and run.secrets.items() <= undo.variables.items()
    if not old or is_a_rollback:
        yield
        return
    with files.locked(layout.BACKUP_LOCK, wait=1800):  # a running backup has only the old password
        earlier, where = state.required_settings().repository, restic.settings.repository
        if (old_key := _key_of(restic.with_password(old))) and not _key_of(restic):
            _add(restic, old)
        # A rollback would bring back a password that opens nothing, or that has leaked.
        if undo and (old_key or earlier == where) and _key_of(restic):
            undo_log.update(earlier={key: each for key, each in undo.earlier.items() if key != tasks.Backup.module})
        if old_key:
            root_secrets.keep(root_secrets.OLD_PASSWORDS, root_secrets.of(root_secrets.OLD_PASSWORDS) | {old_key: old})
            with state.editing() as known:
                known.old_password = f"The old RESTIC_PASSWORD still opens {where}, as its change was cut short."
        yield
    if earlier != where:
        run.warn(f"The earlier repository, {earlier}, was left as it is. The old password may still open it.")


def remove_the_old(restic: Restic) -> list[str]:
    """Remove the keys that an old password opens, and return notes. What stays is kept for the audit."""
    if not (pending := root_secrets.of(root_secrets.OLD_PASSWORDS)):
        return []
    where, notes = restic.settings.repository, []
    try:
        own = restic.with_password(restic.password, _SECONDS_TO_REMOVE)
        old = set(pending.values()) - {restic.password}
        staying = [key for each in old if (key := _remove(own, each))]
        why = staying and (
            f"The old RESTIC_PASSWORD still opens {where}: its key could not be removed, as on an append-only server. "
            f"On the machine that serves it, run with the new password: restic --repo FOLDER key remove {staying[0]}"
        )
        if old and not staying:
            notes.append(f"The old RESTIC_PASSWORD no longer opens {where}.")
            if others := {each.name for each in snapshots.listed(own, "--latest=1")} - {restic.settings.name}:
                notes.append(f"If {', '.join(sorted(others))} used it too, declare the new one there, and run `up`.")
    except Failure as failure:
        why = f"The old RESTIC_PASSWORD may still open {where}. {failure}"
    with state.editing() as known:
        known.old_password = why or ""
    if not why:
        root_secrets.keep(root_secrets.OLD_PASSWORDS, {})
    return notes


def _key_of(restic: Restic) -> str:
    """Return the id of a key that this password opens, or nothing."""
    with suppress(WrongPassword, NoRepository):
        return next(str(each["id"]) for each in restic("key", "list", "--no-lock").json() if each["current"])
    return ""


def _add(restic: Restic, old: str) -> None:
    # Another host of this run may have removed the old key by now. The proof that follows decides.
    with tempfile.TemporaryDirectory(dir=layout.RUN) as scratch, suppress(WrongPassword):
        files.write(new := Path(scratch, "password"), restic.password, 0o600)
        restic.with_password(old)("key", "add", f"--host={restic.settings.name}", f"--new-password-file={new}")


def _remove(restic: Restic, old: str) -> str:
    """Remove each key that the old password opens, and return one that has stayed."""
    tried = set[str]()
    while (key := _key_of(restic.with_password(old))) and key not in tried:
        tried.add(key)
        with log.ignoring(Failure):  # trying the old password again decides
            restic("key", "remove", key)
    return key
