"""An older Hermes is refused, and comes only with its own databases. The upgrade scenario has the real switch."""

import re
import shutil
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest

from hermesctl.base import files, typed
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.commands import rollback
from hermesctl.contract import layout, tasks
from hermesctl.hermes import declared, records
from hermesctl.services.backup import snapshots, take
from hermesctl.services.gateway import health, launch, unit
from hermesctl.services.releases import build, compatibility, defaults, downgrade, snapshot, upgrade
from support import declare, releases, tools
from support.backed_up import backed_up_host, database, installed_restic  # noqa: F401
from support.running import use_release


def release(version):
    return declare.desired(version=version).hermes


def as_task(desired):
    return typed.load(tasks.Release, typed.dump(desired), "release")


def history(schema, home=None):
    with closing(sqlite3.connect((home or layout.HERMES_HOME) / "state.db")) as connection:
        connection.executescript(
            f"DROP TABLE IF EXISTS schema_version; CREATE TABLE schema_version AS SELECT {schema} AS version"
        )


@pytest.mark.parametrize("check", [True, False])
@pytest.mark.parametrize("older", ["0.19.0", "0.21.5", "0.22.0"])
def test_an_older_release_is_refused_before_any_change(machine, older, check):
    use_release("0.22.5")
    before, desired = machine.snapshot(), declare.desired(version=older)
    refusal = r"older than this host's data.*\n.*0\.22\.5.*hermes-host rollback"
    with pytest.raises(Failure, match=f"{refusal} HOST"):
        machine.apply(as_task(desired.hermes), check=check)
    assert (machine.snapshot(), machine.commands) == (before, [])
    reply = machine.send(
        tasks.Links(id="first", commands={"a": "/b"}), as_task(desired.hermes), desired=desired, check=check
    )
    assert (bool(re.search(refusal, reply.failure)), reply.is_refused, reply.said) == (True, True, [])


def test_the_same_or_a_newer_release_passes_and_so_does_the_one_that_an_unfinished_upgrade_left(machine):
    use_release("0.21.5")
    assert [downgrade.check(machine.agent, release(each)) for each in ("0.21.5", "0.22.5")] == [None, None]
    old = release("0.19.0")
    earlier = typed.dump(build.record_of(machine.agent, old))
    # It has only the keys that a9acddc wrote.
    files.write_record(layout.UPGRADE_JOURNAL, {"from": earlier, "to": "any", "snapshot": "1", "going_back": False})
    assert downgrade.check(machine.agent, old) is None


@pytest.mark.parametrize(
    ("number", "schema", "is_older"), [("0.21.0", 30, True), ("0.0.0", 29, True), ("0.0.0", 30, False)]
)
def test_a_commit_is_judged_by_its_source(machine, tmp_path, number, schema, is_older):
    use_release("0.21.5")
    history(30)
    files.write((repo := tmp_path / "repo") / "pyproject.toml", f'[project]\nversion = "{number}"\n')
    files.write(repo / "hermes_state.py", f"SCHEMA_VERSION = {schema}\n")
    script = "git init -q; git add .; git -c user.name=o -c user.email=o@example commit -qm x; git rev-parse HEAD"
    commit = tools.run("sh", "-ec", script, cwd=repo).strip()
    desired = replace(release("0.21.5"), version=commit[:12], commit=commit, repo=str(repo))
    assert downgrade.is_older(machine.agent, desired, may_fetch=True) == is_older


def test_a_home_that_a_later_hermes_has_used_is_refused_on_a_fresh_host(machine, hermes_venv):
    files.link(build.place_of(desired := release("0.19.0")), hermes_venv)
    history(schema := downgrade.level_of(desired).schema)
    assert (schema >= 22, downgrade.check(machine.agent, desired)) == (True, None)
    history(schema + 1)
    with pytest.raises(Failure, match="Set hermes_version to the release that last used"):
        downgrade.check(machine.agent, desired)


def test_the_copy_of_the_earlier_release_outlasts_reinstalls_and_a_wrong_clock(machine, monkeypatch):
    use_release("0.21.5")
    taken = []
    for version, now in (("0.19.0", "20990101-000000"), *[("0.21.5", "20200101-000000")] * 3):
        monkeypatch.setattr(time, "strftime", lambda *_, now=now: now)
        taken.append(snapshot.new_name(machine.agent))
        snapshot.take(machine.agent, taken[-1], version)
        snapshot.prune(machine.agent)
    assert snapshot.names(machine.agent) == [taken[0], *taken[2:]]


@pytest.fixture
def upgraded(host, hermes_venv, monkeypatch):
    """A host that went from 0.19.0 to 0.21.5 with 3 messages, and has 50 now. Its gateway is a double."""
    for module, name in ((launch, "check_config"), (unit, "stop"), (unit, "restart"), (health, "require_connected")):
        monkeypatch.setattr(module, name, lambda *_: None)
    monkeypatch.setattr(health, "wait_for_turns", lambda _: [])
    monkeypatch.setattr(defaults, "carry_over", lambda *_: [])
    monkeypatch.setattr(upgrade, "_prove", lambda *_: None)
    host.old = release("0.19.0")
    files.link(build.place_of(host.old), hermes_venv)
    host.machine.real.append(str(build.place_of(host.old) / "bin/python"))
    files.write_record(declared.file_of("hermes"), typed.dump(host.old))
    host.chat(3)
    host.take(snapshots.BEFORE_UPGRADE)
    snapshot.take(host.agent, "20200101-000000", "0.19.0")
    files.write_record(layout.RELEASE_RECORD, host.release | {"version": "0.21.5"})
    host.chat(47)
    history(30)
    files.write(layout.HERMES_HOME / "cron/jobs.json", '{"jobs": [{"name": "since"}]}')
    return host


def switch(host):
    gateway = SimpleNamespace(platforms=[], connect_seconds=0)
    upgrade.carry_out(host.agent, gateway, run := Run())
    return [note.text for note in run.notes]


def now(host):
    return records.installed_release().version, take.messages_in(host.history)


@releases.on_one_release
@pytest.mark.parametrize("source", ["copy", "early copy", "snapshot"])
def test_a_rollback_brings_the_release_and_its_databases_together(upgraded, source):
    host = upgraded
    if source == "snapshot":
        snapshot.remove(host.agent, "20200101-000000")
    elif source == "early copy":
        (snapshot.data_of(host.agent, "20200101-000000").parent / "release").unlink()
    with pytest.raises(Failure, match="older than this host's data"):
        switch(host)
    plan = " ".join(rollback.plan(host.agent, host.old))
    assert all(words in plan for words in (f"the {source.split()[-1]}", "with 3 messages", "now has 50")), plan
    rollback.prepare(host.agent, host.old)
    assert now(host) == ("0.21.5", 50)
    kept = " ".join(switch(host)).partition("Those of 0.21.5 are in ")[2].removesuffix(".")
    assert (now(host), take.messages_in(layout.HOME / kept / "state.db")) == (("0.19.0", 3), 50)
    assert [job["name"] for job in host.agent.cron_jobs()] == ["since"]
    rollback.end(host.agent, host.old)
    assert (host.default(), host.findings()) == (host.ids()[-1], {})
    with pytest.raises(Failure, match="not older than this host's data"):
        rollback.plan(host.agent, host.old)


@releases.on_one_release
def test_a_rollback_leaves_the_agents_own_databases_and_its_memory(upgraded):
    database(layout.HERMES_HOME / "memory_store.db", rows=1).close()
    shutil.move(layout.HERMES_HOME / "memory_store.db", snapshot.data_of(upgraded.agent, "20200101-000000"))
    own = [layout.HERMES_HOME / name for name in ("memory_store.db", "recipes.db", "cron/notepad.db")]
    for path in (*own, layout.HERMES_HOME / "kanban.db"):
        database(path, rows=50).close()
    before = [path.read_bytes() for path in own]
    assert "replaces kanban.db, state.db in" in " ".join(rollback.plan(upgraded.agent, upgraded.old))
    rollback.prepare(upgraded.agent, upgraded.old)
    switch(upgraded)
    assert (now(upgraded), [path.read_bytes() for path in own]) == (("0.19.0", 3), before)


@releases.on_one_release
def test_a_rollback_that_fails_leaves_the_newer_release_with_its_data(upgraded, monkeypatch):
    def fail(*_):
        raise Failure("It did not start.")

    monkeypatch.setattr(upgrade, "_prove", fail)
    rollback.prepare(upgraded.agent, upgraded.old)
    with pytest.raises(Failure, match=r"so 0\.21\.5 is back, with its data"):
        switch(upgraded)
    rollback.end(upgraded.agent, upgraded.old)
    assert now(upgraded) == ("0.21.5", 50)
    with pytest.raises(Failure, match="older than this host's data"):
        switch(upgraded)


def test_without_data_that_fits_there_is_no_rollback(machine):
    use_release("0.22.5")
    snapshot.take(machine.agent, "20200101-000000", "0.21.5")
    with pytest.raises(Failure, match="Neither this host nor its backups"):
        rollback.plan(machine.agent, release("0.19.0"))


@pytest.mark.parametrize("is_the_first", [True, False])
def test_a_release_that_lacks_an_essential_name_is_never_put_to_use(machine, monkeypatch, is_the_first):
    desired = replace(release("0.21.5"), commit="a" * 40)
    earlier = {} if is_the_first else use_release()
    files.write_record(declared.file_of("hermes"), typed.dump(desired))
    monkeypatch.setattr(build, "ensure", lambda *_: None)
    monkeypatch.setattr(compatibility.bridge, "call", lambda *_: {"missing": {"gate": ["a_name"]}})
    with pytest.raises(Failure, match="lacks names that hermes-host uses"):
        machine.apply(as_task(desired)) if is_the_first else switch(machine)
    assert files.read_record(layout.RELEASE_RECORD) == earlier
    assert not [each for each in machine.commands if "stop" in each]
