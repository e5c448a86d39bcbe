"""Files, secrets, the disk, the database and their backups."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hermesctl.audit.context import AuditContext
from hermesctl.base import redact, tree
from hermesctl.contract.findings import Finding, finding, some
from hermesctl.hermes import database as databases
from hermesctl.services.backup import state as backup
from hermesctl.services.git.commit_filter import MAX_BYTES
from hermesctl.services.monitor import shared_checks

_CHECKED_WHOLE = 50_000_000  # of a larger database, only the schema is read
_SQLITE_FIXES = {(3, 44): 6, (3, 50): 7}  # and all from 3.51.3
# Large, and not Hermes' data. A sandbox's files belong to its own users.
_NOT_WALKED = ("hermes-agent", "tools", "installs", "cache", "sandboxes", "node_modules", ".git")


def permissions(context: AuditContext) -> Iterator[Finding]:
    uid, foreign = context.agent.user.pw_uid, []
    for folder, folders, _ in os.walk(context.home):
        folders[:] = [name for name in folders if name not in _NOT_WALKED]
        for entry in os.scandir(folder):
            with suppress(FileNotFoundError):
                foreign += [entry.path] if entry.stat(follow_symlinks=False).st_uid != uid else []
    if foreign:
        yield finding("files.owner", f"These are not {context.agent.user.pw_name}'s: {some(foreign)}.")
    for path in (context.home / ".env", context.home / "auth.json", context.agent.managed_dir / ".env"):
        if path.exists() and path.stat().st_mode & 0o007:
            yield finding("files.mode", f"{path} is open to all users.")


def secrets(context: AuditContext) -> Iterator[Finding]:
    for path, config in zip(context.config_files, (context.config, context.managed), strict=True):
        literal = [key for key, text in tree.strings(config) if redact.is_credential_at(key, text)]
        if literal:
            yield finding("secrets.misplaced", f"{path} holds a credential at {some(map(tree.dotted, literal))}.")
    values = [value.encode() for value in context.agent.secrets() if len(value) >= redact.SHORTEST_SECRET]
    below = (path for name in ("skills", "memories", "scripts") for path in (context.home / name).rglob("*"))
    for path in (context.home / "SOUL.md", *below):
        if path.is_file() and path.stat().st_size <= MAX_BYTES:
            content = path.read_bytes()
            if any(value in content for value in values):
                yield finding("secrets.misplaced", f"{path} holds the value of a secret.")


def disk(context: AuditContext) -> Iterator[Finding]:
    yield from shared_checks.full_disk(context.home)
    mounts = [line.split()[1:3] for line in Path("/proc/mounts").read_text(errors="replace").splitlines()]
    kind = max((len(at), kind) for at, kind in mounts if context.home.resolve().is_relative_to(at))[1]
    if kind.startswith(("nfs", "cifs", "smb", "9p", "fuse.sshfs", "ceph")):
        yield finding("database.storage", f"{context.home} is on {kind}.")


def database(context: AuditContext) -> Iterator[Finding]:
    path = context.home / "state.db"
    if path.exists() and not path.is_file():
        yield finding("database.corrupt", f"{path}: is not a plain file.")
    elif path.exists():
        query = "PRAGMA quick_check(1)" if path.stat().st_size < _CHECKED_WHOLE else "SELECT 'ok' FROM sqlite_master"
        try:
            with databases.reading(path) as connection:
                verdict = connection.execute(query).fetchone()[0]
        except sqlite3.Error as error:
            verdict = str(error)
        if verdict != "ok":
            yield finding("database.corrupt", f"{path}: {verdict}", about="")


def sqlite(context: AuditContext) -> Iterator[Finding]:
    major, minor, patch = context.rehearsed("release")["sqlite"]
    is_affected = (major, minor, patch) < (3, 51, 3) and patch < _SQLITE_FIXES.get((major, minor), 99)
    if is_affected and databases.is_in_wal_mode(context.home / "state.db"):
        message = f"Hermes uses SQLite {major}.{minor}.{patch}, with a rare corruption bug in WAL mode."
        yield finding("database.sqlite", message)


def backups(context: AuditContext) -> Iterator[Finding]:
    if context.agent.is_hosted:
        yield from (*backup.failures(), *backup.remarks())
