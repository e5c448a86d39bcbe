"""Which parts of a kept rehearsal are run again."""

import os

import pytest

from hermesctl import bridge
from hermesctl.base import files, process
from hermesctl.hermes.agent import Agent
from hermesctl.services.gateway import unit
from hermesctl.services.rehearsal import Rehearsal

PARTS = ["gate", "dependencies", "jobs", "effective.a", "declared", "effective.a@declared"]
SELF_CONTAINED = ["jobs", "effective.a", "effective.a@declared"]


@pytest.mark.parametrize(
    ("changes", "run_again"),
    [
        ({}, []),
        ({"jobs": {"new": 1}}, ["jobs"]),
        ({"effective.a@declared": {"new": 1}}, ["effective.a@declared"]),
        ({"jobs": {"has_faults": True}}, PARTS),
        ({"gate": {"new": 1}}, PARTS),
    ],
)
def test_only_the_self_contained_parts_that_changed_are_rehearsed_again(machine, monkeypatch, changes, run_again):
    def rehearse(number, changes):
        def begin(_agent, _name, request, **_):
            assert "gate" in request
            assert "declared" in request or "effective.a@declared" not in request
            usual = {"number": number, "terminal": None, "backend": "local"}
            answer = {"parts": {name: each | usual for name, each in request.items()}, "inputs": {}}
            return process.in_a_thread(lambda: answer)

        monkeypatch.setattr(bridge, "begin", begin)
        request = {name: {"self_contained": name in SELF_CONTAINED} | changes.get(name, {}) for name in PARTS}
        rehearsal = Rehearsal(machine.agent, request, may_reuse=True)
        renewed = [name for name in PARTS if rehearsal.part(name)["number"] == number]
        rehearsal.keep()
        return renewed

    monkeypatch.setattr(unit, "can_lend_its_environment", lambda _: True)
    monkeypatch.setattr(unit, "same_environment_and_its_inputs", lambda: ([], []))
    monkeypatch.setattr(Agent, "python", lambda *_: ["python"])
    assert rehearse(1, {}) == PARTS
    assert rehearse(2, changes) == run_again
    assert rehearse(3, changes) == []


def test_a_listed_folder_counts_by_its_entries_and_not_by_what_is_saved_there(machine, monkeypatch):
    def begin(*_, **__):
        begun.append(True)
        parts = {"dependencies": {"terminal": None, "backend": "local"}}
        return process.in_a_thread(lambda: {"parts": parts, "inputs": {str(folder): True}})

    def is_reused():
        begun.clear()
        os.utime(folder, (0, next(times)))  # a folder that has only just changed is not kept
        (rehearsal := Rehearsal(machine.agent, {"dependencies": {}}, may_reuse=True)).part("dependencies")
        rehearsal.keep()
        return not begun

    folder, begun, times = machine.agent.home / "skills", [], iter(range(9))
    monkeypatch.setattr(bridge, "begin", begin)
    monkeypatch.setattr(unit, "can_lend_its_environment", lambda _: True)
    monkeypatch.setattr(unit, "same_environment_and_its_inputs", lambda: ([], []))
    monkeypatch.setattr(Agent, "python", lambda *_: ["python"])
    files.write(entry := folder / "counts", "1")
    assert not is_reused()
    files.write(entry, "2")
    assert is_reused()
    entry.unlink()
    entry.mkdir()
    assert not is_reused()
    entry.rename(folder / "other")
    assert (is_reused(), is_reused()) == (False, True)
