"""What the host keeps of each task, and how the survey and the audit replay it."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from hermes_host.commands.play import SoFar
from hermesctl.audit.declared import drift
from hermesctl.base import files, typed
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import desired, layout, tasks
from hermesctl.contract.exchange import Reply
from hermesctl.engine import preflight
from hermesctl.hermes import applied, damage, declared
from support import declare, tools

LINK = tasks.Links(id="a", commands={"a": "/a"})


def settled(**options):
    return list(preflight.settled({}, is_by_ssh=False, **options))


def found_by_the_audit(machine):
    return [machine.plain(each.message) for each in drift(SimpleNamespace(agent=machine.agent))]


def test_the_desired_state_survives_json():
    state = declare.desired(brain="forge:a.git", egress={"allow": ["192.0.2.1"]}, ssh={"inbound": False})
    assert typed.load(desired.Desired, typed.dump(state), "desired") == state


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"limits": {"forbidden": [], "soul_max_chars": 1}}, "config.limits.forbidden: is not known"),
        ({"limits": {"soul_max_chars": 1}}, "config.limits.forbidden_secrets: is missing"),
        ({"secret_names": ["A", 1]}, r"config.secret_names\[1\]: must be text"),
        ({"swamp": "yes"}, "config.swamp: must be a mapping"),
    ],
)
def test_a_record_with_another_key_is_refused_and_not_read_as_empty(machine, change, message):
    files.write_record(declared.file_of("config"), typed.dump(declare.desired().config) | change)
    with pytest.raises(Failure, match=f"config.json: {message}"):
        machine.agent.declared.config()


def test_the_survey_settles_a_task_until_the_host_or_the_task_changes(machine):
    machine.send(LINK, check=True)
    assert settled() == []
    machine.send(LINK)
    assert settled() == [LINK.digest] != [replace(LINK, commands={"a": "/b"}).digest]
    (layout.BIN / "a").unlink()
    assert settled() == []
    assert "A converge would link /usr/local/bin/a to /a." in found_by_the_audit(machine)


def test_a_task_that_changes_something_looks_at_the_later_ones_again(machine):
    machine.send(LINK)
    assert machine.send(tasks.Links(id="b", commands={}), settled=[LINK.digest]).settled is None
    assert machine.send(tasks.Links(id="b", commands={"b": "/b"}), settled=[LINK.digest]).settled == {LINK.digest: []}
    assert machine.send(tasks.Links(id="b", commands={"a": "/b"}), settled=[LINK.digest]).settled == {}


def test_a_failed_task_is_not_kept_and_its_failure_shows_no_secret(machine):
    clone = desired.Clone(repo="/no/secret-in-a-path", branch=None, path=str(layout.HOME / "a"))
    reply = machine.send(tasks.Clones(repos={"a": clone}), secrets={"A": "secret-in-a-path"})
    assert ("cannot be cloned" in reply.failure, "secret-in" in str(reply), applied.on_record()) == (True, False, [])


def test_only_the_records_of_a_role_that_ran_whole_are_forgotten(machine):
    for name, role in (("kept", "base"), ("gone", "base"), ("elsewhere", "mine")):
        machine.send(tasks.Links(id=name, commands={}), role=role)
    machine.send(LINK, finished_roles=["base"], met=["links.kept"])
    assert applied.on_record() == ["links.a", "links.elsewhere", "links.kept"]


def test_lost_or_damaged_records_fail_the_audit(machine):
    [lost] = found_by_the_audit(machine)
    assert "is not on record" in lost
    assert "config.json" in lost
    machine.send(LINK)
    (layout.STATE / "applied/links.a.json").write_text("{")
    assert [each.id for each in damage.findings(machine.agent)] == ["record.damaged"]
    (layout.STATE / "applied/links.a.json").write_text('{"schema": 1, "role": "a"}')
    assert settled() == []
    with pytest.raises(Failure, match=r"links\.a\.json: record\.module: is missing"):
        found_by_the_audit(machine)


def test_which_tasks_go_to_the_host():
    so_far = SoFar(play="1", is_by_ssh=True)
    gateway = tasks.Gateway(platforms=[], connect_seconds=1, stable_seconds=1)
    assert so_far.answer(tasks.Survey(), check=True) is None
    so_far.take(tasks.Survey(), "preflight", Reply(is_fresh=False, settled={LINK.digest: ["A note."]}), check=False)
    assert so_far.answer(LINK, check=False) == Reply(notes=["A note."])
    assert [so_far.answer(task, check=False) for task in (replace(LINK, id="b"), gateway, tasks.Audit())] == [None] * 3
    assert (so_far.unmet(gateway), so_far.unmet(LINK)) == ([LINK.digest], [])
    so_far.take(gateway, "gateway", Reply(settled={}), check=False)
    assert so_far.answer(LINK, check=False) is None


@pytest.mark.parametrize("is_as_surveyed", [True, False])
def test_the_survey_answers_for_the_gateway_only_while_nothing_has_touched_the_host(is_as_surveyed):
    gateway = tasks.Gateway(platforms=[], connect_seconds=1, stable_seconds=1)
    so_far = SoFar(play="1", is_by_ssh=True, is_as_surveyed=is_as_surveyed, settled={gateway.digest: []})
    assert so_far.answer(gateway, check=False) == (Reply() if is_as_surveyed else None)


def test_a_failure_passes_on_the_notes_that_the_summary_would_have_given():
    so_far = SoFar(play="1", is_by_ssh=True, notes=["Everyone was shut out."])
    result = so_far.take(LINK, "base", Reply(failure="It failed."), check=False)
    assert (result["failed"], result["msg"].splitlines()[::3]) == (True, ["It failed.", "Everyone was shut out."])


@pytest.fixture
def first_form(machine):
    """The reference agent's records, as the first release compiled them. Locks are replaced by their digests."""
    shutil.copytree(tools.ROOT / "tests/data/records-0.1", layout.STATE)


def test_the_first_releases_records_open_whole_and_keep_their_json(machine, first_form):
    damage.mend(Run())  # gives them their backup copies
    before = machine.snapshot()
    parts = {name: machine.agent.declared.required(cls) for name, cls in desired.PARTS.items()}
    assert (parts["gateway"].platforms, parts["config"].broken[0].model) == (["discord"], "deepseek-v4-pro")
    for name in ("config", "cron"):
        declared.keep(parts[name], Run())
    assert machine.snapshot() == before
    # A build's folder is named by this digest, so a change would build it again.
    assert typed.dump(parts["mcp"].npm) == files.read_record(declared.file_of("mcp"))["npm"]


def test_the_first_releases_records_are_replayed_before_and_after_their_migration(machine, first_form):
    before = {key: applied.read(key) for key in applied.on_record()}
    assert {task.module for task in before.values()} == {
        *("packages", "program", "links", "archives", "npm", "docker", "release", "files", "ssh_key", "git_identity"),
        *("forgejo_login", "sshd", "clones", "brain", "plugins", "swamp", "configuration", "cron_jobs", "egress"),
        *("units", "gateway"),
    }
    assert (before["sshd"].inbound, "forge.example" in str(before["files.ssh-client"].content)) == (False, True)
    applied.migrate()
    assert not declared.file_of("base").exists()
    assert {key: applied.read(key) for key in applied.on_record()} == before
