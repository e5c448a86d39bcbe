"""One converge on the recorded machine: its order, its rollback, and what is left if it dies."""

import io
import json
import os
from concurrent.futures import Future
from dataclasses import replace
from functools import cache, partial
from itertools import count
from types import SimpleNamespace

import pytest

from hermesctl import resources
from hermesctl.base import files, process, typed
from hermesctl.base.errors import Failure
from hermesctl.contract import layout, tasks
from hermesctl.contract.exchange import Reply, Request, Resource, Runner
from hermesctl.contract.findings import Finding
from hermesctl.engine import bootstrap, entry, rollback, verify
from hermesctl.hermes import applied, lock, undo_log
from hermesctl.services import mcp_servers
from hermesctl.services.gateway import pairing, start_inhibit
from hermesctl.services.releases import build, downgrade, upgrade
from support import declare, roles
from support.running import GATEWAY, RESTART, SECRETS, SHARED, admitted

OLD = SHARED | {"config": {"timezone": "UTC"}}
NEW = SHARED | {"config": {"timezone": "Europe/Oslo"}}
WITHOUT_THE_GUEST = NEW | {"chat": {"telegram": {"owners": [111]}}}
BACK = "The earlier declaration is back, and the old agent is answering."


class Killed(BaseException):
    pass


@cache
def compiled(settings):
    desired = declare.desired(**json.loads(settings))
    return desired, roles.tasks_of(desired, "config")["configuration"]


@pytest.fixture
def host(machine, unit, monkeypatch):
    """A shared bot that a whole converge has set up. `converge_to(NEW)` changes each of its resources."""

    def listed(settings):
        zone = settings["config"]["timezone"]
        return [
            tasks.Links(id="a", commands={"a": f"/{zone}"}),
            tasks.Files(id="a", content={str(machine.root / "etc/a"): zone}),
            compiled(json.dumps(settings))[1],
            tasks.Units(id="a", content={"a.timer": zone}),
            GATEWAY,
        ]

    def converge(settings, only=slice(None), **fields):
        given = {"secrets": SECRETS, "audits": True, "desired": compiled(json.dumps(settings))[0]} | fields
        return machine.send(*listed(settings)[only], **given)

    def zones():
        config = "Europe/Oslo" if "Oslo" in machine.agent.config_file.read_text() else "UTC"
        texts = [path.read_text() for path in (machine.root / "etc/a", layout.UNITS / "a.timer")]
        return {config, *texts, str((layout.BIN / "a").readlink())[1:]}

    monkeypatch.setattr(verify, "prove", machine.prove)
    monkeypatch.setattr(mcp_servers, "take", lambda _: machine.servers.append(Future()) or machine.servers[-1])
    monkeypatch.setattr(verify.audit, "run", lambda *_, **given: machine.audits.append(given) or machine.findings())
    monkeypatch.setattr(downgrade, "check", lambda *_, **__: None)
    monkeypatch.setattr(build, "is_in_use", lambda *_: True)
    monkeypatch.setattr(upgrade, "is_due", lambda _: False)
    machine.servers, machine.audits, machine.findings = [], [], list
    machine.converge_to, machine.listed, machine.zones = converge, listed, zones
    machine.is_answering = lambda: (unit["ActiveState"], start_inhibit.reasons()) == ("active", [])
    assert converge(OLD).failure is None
    machine.servers.clear(), machine.audits.clear()
    return machine


def test_a_run_with_nothing_to_change_applies_nothing_and_audits_once(host):
    reply = host.converge_to(OLD)
    assert (reply.said, host.commands, reply.notes[0].text[:17]) == ([], [], "The audit passes.")
    [audit] = host.audits
    assert (audit["servers"], sorted(audit["settled"])) == (
        host.servers[0],
        ["configuration", "files.a", "links.a", "units.a"],
    )


def test_each_change_is_named_with_its_resource_and_logged_before_it_is_made(host, monkeypatch):
    logged = []
    monkeypatch.setattr(entry, "_log_progress", lambda _, step, what: logged.append((step, what, host.zones())))
    checked, reply = host.converge_to(NEW, check=True), host.converge_to(NEW)
    assert list(dict.fromkeys(each.resource for each in reply.changes)) == [each.key for each in host.listed(NEW)]
    assert [each.resource for each in reply.changes if each.restarts] == ["gateway"]
    assert checked.said[:-1] == reply.said[:-1]
    assert (logged[0][::2], logged[-1][:2]) == (("links.a", {"UTC"}), ("Audit the host", ""))
    assert {each.what for each in reply.changes} <= {what for _, what, _ in logged}
    assert (host.zones(), host.is_answering(), undo_log.is_open()) == ({"Europe/Oslo"}, True, False)
    # The servers that were started before the change, and the resources that were checked before it, prove nothing.
    assert (bool(host.audits[-1]["servers"]), bool(host.audits[-1]["settled"])) == (False, False)


def test_a_resource_is_checked_again_after_an_earlier_one_has_changed_something(machine):
    later = tasks.Links(id="later", commands={"a": "/a"})
    machine.send(later)
    reply = machine.send(tasks.Links(id="earlier", commands={"a": "/b"}), later)
    assert reply.said == ["link /usr/local/bin/a to /b", "link /usr/local/bin/a to /a"]


def test_access_is_revoked_first_whichever_roles_run_and_stays_revoked(host):
    reply = host.converge_to(WITHOUT_THE_GUEST, slice(0))
    assert (reply.said, admitted(), host.is_answering()) == (["shut out 222 on telegram first"], "111", True)


@pytest.mark.parametrize("at", range(5))
@pytest.mark.parametrize("error", [Failure, partial(PermissionError, 1), KeyError])
def test_a_failure_at_any_resource_rolls_back(host, monkeypatch, at, error):
    failing, apply = host.listed(NEW)[at], resources.apply

    def apply_and_fail(task, run):
        apply(task, run)
        if task == failing and not run.check and not host.proofs.count("failed"):
            host.proofs.append("failed")
            raise error("It broke.")

    monkeypatch.setattr(resources, "apply", apply_and_fail)
    failure = host.converge_to(NEW).failure
    assert (failure.startswith(f"{failing.key}: "), "It broke." in failure, failure.count(BACK)) == (True, True, 1)
    assert (host.zones(), host.is_answering(), undo_log.is_open()) == ({"UTC"}, True, False)


def test_a_rollback_puts_a_skill_back_and_does_not_call_it_replaced(host):
    files.write(own := layout.HERMES_HOME / "skills/dns/SKILL.md", "The agent's.")
    with_a_skill = NEW | {"skills": {"dns": {"description": "Names", "text": "Ask first."}}}
    verdicts = iter([[], [Finding("effect.hook", "fail", "It never runs.", "")]])
    host.findings = lambda: next(verdicts, [])
    reply = host.converge_to(with_a_skill)
    assert (BACK in reply.failure, own.exists(), "replaces" in str(reply.notes)) == (True, True, False)
    assert "The declared skill dns replaces" in str(host.converge_to(with_a_skill).notes)


@pytest.mark.parametrize("at", range(4))
def test_a_run_that_nobody_waits_for_rolls_back_before_its_next_resource(host, monkeypatch, at):
    abandoned, keep = Future(), applied.keep

    def keep_and_hang_up(task, role):
        keep(task, role)
        if task == host.listed(NEW)[at]:
            abandoned.set_result(None)

    monkeypatch.setattr(applied, "keep", keep_and_hang_up)
    assert host.converge_to(NEW, abandoned=abandoned).failure == f"The run of one@desk was cut short.\n{BACK}"
    assert (host.zones(), host.is_answering()) == ({"UTC"}, True)


@pytest.mark.parametrize("then", ["the unit", "a second run"])
def test_after_a_kill_at_any_write_or_command_the_old_or_the_new_agent_answers(host, monkeypatch, capsys, then):
    left = [None]

    def until_killed(act):
        def wrapped(*arguments, **options):
            if left[0] is not None and (left.insert(0, left.pop() - 1) or left[0] < 0):
                raise Killed  # and at each later attempt, as a dead process cleans nothing up
            return act(*arguments, **options)

        return wrapped

    for module, name in ((files, "write"), (files, "link"), (process, "output")):
        monkeypatch.setattr(module, name, until_killed(getattr(module, name)))
    monkeypatch.setattr(os, "fsync", lambda _: None)  # which would take most of the time
    ends = []
    for allowed in count(step=1 if then == "the unit" else 3):
        left[0] = allowed
        try:
            host.converge_to(WITHOUT_THE_GUEST)
            break
        except Killed:
            left[0], was_revoked = None, admitted() != "111,222"
        if then == "the unit":
            rollback.watch()
        else:
            assert host.converge_to(WITHOUT_THE_GUEST).failure is None
        assert (len(host.zones()), host.is_answering(), undo_log.is_open()) == (1, True, False), allowed
        assert admitted() == "111" or not was_revoked, allowed
        ends += host.zones()
        assert host.converge_to(OLD).failure is None
    assert (len(ends) > 8, set(ends)) == (True, {"UTC" if then == "the unit" else "Europe/Oslo"})
    assert (BACK in capsys.readouterr().out) == (then == "the unit")


@pytest.mark.parametrize(
    ("before", "state", "said"),
    [
        ("late", "active", "It failed in the same way before this run"),
        ("gone", "failed", "No earlier agent that worked"),
        ("gone", "active", BACK),
    ],
)
def test_only_an_audit_that_the_run_has_made_fail_rolls_it_back(host, unit, before, state, said):
    audits = [
        [Finding("drift", "fail", f"It is {n} days {how}.", "", about=how)] for n, how in enumerate([before, "late"])
    ]
    unit["ActiveState"], host.findings = state, lambda: audits.pop(0)
    assert said in host.converge_to(NEW).failure
    assert (host.zones(), undo_log.is_open()) == ({"UTC" if said == BACK else "Europe/Oslo"}, False)


def test_the_gateway_comes_back_although_the_earlier_config_fails_too(host, monkeypatch):
    def refuse_a_write(hosted, desired, run):
        if not run.check:
            raise PermissionError(1, "Operation not permitted", "pairing")

    monkeypatch.setattr(pairing, "take_away", refuse_a_write)
    failure = host.converge_to(NEW).failure
    assert (BACK in failure, "could not be rolled back" in failure, host.is_answering()) == (True, True, True)


def test_a_config_alone_starts_the_gateway_only_if_it_has_stopped_it(host):
    after = [Resource(each.module, typed.dump(each), "gateway", each.key) for each in host.listed(NEW)[3:]]
    assert host.converge_to(OLD, slice(2, 3), after_a_stop=after).said == []
    host.converge_to(NEW, slice(2, 3), after_a_stop=after)
    assert ((layout.UNITS / "a.timer").read_text(), RESTART in host.commands) == ("Europe/Oslo", True)
    assert host.is_answering()


def test_a_snapshot_is_asked_for_only_before_another_release_and_before_any_change(host, monkeypatch):
    assert not host.converge_to(OLD, offers_a_snapshot=True).wants_a_snapshot
    monkeypatch.setattr(upgrade, "is_due", lambda _: True)
    assert not host.converge_to(NEW, offers_a_snapshot=True, check=True).wants_a_snapshot
    reply = host.converge_to(NEW, offers_a_snapshot=True)
    assert (reply.wants_a_snapshot, reply.said, host.zones()) == (True, [], {"UTC"})


@pytest.mark.parametrize("is_whole", [True, False])
def test_only_a_whole_run_forgets_the_record_of_a_resource_that_its_role_has_lost(host, is_whole):
    host.send(tasks.Links(id="gone", commands={}), desired=declare.desired(**OLD))
    host.send(tasks.Links(id="mine", commands={}).as_users_own(), role="", desired=declare.desired(**OLD))
    host.converge_to(OLD, is_whole=is_whole)
    assert {"links.gone", "links.own-mine"} & set(applied.on_record()) == {"links.own-mine"} | (
        set() if is_whole else {"links.gone"}
    )


def test_a_task_of_the_users_stays_outside_the_rollback(host):
    mine = tasks.Units(id="mine", content={"b.timer": "text"}, started=["b.timer"]).as_users_own()
    failure = host.send(mine, role="", desired=declare.desired(**OLD)).failure
    assert ("is not active and enabled" in failure, BACK in failure) == (True, False)
    assert not [line for line in host.commands if undo_log.UNIT in line]


def test_a_check_that_finds_nothing_goes_on_to_the_audit_and_any_other_changes_nothing(host, monkeypatch):
    answer, sent = entry.answer, []
    monkeypatch.setattr(entry, "_wait_until_nobody_reads", lambda: None)
    monkeypatch.setattr(entry, "answer", lambda request, _: sent.append(request) or answer(request, Future()))
    for settings, is_final in ((OLD, True), (NEW, False)):
        host.converge_to(settings, check=True)
        host.audits.clear()
        reply = entry.main(typed.dump(replace(sent[-1], applies_if_unchanged=True)))
        assert (reply.get("is_final", False), len(host.audits), host.zones()) == (is_final, 1, {"UTC"})


@pytest.mark.parametrize("is_held", [[True, False], [False, True]], ids=["before the check", "after it"])
def test_a_check_beside_another_run_does_not_go_on_unasked(monkeypatch, is_held):
    desired, checks = declare.desired(), []
    request = Request(host="a", runner=Runner("1", "a"), config=desired.config, release=desired.hermes, check=True)
    monkeypatch.setattr(entry, "_wait_until_nobody_reads", lambda: None)
    monkeypatch.setattr(entry, "answer", lambda request, _: checks.append(request.check) or Reply())
    monkeypatch.setattr(lock, "is_held", iter(is_held).__next__)
    entry.main(typed.dump(replace(request, applies_if_unchanged=True)))
    assert checks == [True]


def test_a_full_run_folder_is_refused_before_anything_is_written(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("{}"))
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=2**20))
    with pytest.raises(SystemExit, match=r"^/run is full, so nothing was changed"):
        bootstrap.main()


def test_the_undo_log_of_an_earlier_release_is_rolled_back(host):
    earlier = {each.key: typed.dump(tasks.Step.of(each, "role")) for each in host.listed(OLD)}
    texts = {str(host.agent.config_file): host.agent.config_file.read_text()}
    host.converge_to(NEW)
    files.write_record(
        layout.STATE / "way-back.json",
        {
            "runner": {"id": "1", "name": "two@ci"},
            "may_probe": False,
            "differs": True,
            "was_running": True,
            "gateway": earlier.pop("gateway"),
            "begun": list(earlier),
            "earlier": earlier,
            "files": texts,
            "admitted": {"telegram": ["111", "222"]},
            "owners": {"telegram": ["111"]},
            "faults": ["drift It is."],
            "variables": host.agent.managed_variables(),
            "upgrade": None,
            "jobs": [],
        },
    )
    reply = host.converge_to(OLD)
    assert (reply.notes[0].text, reply.said, host.zones()) == (f"The run of two@ci was cut short. {BACK}", [], {"UTC"})
