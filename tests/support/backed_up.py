"""A recorded machine with real restic, a repository in a folder, and a real Hermes to open its history."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

from hermesctl import bridge
from hermesctl.base import files
from hermesctl.contract import layout, tasks
from hermesctl.hermes import records
from hermesctl.services.backup import snapshots, state, take
from support import declare, findings, restic, tools

SECRETS = {"RESTIC_PASSWORD": restic.PASSWORD}


class BackedUp:
    def __init__(self, machine, venv, monkeypatch):
        self.machine, self.agent, self.repository = machine, machine.agent, machine.root / "repository"
        self.history = layout.HERMES_HOME / "state.db"
        monkeypatch.setenv("PATH", f"{restic.folder()}:{os.environ['PATH']}")
        shutil.copytree(restic.empty_repository(), self.repository)
        machine.real += [str(venv / "bin/python"), "chown"]
        self.release = {"id": "any", "version": "0.19.0", "interpreter": str(venv / "bin/python")}
        files.write_record(records.release_file(), self.release)

    def task(self, name="hermes", **settings):
        declared = {"repository": str(self.repository)} | settings
        backup = declare.desired(backup=declared, secrets=declare.with_secrets(*SECRETS)).backup
        return tasks.Backup(backup=replace(backup, host=name, name=name), has_another=False, packages=[])

    def open(self, secrets=SECRETS, **settings):
        return self.machine.apply(self.task(**settings), secrets=secrets)

    def anew(self, **settings):
        """As another container."""
        state.file().unlink()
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
