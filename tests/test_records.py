"""What the host keeps of each resource, and how a converge and the audit replay it."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from hermesctl import resources
from hermesctl.audit.declared import drift
from hermesctl.base import files, typed
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import desired, layout, tasks
from hermesctl.hermes import applied, damage, declared
from support import declare, tools

LINK = tasks.Links(id="a", commands={"a": "/a"})


def settled(task=LINK):
    return list(resources.settled([task], Run()))


def found_by_the_audit(machine):
    return [machine.plain(each.message) for each in drift(SimpleNamespace(agent=machine.agent, settled=()))]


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


def test_a_resource_is_settled_until_the_host_or_its_arguments_change(machine):
    machine.send(LINK, check=True)
    assert settled() == []
    machine.send(LINK)
    assert (settled(), settled(replace(LINK, commands={"a": "/a", "b": None}))) == ([LINK.key], [])
    (layout.BIN / "a").unlink()
    assert settled() == []
    assert "A converge would link /usr/local/bin/a to /a." in found_by_the_audit(machine)


def test_a_failed_task_is_not_kept_and_its_failure_shows_no_secret(machine):
    clone = desired.Clone(repo="/no/secret-in-a-path", branch=None, path=str(layout.HOME / "a"))
    reply = machine.send(tasks.Clones(repos={"a": clone}), secrets={"A": "secret-in-a-path"})
    assert ("cannot be cloned" in reply.failure, "secret-in" in str(reply), applied.on_record()) == (True, False, [])


def test_lost_or_damaged_records_fail_the_audit(machine):
    [lost] = found_by_the_audit(machine)
    assert "is not on record" in lost
    assert "config.json" in lost
    machine.send(LINK)
    (layout.STATE / "applied/links.a.json").write_text("{")
    assert [each.id for each in damage.findings(machine.agent)] == ["record.damaged"]
    (layout.STATE / "applied/links.a.json").write_text('{"schema": 1, "role": "a"}')
    assert settled() == []
    with pytest.raises(Failure, match=r"links\.a\.json: .*module: is missing"):
        found_by_the_audit(machine)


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
