"""Taking, checking and forgetting, with real restic. The upgrade scenario has the restores."""

import os
import shutil
import socket
import sqlite3
import subprocess
import time
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest

from hermesctl.base import files, mounts
from hermesctl.base.errors import BadInput, Failure
from hermesctl.commands import backup
from hermesctl.contract import layout, tasks
from hermesctl.hermes import root_secrets
from hermesctl.services.backup import fetch, snapshots, state, take, work
from hermesctl.services.monitor import metrics
from support import releases
from support.backed_up import SECRETS, backed_up_host, database, installed_restic, spoil  # noqa: F401
from support.lab import eventually

on_one_release = releases.on_one_release


def test_hermes_opens_the_restored_history_and_refuses_one_from_a_later_release(host):
    host.chat(3)
    taken = host.take()
    assert list(host.findings()) == ["backup.unproved"]
    assert (fetch.check(host.agent).id, host.findings()) == (taken, {})
    with closing(sqlite3.connect(host.history)) as history, history:
        history.execute("UPDATE schema_version SET version = 999")
    host.take()
    with pytest.raises(Failure, match=r"a later Hermes than .* do not go back\. Name a snapshot"):
        fetch.check(host.agent)


@on_one_release
def test_databases_are_found_by_their_header_whatever_they_are_called(host):
    home = layout.HOME
    odd = ["notes", "a [b] *$HOME\\?#%41.db ", "line\nbreak/x", "é/\udcff.sqlite"]
    open_ones = [database(home / name, 50) for name in odd]  # all that they hold is still in their -wal files
    (home / "notes").chmod(0o640)
    kept = [
        "fake.db",
        "p/env/app.py",
        "notes-wall",
        "p/uv.lock",
        ".hermes/skills/backups/a.lock",
        ".hermes/skills/x_cache/f",
        "p/.cache/f",
    ]
    gone = [".cache/f", ".hermes/releases/f", ".hermes/gateway.pid"]
    for name in (*kept, *gone):
        files.write(home / name, "x" * 512)
    os.mkfifo(home / "pipe")
    host.take()
    assert [name for name in host.names() if name.endswith(("-wal", "-shm"))] == []
    with work.temporary("test") as folder:
        fetch.unpack(host.agent, take.repository(), snapshots.listed(take.repository())[-1], folder)
        new = folder / "hermes"
        assert [name for name in (*kept, *gone) if (new / name).exists()] == kept
        assert (new / "notes").stat().st_mode & 0o777 == 0o640
        for name in odd:
            with closing(sqlite3.connect(new / name)) as copy:
                assert copy.execute("SELECT count(*) FROM t").fetchone() == (50,)
    for each in open_ones:
        each.close()


def test_in_the_view_that_restic_gets_no_link_is_followed(root, tmp_path):
    files.write(tmp_path / "roots/secret", "x")
    files.link(tmp_path / "home/folder", tmp_path / "roots")
    with mounts.guarded(tmp_path / "home"), pytest.raises(OSError, match="symbolic links"):
        (tmp_path / "home/folder/secret").read_text()
    assert (tmp_path / "home/folder/secret").read_text() == "x"


@on_one_release
def test_a_backup_without_the_history_is_no_backup(host):
    host.history.write_bytes(b"\0" * 4096)
    with pytest.raises(Failure, match=r"state\.db cannot be copied"):
        host.take()
    host.history.rename(outside := host.machine.root / "outside.db")
    host.history.symlink_to(outside)
    with pytest.raises(Failure, match="outside the agent's home"):
        host.take()
    assert ("backup.failed" in host.findings(), host.ids()) == (True, [])
    assert ("backup_ok", {}, False) in list(metrics._backups(None))
    host.history.rename(layout.HERMES_HOME / "memories")
    (layout.HOME / "media").mkdir()
    with mounts.shown_at(layout.HOME / "media", host.repository):
        host.take()
    found = host.findings()
    assert ("backup.failed" in found, "/hermes/media/config" in host.names()) == (False, False)
    assert all(words in found["backup.partial"] for words in ("media (it is a mount)", "memories leads to"))


@on_one_release
def test_a_damaged_history_or_repository_fails_the_check_and_nothing_is_forgotten(host, capsys):
    host.open(keep={"daily": 1, "weekly": 0, "monthly": 0})
    host.chat(200)
    database(layout.HOME / "other.db", 50).close()
    spoil(layout.HOME / "other.db", 3 * 4096)
    backup.main(only_lists=False, only_checks=False, as_json=False)
    assert "Warning: These databases in the backup are damaged: ~/other.db" in capsys.readouterr().out
    [good] = host.ids()
    (layout.HOME / "other.db").rename(kanban := layout.HERMES_HOME / "kanban.db")
    host.take()
    with pytest.raises(Failure, match=r"finds fault with ~/\.hermes/kanban\.db"):
        fetch.check(host.agent)
    kanban.unlink()
    spoil(host.history, host.history.stat().st_size - 4096)
    host.take()
    for _ in range(2):
        with pytest.raises(Failure, match=r"SQLite finds fault with ~/\.hermes/state\.db"):
            backup.follow_up(host.agent, [], must_check=not state.read().check_failure)
    assert ("backup.unrestorable" in host.findings(), len(host.ids())) == (True, 3)
    host.take()
    snapshots.forget(take.repository(), state.read())
    assert (host.ids()[0], len(host.ids())) == (good, 2)

    for pack in host.repository.glob("data/*/*"):
        spoil(pack, 40)
    with pytest.raises(Failure, match="is damaged or cannot be read"):
        fetch.check(host.agent)
    assert list(layout.BACKUP_WORK.iterdir()) == []


@on_one_release
def test_hosts_forget_only_their_own_and_an_empty_one_hides_nothing(host, monkeypatch):
    keep = {"keep": {"daily": 1, "weekly": 0, "monthly": 0}}
    host.chat(20)
    lost = [host.take(), host.take()]
    host.anew(name="other")
    others = [host.take(), host.take()]
    assert "backup.waiting" not in host.findings()
    host.anew(**keep)
    assert lost[1][:8] in host.findings()["backup.waiting"]
    host.take()
    host.chat(30)
    own = [host.take(), *(host.take(snapshots.BEFORE_RESTORE) for _ in range(4))]
    assert snapshots.forget(take.repository(), state.read()) == ""
    assert (host.ids(), host.ids("--host=other"), host.default()) == ([*lost, own[0], *own[2:]], others, lost[1])
    host.anew()
    assert host.default() == lost[1]

    later = time.time() + 8 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    assert "backup.late" in host.findings()
    host.take()
    assert host.default() == lost[1]
    host.chat(20)
    in_use = host.take()
    assert (host.default(), list(host.findings())) == (in_use, ["backup.unproved"])

    host.history.unlink()  # the same container, wiped
    host.take()
    snapshots.forget(take.repository(), state.read())
    assert (host.default(), "backup.waiting" in host.findings()) == (in_use, True)
    host.anew(name="renamed")
    with pytest.raises(Failure, match=r"It has some of hermes, other: .* set hermes_backup\.name"):
        host.default()
    for wanted in ("--all", "abcd1234"):
        with pytest.raises(BadInput):
            snapshots.choose(take.repository(), state.read(), wanted)


@on_one_release
def test_a_newer_release_or_format_and_a_small_disk_are_refused_before_the_download(host, monkeypatch):
    files.write_record(layout.RELEASE_RECORD, host.release | {"version": "0.21.5"})
    host.take()
    files.write_record(layout.RELEASE_RECORD, host.release)
    with pytest.raises(Failure, match=r"This host has 0\.19\.0\. Set `hermes_version: 0\.21\.5`"):
        fetch.check(host.agent)
    host.restic("tag", "--remove=format=1", "--add=format=2")
    with pytest.raises(Failure, match="from a newer hermes-host"):
        fetch.check(host.agent)
    host.take()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**8))
    with pytest.raises(Failure, match="100 MB free, and a restore needs 200 MB"):
        fetch.check(host.agent)
    with pytest.raises(Failure, match="a copy of the databases needs"):
        host.take()


@on_one_release
def test_after_going_back_the_check_passes_over_the_snapshots_of_the_later_release(host):
    host.chat()
    earlier = host.take(snapshots.BEFORE_UPGRADE)
    files.write_record(layout.RELEASE_RECORD, host.release | {"version": "0.21.5"})
    host.take()
    files.write_record(layout.RELEASE_RECORD, host.release)
    assert fetch.check(host.agent).id == earlier


@on_one_release
def test_the_task_proves_new_settings_keeps_the_old_on_a_failure_and_removes_its_secrets(host):
    file = root_secrets.file(root_secrets.BACKUP)
    assert (host.machine.is_settled(host.task(), secrets=SECRETS), file.stat().st_mode & 0o777) == (True, 0o600)
    root_secrets.keep(root_secrets.BACKUP, lost := {"RESTIC_PASSWORD": "wrong too"})
    with pytest.raises(Failure, match="RESTIC_PASSWORD does not open"):
        host.open({"RESTIC_PASSWORD": "wrong"})
    assert root_secrets.read() == lost
    with mounts.shown_at(layout.HOME, layout.HOME), pytest.raises(Failure, match="is a mount or a link"):
        host.open(schedule="hourly")

    assert "on the agent's own disk" in " ".join(host.open(schedule="04:00").noted)
    shutil.rmtree(host.repository)  # or a disk that is not mounted: no backup may go to the folder below it
    with pytest.raises(Failure, match="There is no repository"):
        host.take()
    with pytest.raises(Failure, match="Nothing is mounted at or above"):
        host.open()
    assert not host.repository.exists()
    host.repository.mkdir()
    with mounts.shown_at(host.repository, host.repository):
        notes = " ".join(host.open().noted)
    assert ("Made a new repository" in notes, "on the agent's own disk" in notes) == (True, False)
    assert (list(host.findings()), len(host.ids())) == (["backup.unproved"], 0)
    with state.editing() as known:
        known.failure = "The old password did not open it."
    host.open(schedule="hourly")
    assert (list(host.findings()), len(host.ids())) == (["backup.unproved"], 1)

    for has_another, advice in ((False, ["backup.none"]), (True, [])):
        host.machine.converge(tasks.Backup(backup=None, has_another=has_another, packages=[]))
        assert list(host.findings()) == advice
    assert (file.exists(), layout.RESTIC_CACHE.exists(), host.repository.exists()) == (False, False, True)
    files.write_record(layout.RESTORE_JOURNAL, {})
    assert list(host.findings()) == ["restore.unfinished"]


@pytest.fixture(scope="session")
def rclone():
    return releases.from_conda_forge("rclone", "rclone=1.73.3") / "rclone"


@on_one_release
def test_a_bucket_that_does_not_exist_is_made(rclone, host, tmp_path):
    (buckets := tmp_path / "buckets").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as free:
        place = f"127.0.0.1:{free.getsockname()[1]}"
    serve = [rclone, "serve", "s3", "--config=", f"--addr={place}", "--auth-key=the-id,the-key", buckets]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("Starting s3 server" in line for line in server.stderr)
            login = {"AWS_ACCESS_KEY_ID": "the-id", "AWS_SECRET_ACCESS_KEY": "the-key"}
            task = host.task(repository=f"s3:http://{place}/new-bucket/hermes")
            task = replace(task, backup=replace(task.backup, env=task.backup.env | login))
            assert "Made a new repository" in " ".join(host.machine.apply(task, secrets=SECRETS).noted)
        finally:
            server.kill()
    assert (buckets / "new-bucket/hermes/config").is_file()


@on_one_release
def test_a_converge_takes_a_lost_ssh_key_from_the_backup(host):
    host.machine.apply(tasks.SshKey())
    key = host.agent.public_key().split()[1]
    host.take()
    shutil.rmtree(host.agent.ssh_key.parent)
    assert "hermes-host restore hermes" in host.open().noted[-1]
    assert host.agent.public_key().split()[1] == key


@on_one_release
def test_a_failed_backup_keeps_its_own_advice(host):
    shutil.rmtree(host.repository)
    with pytest.raises(Failure, match="no repository"):
        host.take()
    [found] = state.failures()
    assert (found.id, "`hermes-host up` makes one" in found.fix) == ("backup.failed", True)


@on_one_release
def test_a_kill_leaves_no_lock_that_stops_the_next_backup(host):
    host.take()

    command = [
        "restic",
        "--no-cache",
        "--repo",
        host.repository,
        "key",
        "passwd",
        "--new-password-file",
        layout.HOME / "p",
    ]
    os.mkfifo(layout.HOME / "p")
    with subprocess.Popen(command, env=os.environ | SECRETS) as stuck:
        eventually(lambda: list(host.repository.glob("locks/[0-9a-f]*")))
        time.sleep(0.3)
        stuck.kill()
    host.take()
    assert len(host.ids()) == 2
