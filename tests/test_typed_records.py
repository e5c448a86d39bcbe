"""Small records, read with their types."""

from dataclasses import asdict
from types import SimpleNamespace

from hermesctl.base import files, record, typed
from hermesctl.contract import layout
from hermesctl.hermes import approvals, root_secrets, traffic
from hermesctl.services.git import jobs
from hermesctl.services.store import builds
from support import places


def test_a_field_that_is_missing_or_has_lost_its_shape_is_none(tmp_path):
    files.write_record(path := tmp_path / "some.json", {"empty": [], "mixed": ["a", 1]})
    assert [record.value(list[str], path, name) for name in ("empty", "mixed", "absent")] == [[], None, None]


def test_approvals_that_have_lost_their_shape_approve_nothing_and_leave_the_others(tmp_path, monkeypatch):
    places.move(monkeypatch, layout.STATE, tmp_path)
    files.write_record(tmp_path / "approved.json", {"env": ["OWN"], "config": {"a.b": "digest"}})
    assert not approvals.covers(approvals.read(), "env", "OWN", "digest")
    assert approvals.covers(approvals.read(), "config", "a.b", "digest")


def test_the_report_on_plugins_keeps_the_form_that_a_running_gateway_has_written():
    stored = {"pid": 7, "plugins": {"notes": {"folder": "/opt/notes", "toolsets": []}}}
    assert asdict(typed.load(traffic.PluginReport, stored, "plugins")) == stored


def test_roots_secrets_that_have_lost_their_shape_leave_the_others(tmp_path, monkeypatch):
    places.move(monkeypatch, layout.STATE, tmp_path)
    root_secrets.keep(root_secrets.ALERTS, {"A": "text"})
    files.write_record(root_secrets.file(root_secrets.BACKUP), {"values": {"B": 7}})
    assert root_secrets.read() == {"A": "text"}


def test_a_build_whose_marker_has_lost_its_shape_is_not_intact(tmp_path):
    builds.build(place := tmp_path / "tool", lambda _: [".", "absent"])
    assert builds.is_intact(place)
    files.write_record(builds.marker_of(place), {"files": 7})
    assert not builds.is_intact(place)


def test_a_jobs_failure_that_has_lost_its_shape_counts_as_not_reported(tmp_path):
    agent = SimpleNamespace(state_dir=tmp_path)
    files.write_record(tmp_path / "whole.json", {"failing": {"brain": {"kind": "busy", "message": "It is busy."}}})
    files.write_record(tmp_path / "cut.json", {"failing": {"brain": {"kind": "busy"}}})
    assert jobs.last_failures(agent, "whole") == {"brain": jobs.Failing("busy", "It is busy.")}
    assert jobs.last_failures(agent, "cut") == {}
