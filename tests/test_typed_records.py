"""Small records, read with their types."""

from dataclasses import asdict

from hermesctl.base import files, record, typed
from hermesctl.contract import layout
from hermesctl.hermes import approvals, traffic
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
