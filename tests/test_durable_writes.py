"""What vouches for files is written only once they are on disk."""

import shutil

import pytest

from hermes_host.commands import bundle
from hermesctl.base import files
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks
from hermesctl.resources import program
from hermesctl.services.store import builds


def fill(place):
    (place / "tool").write_text("whole")
    return ["tool"]


def test_a_builds_files_are_synced_before_its_marker_is_written(tmp_path, monkeypatch):
    place, at_the_sync = tmp_path / "build", []

    def sync(path, really=files.sync_file_system):
        really(path)
        at_the_sync.append([each.name for each in path.iterdir()])

    monkeypatch.setattr(files, "sync_file_system", sync)
    builds.build(place, fill)
    assert (at_the_sync, builds.is_intact(place)) == ([["tool"]], True)


def test_a_build_that_cannot_be_synced_is_not_finished(tmp_path, monkeypatch):
    def sync(_):
        raise Failure("The disk has failed.")

    monkeypatch.setattr(files, "sync_file_system", sync)
    with pytest.raises(Failure):
        builds.build(tmp_path / "build", fill)
    assert not builds.is_intact(tmp_path / "build")


def test_a_removal_that_is_cut_short_leaves_no_finished_build(tmp_path, monkeypatch):
    builds.build(tmp_path / "build", fill)
    with monkeypatch.context() as killed:
        killed.setattr(shutil, "rmtree", lambda _: None)
        builds.prune(tmp_path, [], Run())
    assert not builds.is_intact(tmp_path / "build")


def test_hermesctls_modules_are_synced_before_the_link_leads_to_them(machine, monkeypatch):
    files.write(machine.root / "archive", bundle.program())
    monkeypatch.setattr(program, "_ORIGIN", machine.root)
    monkeypatch.setattr(program.compileall, "compile_dir", lambda *_, **__: None)
    at_the_sync = []
    monkeypatch.setattr(
        files, "sync_file_system", lambda it: at_the_sync.append(((it / "archive").exists(), layout.LIBRARY.exists()))
    )
    machine.apply(tasks.Program())
    assert (at_the_sync, layout.LIBRARY.exists()) == ([(True, False)], True)
