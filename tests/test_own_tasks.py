"""The public modules in a user's own tasks, on a host that has other tasks' things and the user's."""

from types import SimpleNamespace

import pytest

from hermesctl.audit.declared import drift
from hermesctl.base import files
from hermesctl.base.errors import Failure
from hermesctl.contract import layout, tasks


@pytest.fixture(params=["files", "links", "units"])
def kind(request, machine):
    """`task(id, a=..., b=...)` lists the paths `path("a")` and `path("b")`."""
    folder = {"files": machine.root / "etc", "links": layout.BIN, "units": layout.UNITS}[request.param]

    def task(id, **values):
        prefix = f"{folder}/" if request.param == "files" else ""
        listed = {f"{prefix}{name}.timer": value for name, value in values.items()}
        argument = "commands" if request.param == "links" else "content"
        return tasks.load(request.param, {"id": id, argument: listed}).as_users_own()

    return SimpleNamespace(task=task, path=lambda name: folder / f"{name}.timer")


def is_there(path):
    return path.is_symlink() or path.exists()


def test_what_two_tasks_list_goes_with_the_last(machine, kind):
    machine.converge(kind.task("one", a="/1"))
    machine.converge(kind.task("two", a="/1"))
    assert (machine.converge(kind.task("one")).said, is_there(kind.path("a"))) == ([], True)
    machine.converge(kind.task("two"))
    assert not is_there(kind.path("a"))


@pytest.mark.parametrize(
    "plant",
    [
        lambda path: files.write(path, "the user's"),
        lambda path: files.link(path, layout.HOME),
        lambda path: path.mkdir(parents=True),
    ],
    ids=["file", "link", "folder"],
)
@pytest.mark.parametrize("check", [False, True])
def test_what_was_there_before_is_never_replaced(machine, kind, plant, check):
    plant(kind.path("b"))
    before = machine.snapshot()
    with pytest.raises(Failure, match=r"b\.timer is there already"):
        machine.apply(kind.task("one", a="/1", b="/1"), check=check)
    assert machine.snapshot() == before


def test_a_task_whose_record_is_lost_takes_its_paths_back(machine, kind):
    machine.converge(kind.task("one", a="/1"))
    next((layout.STATE / "applied").iterdir()).unlink()
    assert machine.converge(kind.task("one", a="/1")).said == []


def test_a_unit_that_does_not_stay_on_fails_its_task_and_can_be_corrected_or_dropped(machine):
    def units(**content):
        named = {f"{name}.timer": text for name, text in content.items()}
        return tasks.Units(id="a", content=named, started=list(named)).as_users_own()

    machine.facts["systemctl show"] = "failed\nenabled\n"
    with pytest.raises(Failure, match=r"a\.timer was started, but is not active and enabled"):
        machine.apply(units(a="wrong", b="wrong"))
    machine.facts["systemctl show"] = "active\nenabled\n"
    machine.converge(units(a="right"))
    assert {path.name: path.read_text() for path in layout.UNITS.iterdir()} == {"a.timer": "right"}


def test_the_audit_names_the_task_and_the_way_to_forget_it(machine):
    machine.converge(tasks.Links(id="old", commands={"a": "/1"}).as_users_own())
    machine.converge(tasks.Links(id="new", commands={"a": "/2"}).as_users_own())
    *_, found = drift(SimpleNamespace(agent=machine.agent, settled=()))
    assert machine.plain(found.message) == "Your task links.old would link /usr/local/bin/a to /1."
    assert machine.plain(found.fix).endswith("rm /var/lib/hermes-host/applied/links.own-old.json")
