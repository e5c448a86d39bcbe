"""Which snapshot is checked and restored, and what a restore does before it stops the agent. restic is real."""

import json
import os
import subprocess
import time
from contextlib import contextmanager

import pytest

from hermesctl.base import files, mounts
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.commands import backup, restore
from hermesctl.contract import desired, layout, tasks
from hermesctl.engine import replace_home
from hermesctl.services.backup import fetch, restic, snapshots, state, take, work
from support import releases
from support.backed_up import SECRETS, backed_up_host, database, installed_restic, spoil  # noqa: F401
from support.lab import eventually

pytestmark = releases.on_one_release


def take_at(host, date):
    """Take a snapshot as on a host whose clock shows that date."""

    class WithAWrongClock(restic.Restic):
        def __call__(self, *words, **options):
            return super().__call__(*words, *[f"--time={date} 12:00:00"] * (words[0] == "backup"), **options)

    return take.backup(host.agent, restic=WithAWrongClock(state.required_settings(), SECRETS))


def back_up(capsys):
    backup.main(only_lists=False, only_checks=False, as_json=True)
    return json.loads(capsys.readouterr().out)


def test_a_wrong_clock_changes_neither_the_order_nor_what_is_kept(host, capsys):
    host.open(keep={"daily": 2, "weekly": 0, "monthly": 0})
    oldest, yesterday, future = (take_at(host, date) for date in ("2020-01-01", "2020-01-02", "2099-01-01"))
    report = back_up(capsys)
    assert report["checked"] == report["snapshot"] == host.default()
    assert host.ids() == [yesterday, future, report["snapshot"]]
    past = take_at(host, "1999-01-01")
    snapshots.forget(take.repository(), state.read())
    assert (host.ids()[-1], host.default(), fetch.check(host.agent).id) == (past, past, past)
    assert oldest not in host.ids()
    with state.editing() as known:
        known.taken_at, known.opened_at = int(time.time()) + 10**8, 1
    assert "backup.late" in host.findings()


def test_the_check_after_a_backup_proves_that_backup_or_fails(host, monkeypatch):
    first, _ = host.take(), host.take()
    assert backup.follow_up(host.agent, lines := [], taken=first)["checked"] == first
    assert first[:8] in lines[0]
    files.write_record(layout.RELEASE_RECORD, host.release | {"version": "0.21.5"})
    too_new = host.take()
    files.write_record(layout.RELEASE_RECORD, host.release)
    with pytest.raises(Failure, match=f"did not restore. The snapshot {too_new[:8]}"):
        fetch.check(host.agent, too_new)


def test_the_warning_of_a_damaged_database_clears_with_the_next_backup(host, capsys):
    database(path := layout.HOME / "other.db", 50).close()
    spoil(path, 3 * 4096)
    assert [each["id"] for each in back_up(capsys)["findings"]] == ["backup.partial"]
    path.unlink()
    assert (back_up(capsys)["findings"], host.findings()) == ([], {})


@contextmanager
def locked(host):
    os.mkfifo(never := host.machine.root / "never")
    command = ["restic", "--no-cache", "--repo", host.repository, "key", "passwd", "--new-password-file", never]
    with subprocess.Popen(command, env=os.environ | SECRETS) as holder:
        try:
            eventually(lambda: list(host.repository.glob("locks/[0-9a-f]*")))
            yield
        finally:
            holder.kill()


@pytest.fixture
def exchanges(monkeypatch):
    """Ends a restore where it would stop the agent, and notes the kinds of the snapshots at that time."""
    seen = []

    def stop(*_):
        seen.append([each.kind for each in snapshots.listed(take.repository())])
        raise Failure("It got as far as the stop.")

    monkeypatch.setattr(replace_home.health, "wait_for_turns", lambda _: [])
    monkeypatch.setattr(replace_home, "_stop_the_agent", stop)
    monkeypatch.setattr(replace_home, "_start_the_agent", lambda _: layout.RESTORE_JOURNAL.unlink())
    monkeypatch.setattr(take, "SECONDS_WHILE_SOMEONE_WAITS", 1)
    return seen


def restore_it(host, **options):
    restore._restore(host.agent, snapshots.listed(take.repository())[0], **options)


@pytest.mark.parametrize("trouble", [locked, lambda host: mounts.guarded(host.repository)], ids=["locked", "read-only"])
def test_if_the_safety_backup_fails_the_agent_runs_on_and_the_owner_decides(host, exchanges, trouble):
    host.take()
    with trouble(host):
        started = time.monotonic()
        with pytest.raises(Failure, match=r"(?s)backed up first.*add --without-backup.*Nothing was changed"):
            restore_it(host, backs_up=True)
        assert (exchanges, time.monotonic() - started < 120) == ([], True)
        with pytest.raises(Failure, match="as far as the stop"):
            restore_it(host, backs_up=False)
    assert exchanges == [["regular"]]


def test_the_safety_backup_comes_before_the_stop_even_of_a_damaged_history(host, exchanges):
    host.chat(20)
    good, lineage = host.take(), state.read().lineage
    host.history.write_bytes(b"\0" * 4096)
    with pytest.raises(Failure, match="as far as the stop"):
        restore_it(host, backs_up=True)
    assert exchanges == [["regular", "before-restore"]]
    assert (host.ids(), state.read().lineage) == ([good], lineage)  # a restore that is refused leaves no snapshot


@pytest.mark.parametrize("now", [None, "new.example"])
def test_a_restore_drops_the_login_to_a_forge_that_is_no_longer_declared(host, now):
    def declare(name):
        login = name and desired.Forgejo(host=name, user="bot", token_env="TOKEN")
        host.machine.apply(tasks.ForgejoLogin(login=login), secrets={"TOKEN": "t"})

    files.write_json(keys := layout.HOME / ".local/share/forgejo-cli/keys.json", {"hosts": {"own.example": {}}})
    declare("old.example")
    host.take()
    declare(now)
    with work.temporary("test") as scratch, mounts.shown_at(layout.HOME, host.unpacked(scratch)):
        replace_home.reconcile_the_forges_login(host.agent, scratch / "records", Run(secrets={"TOKEN": "t"}))
        assert list(files.read_json(keys)["hosts"]) == ["own.example", *filter(None, [now])]
