"""What earlier releases have stored, with no container. test_earlier_releases.py has the real ones."""

import shutil

import pytest

from hermesctl.base import files
from hermesctl.base.run import Run
from hermesctl.commands import cli, monitor
from hermesctl.contract import desired, layout, tasks
from hermesctl.hermes import applied, approvals, declared, migrations
from support import tools

CALLS = "[Service]\nExecStart=/usr/local/bin/hermesctl {}\n"
UNITS = {"hermes-audit.service": CALLS.format("run-watch"), "hermes-watch.service": CALLS.format("run-check")}


def migrate(machine):
    """Require that a check writes nothing, and that a second run has nothing left to do."""
    before, machine.commands = machine.snapshot(), []
    migrations.run(Run(check=True))
    assert (machine.snapshot(), machine.commands) == (before, [])
    migrations.run(Run())
    after, commands = machine.snapshot(), list(machine.commands)
    migrations.run(Run())
    assert (machine.snapshot(), machine.commands) == (after, commands)


def in_effect(machine):
    parts = [machine.agent.declared.required(cls) for cls in desired.PARTS.values()]
    return parts, {
        key: (applied.role_of(key), applied.read(key)) for key in applied.on_record() if key != "units.gateway"
    }


def test_the_first_releases_records_stand_for_each_of_its_tasks(machine):
    shutil.copytree(tools.ROOT / "tests/data/records-0.1", layout.STATE)
    found = {key: applied.read(key) for key in applied.on_record()}
    assert {task.module for task in found.values()} == {
        *("packages", "program", "links", "archives", "npm", "docker", "release", "files", "ssh_key", "git_identity"),
        *("forgejo_login", "sshd", "clones", "brain", "plugins", "swamp", "configuration", "cron_jobs", "egress"),
        *("units", "gateway"),
    }
    assert (found["sshd"].inbound, "forge.example" in str(found["files.ssh-client"].content)) == (False, True)


@pytest.mark.parametrize("killed_after", [0, 5, 27, 28, 30])
def test_the_first_releases_records_read_the_same_after_a_killed_migration(machine, monkeypatch, killed_after):
    shutil.copytree(tools.ROOT / "tests/data/records-0.1", layout.STATE)
    before, left = in_effect(machine), iter(range(killed_after))

    def mortal(function):
        return lambda *given: (next(left), function(*given))

    with monkeypatch.context() as patch:
        for name in ("write_record", "remove_record"):
            patch.setattr(files, name, mortal(getattr(files, name)))
        with pytest.raises(StopIteration):
            migrations.run(Run())
    assert in_effect(machine) == before
    migrate(machine)
    assert in_effect(machine) == before
    assert "hermesctl run-scheduled-audit" in applied.read("units.gateway").content["hermes-audit.service"]
    assert {path.stem for path in declared.file_of("any").parent.iterdir()} == set(desired.PARTS)
    assert "units" not in files.read_record(declared.file_of("gateway"))


def test_the_record_of_a_task_that_is_gone_is_passed_over_and_dropped(machine):
    files.write_record(path := applied.file_of("withdraw"), {"module": "withdraw", "arguments": {}, "role": "config"})
    assert (applied.on_record(), applied.read("withdraw")) == ([], None)
    migrate(machine)
    assert not files.has_record(path)


def test_the_timers_units_get_the_new_commands_and_show_no_drift(machine):
    for _ in ("as the earlier release left them", "as a rollback brings them back"):
        machine.apply(tasks.Units(id="gateway", content=UNITS | {"hermes-egress.service": None}))
        migrate(machine)
        assert machine.commands == ["systemctl daemon-reload"]
        assert [(layout.UNITS / name).read_text() for name in UNITS] == [
            CALLS.format("run-scheduled-audit"),
            CALLS.format("run-monitor"),
        ]
        assert machine.apply(applied.read("units.gateway"), check=True).said == []


def test_a_unit_that_was_edited_or_masked_stays_so(machine):
    machine.apply(tasks.Units(id="gateway", content=UNITS))
    edited, masked = (layout.UNITS / name for name in UNITS)
    edited.write_text(f"{edited.read_text()}Nice=5\n")
    (empty := machine.root / "null").touch()
    files.link(masked, empty)
    migrate(machine)
    assert (edited.read_text(), masked.read_text()) == (CALLS.format("run-scheduled-audit") + "Nice=5\n", "")


def test_a_unit_that_has_not_been_rewritten_still_works(monkeypatch):
    monkeypatch.setattr(monitor, "main", lambda: 7)
    assert cli.main(["run-check"]) == cli.main(["run-monitor"]) == 7


def test_an_approval_by_name_is_bound_to_what_is_there(machine):
    def covered(kind, name, value):
        return approvals.covers(approvals.read(), kind, name, files.digest(value))

    by_name = files.digest(None)
    approvals.write(machine.agent, {"env": {"OWN": by_name, "GONE": by_name}, "config": {"a.b": by_name}})
    files.write(layout.HERMES_HOME / ".env", "OWN=1\n")
    assert (covered("env", "OWN", "2"), covered("config", "a.b", "2")) == (True, False)
    migrate(machine)
    assert [covered("env", *each) for each in [("OWN", "1"), ("OWN", "2"), ("GONE", None)]] == [True, False, False]
