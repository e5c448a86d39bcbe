"""Files, secrets, the disk and the database."""

import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from hermesctl.audit.context import AuditContext
from hermesctl.base import redact, tree
from hermesctl.contract.findings import Finding, finding, some
from hermesctl.hermes import database as databases
from hermesctl.services.git.commit_filter import MAX_BYTES

_CHECKED_WHOLE = 50_000_000  # of a larger database, only the schema is read
# Large, and not Hermes' data. A sandbox's files belong to its own users.
_NOT_WALKED = ("hermes-agent", "tools", "installs", "cache", "sandboxes", "node_modules", ".git")


def permissions(subject: AuditContext) -> Iterator[Finding]:
    uid, foreign = subject.agent.user.pw_uid, []
    for folder, folders, _ in os.walk(subject.home):
        folders[:] = [name for name in folders if name not in _NOT_WALKED]
        for entry in os.scandir(folder):
            try:
                foreign += [entry.path] if entry.stat(follow_symlinks=False).st_uid != uid else []
            except FileNotFoundError:
                continue
    if foreign:
        yield finding("files.owner", f"These are not {subject.agent.user.pw_name}'s: {some(foreign)}.")
    for path in (subject.home / ".env", subject.home / "auth.json", subject.agent.managed_dir / ".env"):
        if path.exists() and path.stat().st_mode & 0o007:
            yield finding("files.mode", f"{path} is open to all users.")


def secrets(subject: AuditContext) -> Iterator[Finding]:
    for path, config in zip(subject.config_files, (subject.config, subject.managed), strict=True):
        literal = [key for key, text in tree.strings(config) if redact.is_literal_secret(key[-1], text)]
        if literal:
            yield finding("secrets.misplaced", f"{path} holds a credential at {some(map(tree.dotted, literal))}.")
    values = [value.encode() for value in subject.agent.secrets() if len(value) >= redact.SHORTEST_SECRET]
    below = (path for name in ("skills", "memories", "scripts") for path in (subject.home / name).rglob("*"))
    for path in (subject.home / "SOUL.md", *below):
        if path.is_file() and path.stat().st_size <= MAX_BYTES:
            content = path.read_bytes()
            if any(value in content for value in values):
                yield finding("secrets.misplaced", f"{path} holds the value of a secret.")


def disk(subject: AuditContext) -> Iterator[Finding]:
    if databases.is_the_disk_full(subject.home):
        yield finding("disk.space", f"The disk that holds {subject.home} is nearly full.")
    mounts = [line.split()[1:3] for line in Path("/proc/mounts").read_text(errors="replace").splitlines()]
    kind = max((len(at), kind) for at, kind in mounts if subject.home.resolve().is_relative_to(at))[1]
    if kind.startswith(("nfs", "cifs", "smb", "9p", "fuse.sshfs", "ceph")):
        yield finding("database.storage", f"{subject.home} is on {kind}.")


def database(subject: AuditContext) -> Iterator[Finding]:
    path = subject.home / "state.db"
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
            yield finding("database.corrupt", f"{path}: {verdict}")
