"""A home comes back from real restic byte for byte, but for what is known to be rebuilt."""

import hashlib
import json
import os
import pwd
import random
import shutil
import sqlite3
import stat
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from hermesctl.base import files, process
from hermesctl.base.errors import Failure
from hermesctl.contract import layout
from hermesctl.services.backup import contents, fetch, folder, state, take, work
from support import releases, tools
from support.backed_up import backed_up_host, database, installed_restic  # noqa: F401

TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"
ODD = (
    *(f"project/{name}" for name in ("pyvenv.cfg", "bin/run", "lib/own.py", "share/a", "include/a.h", "uv.lock")),
    *("web/node_modules/patched/index.js", "notes/__pycache__/mine.txt", "untagged/CACHEDIR.TAG", "untagged/work"),
    *(f".hermes/{name}" for name in ("recipe_cache.md", "recipe_cache/a", "uv.lock", "own.pid", "cron/own.lock")),
    *(f".hermes/{name}/own" for name in ("bin", "tools", "tools/folder", "node", "lsp", "hermes-agent")),
    *(f".hermes/cache/{name}" for name in ("documents/tax.pdf", "images/a.jpg", "audio/a.ogg", "own.json")),
    *(".hermes/image_cache/a.jpg", ".hermes/document_cache/a", ".hermes/sticker_cache.json", ".hermes/gateway.pid\n"),
    *(".local/lib/own.so", ".local/share/uv/tools/a", ".npm/own", "deep/" * 60 + "end", "x" * 255),
    *("-rf", " both ", "#hash", "!bang", "*", "[a]", "back\\slash", "$HOME", "é", "e\u0301", "\udcff", "tab\t"),
)
# Each is a database or a cache, and so is excluded by name. No name that looks like it may go with it.
LOOK_ALIKES = {"a\nb": ("aéb", "a\tb", "a", "b"), "c*": ("cd",), "e ": ("e",), "$f": ("f",), "g\udcfe": ("g\udcfd",)}
REBUILT = (
    *(".cache/pip/a", ".npm/_cacache/a", "project/__pycache__/a.pyc", "target/CACHEDIR.TAG", "target/a"),
    *(".hermes/releases/r/a", ".hermes/gateway.pid", ".hermes/cron/.tick.lock", ".hermes/models_dev_cache.json"),
    *(".hermes/cache/model_catalog.json", ".hermes/cache/bws_cache.json", ".hermes/cache/terminal/hermes-snap-1.sh"),
)
# In a process of its own, as SQLite's locks are those of a process.
WRITER = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.executescript(f"PRAGMA journal_mode = {sys.argv[2]}; PRAGMA synchronous = OFF; PRAGMA cache_size = 1")
print(flush=True)
while True:
    database.executescript("BEGIN IMMEDIATE; UPDATE t SET x = x + 1; COMMIT; PRAGMA wal_checkpoint(TRUNCATE)")
    __import__("time").sleep(0.003)
"""


def checksums(home):
    """Map each name but those of folders to its kind and mode, its content and its time. Folders have only a mode."""
    found = {}
    for path in (Path(top, name) for top, folders, names in os.walk(home) for name in (*folders, *names)):
        facts = path.lstat()
        content = str(path.readlink()) if path.is_symlink() else None
        if stat.S_ISREG(facts.st_mode):
            with path.open("rb") as stream:
                content = hashlib.file_digest(stream, "sha256").hexdigest()
        when = None if stat.S_ISDIR(facts.st_mode) else facts.st_mtime_ns
        found[str(path.relative_to(home))] = (stat.filemode(facts.st_mode), content, when)
    return found


def sparse(path, length):
    with path.open("wb") as stream:
        stream.write(b"head")
        stream.seek(length)
        stream.write(b"tail")


@releases.on_one_release
def test_an_odd_home_has_the_same_checksums_after_a_restore(host):
    home, chance = layout.HOME, random.Random(1)
    for name in (*ODD, *REBUILT, *(each for names in LOOK_ALIKES.values() for each in names)):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(chance.randbytes(chance.choice((0, 1, 512, 70_000))))
        (home / name).chmod(chance.choice((0o400, 0o600, 0o644, 0o755)))
    for name in ("project", "target"):
        (home / name / "CACHEDIR.TAG").write_text(TAG)
    for number, name in enumerate((*LOOK_ALIKES, "read-only/db", ".hermes/kanban.db")):
        with closing(database(home / name, 40)) as each:
            each.executescript(f"DELETE FROM t WHERE rowid % 2; PRAGMA journal_mode = {('WAL', 'DELETE')[number % 2]}")
    host.chat(3)
    (home / "read-only").chmod(0o555)
    (home / "empty").mkdir(mode=0o750)
    (home / "hard").hardlink_to(home / "-rf")
    for name, target in {"dangling": "nowhere", "loop": "loop", "up": "..", "outside": "/etc/hostname"}.items():
        (home / name).symlink_to(target)
    os.mkfifo(home / "pipe")
    os.setxattr(home / "-rf", "user.note", b"kept")
    before = checksums(home)

    host.take()
    assert checksums(home) == before
    with work.temporary("test") as scratch:
        after = checksums(new := host.unpacked(scratch))
        assert ((new / "hard").samefile(new / "-rf"), os.getxattr(new / "hard", "user.note")) == (True, b"kept")
    assert {name for name in before.keys() - after.keys() if not (home / name).is_dir()} == set(REBUILT)
    assert after == {name: before[name] for name in after}
    assert "empty" in after


@releases.on_one_release
def test_the_tools_that_hermes_manages_are_left_out_and_taken_over_from_the_live_home(host):
    for name in ("tools/facts.json", "tools/own.sh", "tools/node/bin", "bin/own"):
        files.write(layout.HERMES_HOME / name, "x")
    host.take()
    with work.temporary("test") as scratch:
        new = host.unpacked(scratch)
        assert sorted(path.name for path in (new / ".hermes/tools").iterdir()) == ["facts.json", "own.sh"]
        kept = contents.kept_by_a_restore(layout.HOME, new)
    assert [name in kept for name in (".hermes/tools", ".local/lib", ".hermes/bin")] == [True, True, False]


@pytest.mark.parametrize("mode", ["WAL", "DELETE", "MEMORY"])
def test_a_database_that_is_being_written_is_copied_between_two_transactions(tmp_path, mode):
    with closing(sqlite3.connect(path := tmp_path / "live")) as new, new:
        new.execute("CREATE TABLE t (x, padding)")
        new.executemany("INSERT INTO t VALUES (0, ?)", [["x" * 3000]] * 300)
    with subprocess.Popen([sys.executable, "-c", WRITER, path, mode], stdout=subprocess.PIPE) as writer:
        try:
            writer.stdout.readline()
            for copy in (tmp_path / str(number) for number in range(25)):
                assert take._copy(path, copy) is None
                with closing(sqlite3.connect(copy)) as copied:
                    assert copied.execute("SELECT count(DISTINCT x), count(*) FROM t").fetchone() == (1, 300)
            assert writer.poll() is None
        finally:
            writer.kill()


@pytest.mark.parametrize("is_early", [False, True])
@releases.on_one_release
def test_a_sparse_file_stays_sparse_and_needs_no_room_for_its_holes(host, monkeypatch, is_early):
    sparse(layout.HOME / "disk.img", 300_000_000)
    host.take()
    if is_early:
        [tag] = [each for each in json.loads(host.restic("snapshots", "--json"))[0]["tags"] if "on_disk" in each]
        host.restic("tag", f"--remove={tag}")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=250_000_000))
    with work.temporary("test") as scratch:
        facts = (host.unpacked(scratch) / "disk.img").stat()
    assert (facts.st_size, facts.st_blocks * 512 < 10_000_000) == (300_000_004, True)


@releases.on_one_release
def test_a_repository_below_an_absent_mount_is_refused(host, monkeypatch, tmp_path):
    monkeypatch.setattr(folder, "FSTAB", tmp_path / "fstab")
    folder.FSTAB.write_text(f"# nas:/old {tmp_path} nfs\n/dev/sda2 none swap sw\nnas:/a {tmp_path}/other nfs\n")
    host.take()
    folder.FSTAB.write_text(f"nas:/backups {host.repository} nfs nofail 0 0\n")
    for attempt in (host.take, lambda: host.open(schedule="hourly")):
        with pytest.raises(Failure, match="repository is not mounted"):
            attempt()
    assert ("backup.failed" in host.findings(), len(host.ids())) == (True, 1)


@releases.on_one_release
def test_a_snapshot_that_hermes_host_0_1_wrote_is_restored_whole(host):
    """The code of commit eed80a4 took it, from a home whose checksums are stored beside the repository."""
    stored = tools.ROOT / "tests/data/snapshot-0.1"
    shutil.rmtree(host.repository)
    shutil.copytree(stored / "repository", host.repository)
    assert "with 3 messages" in (host.anew(), host.findings())[1]["backup.waiting"]
    early = fetch.check(host.agent).id
    with work.temporary("test") as scratch:
        new = host.unpacked(scratch)
        found = {name: [mode, content] for name, (mode, content, _) in checksums(new).items()}
        rows = {}
        for name, table in ((".hermes/state.db", "messages"), ("work/notes", "t")):
            with closing(sqlite3.connect(new / name)) as copy:
                rows[table], found[name][1] = copy.execute(f"SELECT count(*) FROM {table}").fetchone()[0], "database"
        assert (scratch / "records/applied/backup.json").is_file()
    assert (found, rows) == (json.loads((stored / "home.json").read_text()), {"messages": 3, "t": 20})
    with state.editing() as known:
        known.predecessor = ""
    assert [early, host.take()] == host.ids()


@pytest.mark.parametrize(("of_the_file", "of_the_folder"), [(0o444, 0o755), (0o644, 0o555)])
def test_a_read_only_database_is_copied_and_nothing_is_left_beside_it(root, of_the_file, of_the_folder):
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o777)
        with process.acting_as(pwd.getpwnam("nobody")):
            database(path := Path(scratch, "module/a.db")).close()
            path.chmod(of_the_file)
            path.parent.chmod(of_the_folder)
            assert take._copy(path, copy := Path(scratch, "copy.db")) is None
        assert (list(path.parent.iterdir()), copy.read_bytes()) == ([path], path.read_bytes())
