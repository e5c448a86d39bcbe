"""A new RESTIC_PASSWORD and a new SSH key, with real restic. A key that restic adds takes half a second to open."""

import shutil
from unittest.mock import patch

import pytest

from hermesctl.base import files, mounts
from hermesctl.commands import restore, rotate_key
from hermesctl.contract import layout, tasks
from hermesctl.contract.exchange import Runner
from hermesctl.contract.findings import finding
from hermesctl.engine import replace_home, rollback, verify
from hermesctl.hermes import root_secrets, ssh_keys, undo_log
from hermesctl.services.backup import password, snapshots, state, take
from hermesctl.services.backup.restic import Restic
from support import releases, restic, tools
from support.backed_up import SECRETS, backed_up_host, installed_restic  # noqa: F401

NEW = {"RESTIC_PASSWORD": "the-next-" + "password-4f1c"}


def opens(repository, secrets):
    return not tools.attempt(
        "restic", "--no-cache", "--no-lock", "-r", repository, "key", "list", env=secrets
    ).returncode


def log_for(task, **fields):
    step = tasks.Step.of(task, "backup")
    given = {"may_probe": False, "was_running": True, "variables": SECRETS, "earlier": {task.key: step}} | fields
    return undo_log.UndoLog(runner=Runner("1", "one@desk"), gateway=step, **given)


@releases.on_one_release
def test_up_changes_the_password_though_it_is_cut_short_and_a_rollback_does_not_undo_that(host):
    others = restic.add_key(host.repository, "another-hosts")
    undo_log.write(log_for(host.task()))
    [shown] = host.machine.apply(host.task(), secrets=NEW, check=True).said
    assert shown.endswith("with the new RESTIC_PASSWORD: add its key to the repository, and remove the old one")
    with patch.object(root_secrets, "keep", side_effect=SystemExit), pytest.raises(SystemExit):
        host.open(NEW)
    assert (root_secrets.read(), opens(host.repository, SECRETS), undo_log.read().earlier) == (SECRETS, True, {})
    with patch.object(password, "remove_the_old", side_effect=SystemExit), pytest.raises(SystemExit):
        host.open(NEW)
    assert (root_secrets.read(), "cut short" in host.findings()["backup.old_password"]) == (NEW, True)
    undo_log.delete()
    assert not host.machine.is_settled(host.task(), secrets=NEW)
    assert "The old RESTIC_PASSWORD no longer opens" in host.open(NEW).noted[0]
    assert [opens(host.repository, each) for each in (SECRETS, NEW, others)] == [False, True, True]
    assert (len(list(host.repository.glob("keys/*"))), list(host.findings())) == (2, ["backup.unproved"])
    assert host.machine.is_settled(host.task(), secrets=NEW)


@releases.on_one_release
def test_an_old_key_that_cannot_be_removed_is_named_until_it_is_gone(host):
    [old] = host.repository.glob("keys/*")
    restic.add_key(host.repository, NEW["RESTIC_PASSWORD"])  # as the first host of a shared repository does
    really = Restic.__call__

    def append_only(self, *words, **options):
        with mounts.guarded(host.repository / "keys"):
            return really(self, *words, **options)

    with patch.object(Restic, "__call__", append_only), patch.object(password, "_SECONDS_TO_REMOVE", 0):
        for _ in range(2):
            assert "no longer opens" not in str(host.open(NEW).noted)
            assert f"key remove {old.name[:8]}" in host.findings()["backup.old_password"]
    old.unlink()
    host.open(NEW)
    assert (list(host.findings()), root_secrets.of(root_secrets.OLD_PASSWORDS)) == (["backup.unproved"], {})


@releases.on_one_release
def test_a_repository_that_is_left_keeps_its_password_also_in_a_rollback(host):
    shutil.copytree(host.repository, other := host.machine.root / "other")
    [first] = other.glob("keys/*")
    for each in (other, host.repository):
        restic.add_key(each, NEW["RESTIC_PASSWORD"])
    first.unlink()
    undo_log.write(log_for(host.task()))
    assert "was left as it is" in str(host.open(NEW, repository=str(other)).noted)
    assert list(undo_log.read().earlier) == ["backup"]
    host.open()
    assert (root_secrets.read(), opens(host.repository, SECRETS), opens(host.repository, NEW)) == (SECRETS, True, True)


def test_a_forge_that_refuses_the_key_rolls_no_change_back():
    undo = log_for(tasks.SshKey(), differs=True)
    refused, other = finding("brain.refused", "No.", about=""), finding("gateway.down", "Down.")
    assert "changes stay" in rollback._why_the_changes_stay(verify.AuditFails([refused]), undo)
    assert rollback._why_the_changes_stay(verify.AuditFails([refused, other]), undo) is None


@releases.on_one_release
def test_no_snapshot_brings_a_retired_key_back(host, monkeypatch):
    def lose_the_container():
        files.remove_record(layout.AGENT_KEYS)
        shutil.rmtree(host.agent.ssh_key.parent)
        host.anew()

    def key_after_a_restore():
        def exchange(hosted, folder, journal, shared, fill):
            with mounts.shown_at(layout.HOME, folder / "hermes"):
                list(fill())
                keys.extend(ssh_keys.public(path.read_bytes()) for path in hosted.ssh_key.parent.iterdir())

        keys = []
        monkeypatch.setattr(replace_home, "exchange", exchange)
        restore._restore(host.agent, snapshots.listed(take.repository())[0], backs_up=False)
        return set(keys)

    host.machine.apply(tasks.SshKey())
    shutil.copy(host.agent.ssh_key, host.agent.ssh_key.with_name("id_rsa"))
    before = host.take()
    rotate_key.main("make")
    new = ssh_keys.in_use(host.agent)
    with mounts.guarded(host.repository), patch.object(take, "SECONDS_WHILE_SOMEONE_WAITS", 0):
        assert "The backup failed" in rotate_key._back_up(host.agent)
    assert [rotate_key._back_up(host.agent) for _ in range(2)] == [None, None]
    assert [each.kind for each in snapshots.listed(take.repository())] == ["regular", "new-key"]
    assert "its SSH key is left out" in restore._plan(host.agent, before)[1][-1]
    assert key_after_a_restore() == {new}
    lose_the_container()
    assert (ssh_keys.in_use(host.agent), state.read().predecessor != "") == (new, True)
    files.remove_record(layout.AGENT_KEYS)
    ssh_keys.remove(host.agent)
    assert key_after_a_restore() == {new}
