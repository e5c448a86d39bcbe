"""A recorded machine with real restic, a repository in a folder, and a real Hermes to open its history."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from hermesctl import bridge
from hermesctl.base import files
from hermesctl.contract import layout, tasks
from hermesctl.services.backup import fetch, snapshots, state, take
from support import declare, findings, restic, tools
from support.running import use_release

SECRETS = {"RESTIC_PASSWORD": restic.PASSWORD}


@pytest.fixture(scope="session")
def installed_restic():
    """Of a wider scope than `loopback_only`, so that it comes while the packages can still be reached."""
    restic.folder()


@pytest.fixture(name="host")
def backed_up_host(machine, hermes_venv, installed_restic, loopback_only, monkeypatch):
    (host := BackedUp(machine, hermes_venv, monkeypatch)).open()
    return host


def database(path, rows=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(path, isolation_level=None)
    connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (x); CREATE INDEX i ON t (x)")
    connection.executemany("INSERT INTO t VALUES (?)", ([f"{row:500}"] for row in range(rows)))
    return connection


def spoil(path, at):
    with path.open("r+b") as stream:
        stream.seek(at)
        stream.write(b"\xff" * 600)


class BackedUp:
    def __init__(self, machine, venv, monkeypatch):
        self.machine, self.agent, self.repository = machine, machine.agent, machine.root / "repository"
        self.history = layout.HERMES_HOME / "state.db"
        monkeypatch.setenv("PATH", f"{restic.folder()}:{os.environ['PATH']}")
        shutil.copytree(restic.empty_repository(), self.repository)
        machine.real += [str(venv / "bin/python"), "chown"]
        self.release = use_release(interpreter=str(venv / "bin/python"))

    def task(self, name="hermes", **settings):
        declared = {"repository": str(self.repository)} | settings
        backup = declare.desired(backup=declared, secrets=declare.with_secrets(*SECRETS)).backup
        return tasks.Backup(backup=replace(backup, host=name, name=name), has_another=False, packages=[])

    def open(self, secrets=SECRETS, **settings):
        return self.machine.apply(self.task(**settings), secrets=secrets)

    def anew(self, **settings):
        """As another container."""
        files.remove_record(layout.BACKUP_STATE)
        self.history.unlink(missing_ok=True)
        return self.open(**settings)

    def chat(self, messages=1):
        if not self.history.exists():
            bridge.call(self.agent, "history", {"database": str(empty := self.machine.root / "empty.db")})
            empty.rename(self.history)
        with closing(sqlite3.connect(self.history)) as database, database:
            database.execute("INSERT OR IGNORE INTO sessions (id, source, started_at) VALUES ('s', 'cli', 1)")
            row = "INSERT INTO messages (session_id, role, content, timestamp) VALUES ('s', 'user', ?, 1)"
            database.executemany(row, [["hello " * 50]] * messages)

    def unpacked(self, folder, snapshot=None):
        """Restore the last snapshot, or that one, into the folder. Gives the home."""
        chosen = snapshots.choose(take.repository(), state.read(), snapshot or self.ids()[-1])[0]
        fetch.unpack(self.agent, take.repository(), chosen, folder)
        return folder / layout.HOME.name

    def take(self, kind=snapshots.REGULAR):
        return take.backup(self.agent, kind)

    def ids(self, *selection):
        return [each.id for each in snapshots.listed(take.repository(), *selection)]

    def default(self):
        return snapshots.choose(take.repository(), state.read(), None)[0].id

    def restic(self, *words):
        return tools.run("restic", "--no-cache", "--repo", self.repository, *words, env=SECRETS)

    def names(self):
        return {each["path"] for each in map(json.loads, self.restic("ls", "latest", "--json").split("\n")[1:-1])}

    def findings(self):
        found = {each.id: each.message for each in (*state.failures(), *state.remarks())}
        findings.note(found)
        return found
