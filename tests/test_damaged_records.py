"""A record that is empty, cut short or missing gives nobody more, is told of, and is mended by the next converge."""

import json
import shutil
import sqlite3
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

from hermesctl import resources
from hermesctl.audit.declared import damaged_records
from hermesctl.base import files, process, yamlfile
from hermesctl.base.errors import Failure
from hermesctl.base.run import Run
from hermesctl.contract import layout, tasks
from hermesctl.engine import preflight
from hermesctl.hermes import agent, applied, declared, records, root_secrets, spend
from hermesctl.services.backup import state as backup
from hermesctl.services.gateway import launch, start_inhibit
from support import findings, running
from support.damage import STATES, damage
from support.guest.scripted_server import Server
from support.watched import NOTIFY, Watched

MODELS = [{"provider": "openrouter", "model": "big", "price": {"input": 1, "output": 1}}]
# One call of $3, in a chat that began long ago. Hermes' totals alone would not put it on today.
TOTALS = """
CREATE TABLE sessions (id, source, parent_session_id);
CREATE TABLE session_model_usage (session_id, model, billing_provider, billing_base_url, billing_mode, task,
  cost_status, first_seen, last_seen, api_call_count, input_tokens, cache_read_tokens, cache_write_tokens,
  output_tokens, estimated_cost_usd);
INSERT INTO session_model_usage VALUES ('chat', 'big', 'openrouter', '', '', '', NULL, {0}, {0}, 0, 0, 0, 0, 0, 0);
"""
CALL = "UPDATE session_model_usage SET api_call_count = api_call_count + 1, input_tokens = input_tokens + 3000000"


def in_the_history(statements):
    with closing(sqlite3.connect(layout.HERMES_HOME / "state.db")) as database:
        database.executescript(statements)


@pytest.fixture
def host(machine, unit, monkeypatch):
    """A watched host that has reached its cap, and has told so."""
    with Server(0) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        host = Watched(machine, unit, server, monkeypatch)
        host.now = host.now // 86400 * 86400 + 1800  # so that no day ends during a test
        host.declare(models=MODELS, spend={"daily_usd": 2})
        machine.apply(tasks.CronJobs(jobs={}, scripts={"a.sh": "true"}))
        applied.keep(running.GATEWAY, "gateway")
        root_secrets.keep(root_secrets.ALERTS, {NOTIFY: "json://a.example"})
        start_inhibit.place("units")
        start_inhibit.lift("units")
        with backup.editing() as known:
            known.lineage = "first"
        in_the_history(TOTALS.format(host.now - 40 * 86400))
        host.minutes()
        in_the_history(f"{CALL}, last_seen = {host.now}")
        assert "spend.capped" in host.minutes()
        yield host
        server.shutdown()


def audited(machine):
    found = list(damaged_records(SimpleNamespace(agent=machine.agent)))
    findings.note(each.id for each in found)
    return "".join(each.message for each in found if each.severity == "fail")


def mended(*, check=False):
    preflight.mend_the_records("", run := Run(check=check))
    if task := applied.read("record.gateway"):
        resources.apply(task, run)
    return [change.what for change in run.changes]


def in_effect(machine):
    parts = machine.agent.declared
    tasks_on_record = [applied.read(key) for key in applied.on_record()]
    of_root = records.installed_release(), root_secrets.read(), backup.read(), start_inhibit.reasons()
    return spend.reached(), parts.config(), parts.gateway(), parts.cron(), tasks_on_record, *of_root


def lose(path, state):
    for each in (path, files.backup_copy(path)):
        damage(each, state)


@pytest.mark.parametrize("state", STATES)
def test_each_record_stays_in_effect_is_told_of_and_is_mended(host, machine, state):
    every = sorted(path for path in (*layout.STATE.rglob("*"), *machine.agent.state_dir.glob("*.json")) if path.suffix)
    assert {"gateway.json", "backup.json", "spend.json", "usage.db", "cron.json"} <= {path.name for path in every}
    before = in_effect(machine)
    assert (before[0].usd, audited(machine), mended()) == (3, "", [])
    for path in every:
        if state == "missing" and path.name in ("undo.json", "cron-ids.json"):
            continue  # a sound host may lack these
        damage(path, state)
        assert (in_effect(machine), str(path) in audited(machine)) == (before, True), path
        untouched = machine.snapshot()
        assert (str(path) in str(mended(check=True)), machine.snapshot()) == (True, untouched), path
        beats, told = host.beats, host.minutes(2)
        assert (told.count("record.damaged"), path.name in told, "cleared" in told) == (1, True, False), path
        assert (in_effect(machine), str(path) in audited(machine), host.beats) == (before, True, beats), path
        assert str(path) in str(mended())
        assert (in_effect(machine), audited(machine), mended()) == (before, "", []), path
        assert "record.damaged has cleared" in host.minutes()


@pytest.mark.parametrize("state", STATES)
def test_counting_goes_on_after_the_ledger_is_damaged(host, state):
    damage(layout.USAGE_LEDGER, state)
    host.minutes()
    in_the_history(f"{CALL}, last_seen = {host.now}")
    host.minutes()
    assert [each["usd"] for each in spend.as_json().values()] == [6, 6]


@pytest.mark.parametrize("state", STATES)
def test_without_a_sound_copy_the_cap_holds_and_the_owner_still_hears(host, machine, state):
    host.declare(models=MODELS, spend={"daily_usd": 5})
    lose(layout.SPEND, state)
    assert spend.reached() is spend.UNKNOWN
    host.minutes()
    mended()
    assert spend.reached() is None
    host.minutes()

    lose(declared.file_of("gateway"), state)
    assert (spend.reached(), "desired/gateway.json" in host.minutes()) == (spend.UNKNOWN, True)
    mended()
    host.declare(models=MODELS, spend={"daily_usd": 5})
    assert (spend.reached(), audited(machine)) == (None, "")


@pytest.mark.parametrize("state", STATES)
def test_the_gateway_does_not_start_without_its_policy(host, machine, monkeypatch, capsys, state):
    def refusal():
        with pytest.raises(SystemExit, match=str(launch.EX_CONFIG)):
            launch.main(lambda _: pytest.fail("It would have started."))
        return capsys.readouterr().err

    monkeypatch.setattr(process, "become", lambda _: None)
    files.write(layout.MANAGED / "config.yaml", "model: {}\n")
    damage(declared.file_of("config"), state)
    assert "is not as declared" in refusal()
    damage(files.backup_copy(declared.file_of("config")), state)
    assert "record of its settings is missing or damaged" in refusal()


def test_usage_is_not_counted_anew_until_the_prices_are_back(host, machine):
    host.now += 60
    in_the_history(f"UPDATE session_model_usage SET first_seen = {host.now}")
    for path in (declared.file_of("gateway"), layout.SPEND):
        lose(path, "cut short")
    damage(layout.USAGE_LEDGER, "cut short")
    assert ("cleared" in host.minutes(2), spend.reached()) == (False, spend.UNKNOWN)
    mended()
    assert (spend.reached().usd, audited(machine)) == (3, "")


def test_a_record_that_is_still_json_but_has_lost_its_content_lifts_no_cap(host, machine):
    path = declared.file_of("gateway")
    files.write_json(path, files.read_json(path) | {"watch": None})
    assert spend.reached() is spend.UNKNOWN
    files.write_json(path, {"schema": files.SCHEMA})
    assert (spend.reached(), str(path) in audited(machine)) == (spend.UNKNOWN, True)


def test_an_inhibit_that_cannot_be_read_keeps_the_gateway_stopped(host):
    lose(layout.STATE / "hold.json", "empty")
    assert start_inhibit.reasons() == ["config"]


@pytest.mark.parametrize("state", STATES)
def test_what_is_no_longer_declared_goes_although_its_ledger_was_lost(host, machine, state):
    machine.apply(running.configuration(config={"display": {"compact": True}}), secrets=running.SECRETS)
    for name in ("config.json", "cron.json"):
        damage(machine.agent.state_dir / name, state)
    mended()
    machine.apply(running.configuration(), secrets=running.SECRETS)
    machine.apply(tasks.CronJobs(jobs={}, scripts={}))
    assert "compact" not in yamlfile.read(machine.agent.config_file).get("display", {})
    assert not (layout.HERMES_HOME / "scripts/a.sh").exists()


def test_a_record_of_a_later_schema_is_refused_and_not_overwritten(host):
    path = declared.file_of("gateway")
    path.write_text(later := json.dumps(json.loads(path.read_text()) | {"schema": 2}))
    for use in (lambda _: mended(), files.read_record, lambda it: files.write_record(it, {})):
        with pytest.raises(Failure, match="written by a newer hermes-host"):
            use(path)
    assert (path.read_text(), spend.reached()) == (later, spend.UNKNOWN)


def test_an_earlier_releases_records_get_their_copies_with_their_modes(host):
    secrets = root_secrets.file(root_secrets.ALERTS)
    shutil.rmtree(files.backup_copy(secrets).parent)
    assert mended() == []
    for path in records.listed():
        copy = files.backup_copy(path)
        assert (copy.read_bytes(), copy.stat().st_mode) == (path.read_bytes(), path.stat().st_mode)
    assert files.backup_copy(secrets).stat().st_mode & 0o777 == 0o600


def test_a_damaged_copy_is_told_of_and_written_anew(host, machine):
    damage(copy := files.backup_copy(layout.RELEASE_RECORD), "cut short")
    assert str(copy) in audited(machine)
    assert (len(mended()), audited(machine)) == (1, "")


def test_what_was_removed_on_purpose_does_not_come_back(host, machine):
    machine.send(tasks.Links(id="gone", commands={}), role="base")
    applied.forget(["base"], except_for=[])
    root_secrets.keep(root_secrets.ALERTS, {})
    applied.keep(own := tasks.Links(id=f"{tasks.OWN}mine", commands={}), "")
    applied.file_of(own.key).unlink()  # as the manual says
    for journal in (layout.STATE / "way-back.json", layout.STATE / "upgrade.json", layout.RESTORE_JOURNAL):
        files.write_record(journal, {"a": 1})
        journal.unlink()
    assert (mended(), audited(machine), root_secrets.read()) == ([], "", {})
    assert not [key for key in applied.on_record() if key.startswith("links")]


def test_a_host_that_has_lost_the_record_of_its_release_is_still_ours(host, monkeypatch):
    layout.RELEASE_RECORD.unlink()
    monkeypatch.setenv("HERMES_HOME", str(layout.HERMES_HOME))
    assert (agent.find().is_hosted, records.is_installed()) == (True, True)


def test_on_a_full_disk_no_outdated_copy_stays(machine, monkeypatch):
    files.write_record(path := layout.STATE / "approved.json", {"env": {"A": "1"}})

    def write(target, *more, really=files.write):
        if target != path:
            raise Failure("The disk is full.")
        really(target, *more)

    monkeypatch.setattr(files, "write", write)
    files.write_record(path, {})
    damage(path, "empty")
    assert files.read_record(path) == {}
