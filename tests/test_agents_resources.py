"""The reconcilers of the agent's things and of its gateway, from recorded facts."""

from dataclasses import replace

import pytest

from hermesctl.base import files
from hermesctl.base.errors import Failure
from hermesctl.base.run import Loaded, Proof, Run
from hermesctl.contract import desired, layout, tasks
from hermesctl.hermes import declared
from hermesctl.services.gateway import start_inhibit
from support import declare, tools
from support.running import GATEWAY, RESTART, SECRETS, SHARED, STOP, admitted, configuration, task_of


def test_the_gateway_is_stopped_for_what_it_loads_and_started_by_its_own_task(machine, unit):
    assert machine.converge(GATEWAY).commands == []
    run = machine.converge(configuration(**SHARED, audit={"soul_max_chars": 9}), secrets=SECRETS)
    assert (run.said, run.commands) == (["change what the audit expects"], [])
    run = machine.converge(configuration(), secrets=SECRETS)
    assert (run.commands, start_inhibit.reasons(), admitted()) == ([STOP], ["units"], "111")
    assert not any(secret in str(run.changes) for secret in SECRETS.values())
    assert machine.converge(GATEWAY).said == ["start the gateway: it was stopped for the change"]
    assert (unit["ActiveState"], machine.proofs) == ("active", [Proof.PLUGINS] * 2)
    assert machine.is_settled(configuration(), secrets=SECRETS)


def test_the_gateway_restarts_for_a_reason_and_must_connect(machine, unit):
    assert machine.apply(GATEWAY, check=True, reloads=[Loaded.UNIT]).said == [
        "restart the gateway: the unit would change"
    ]
    files.write(layout.UNITS / f"{layout.UNIT}.d/mine.conf", "[Service]\n")
    unit["UnitFileState"] = "disabled"
    assert machine.converge(GATEWAY).said == [
        "start the gateway at boot",
        "restart the gateway: /etc/systemd/system/hermes-gateway.service.d/mine.conf changed since it started",
    ]
    assert machine.proofs[-1] is Proof.GATE
    with pytest.raises(Failure, match="discord is not connected"):
        machine.apply(replace(GATEWAY, platforms=["discord"]))


@pytest.mark.parametrize(
    ("name", "text", "leaves_a_hole"),
    [
        (".env", "API_SERVER_KEY=0123456789abcdef", True),
        (".env", "LAB_URL=http://a", False),
        ("gateway.json", "{}", True),
        ("hooks/mine/handler.py", "pass", True),
    ],
)
def test_the_audit_stays_red_while_the_process_has_what_the_files_have_lost(machine, unit, name, text, leaves_a_hole):
    def is_drift():
        [change] = machine.apply(GATEWAY, check=True).changes
        return change.is_drift

    files.write(layout.HERMES_HOME / name, text)
    assert not is_drift()  # what is new stands in the files, where the rehearsal sees it
    assert machine.converge(GATEWAY).commands[-1] == RESTART
    assert machine.is_settled(GATEWAY)
    (layout.HERMES_HOME / name).unlink()
    assert is_drift() == leaves_a_hole


def test_a_converge_takes_undeclared_pairings_away_and_names_them(machine, unit):
    stores = [layout.HERMES_HOME / folder / "telegram-approved.json" for folder in ("pairing", "platforms/pairing")]
    for store in stores:
        files.write_json(store, {"111": {}, "222": {}, "555": {}})
    run = machine.converge(configuration(**SHARED), secrets=SECRETS)
    assert (run.said, run.commands) == (["take away the pairing of 555 on telegram"] * 2, [])
    assert "555 on telegram" in run.noted[0]
    machine.send()  # a guest who leaves must not stay in by a pairing
    assert [list(files.read_json(store)) for store in stores] == [["111"], ["111"]]


@pytest.mark.parametrize("ledger", [{"keys": 5}, {"keys": [[], [1]]}, {"models": [{}]}, {"broken_since": []}])
def test_a_ledger_that_has_lost_its_shape_is_written_again(machine, unit, ledger):
    whole = files.read_record(path := machine.agent.state_dir / "config.json")
    files.write_record(path, ledger)
    machine.converge(configuration(**SHARED), secrets=SECRETS)
    assert files.read_record(path) == whole


def test_a_damaged_store_of_jobs_is_named_with_a_way_out_and_kept(machine):
    files.write(store := layout.HERMES_HOME / "cron/jobs.json", '{"jobs": [\n{"name": "own", "pro')
    with pytest.raises(Failure, match=f"(?s)damaged in line 2.*mv {store} "):
        machine.apply(task_of("cron_jobs", "cron"))
    assert "own" in store.read_text()


def test_who_leaves_is_shut_out_first_and_a_gateway_that_stays_down_is_reported(machine, unit):
    assert machine.send(desired=declare.desired(**SHARED)).said == []
    said = machine.send(check=True).said
    assert (said, admitted()) == (["shut out 222 on telegram first"], "111,222")
    assert (machine.send().said, admitted(), unit["ActiveState"]) == (said, "111", "active")
    machine.facts[RESTART] = lambda _: unit.update(ActiveState="failed")
    assert "did not start again" in machine.send(desired=declare.desired(chat={"telegram": {"owners": [333]}})).failure
    assert admitted() == "1"


@pytest.mark.parametrize(
    ("changes", "will_change"),
    [
        ({"toolsets": {"chat": ["web"]}}, True),
        ({"config": {"agent": {"disabled_toolsets": ["web"]}}}, True),
        ({"code_on_host": False}, True),
        ({"config": {"timezone": "UTC"}, "mcp_servers": {"new": {"command": "new"}}}, False),
        ({"chat": {"telegram": {"owners": [111, 333], "guests": [222]}}}, False),
    ],
)
def test_when_rights_change_everyone_is_shut_out_before_anything_new_arrives(machine, unit, changes, will_change):
    desired = declare.desired(**SHARED | changes)
    assert (machine.send(tasks.Files(id="nothing", content={}), desired=desired).said, admitted()) == ([], "111,222")
    said = machine.send(tasks.SshKey(), desired=desired).said
    assert (said[0].startswith("shut everyone out"), admitted() == "1") == (will_change, will_change)
    run = machine.converge(configuration(**SHARED | changes), secrets=SECRETS, rights_will_change=will_change)
    assert not run.rights_will_change
    assert admitted().endswith("222")


def test_without_its_ledger_a_job_that_was_declared_is_not_taken_for_the_agents(machine):
    task = task_of("cron_jobs", "cron", cron={"a": {"schedule": "every 1h", "prompt": "new"}})
    files.write_json(layout.HERMES_HOME / "cron/jobs.json", {"jobs": [{"name": "a", "prompt": "old"}]})
    assert machine.apply(task, check=True).said[0].startswith("rename the agent's cron job")
    declared.keep(task, Run())
    assert machine.apply(task, check=True).said == ["change the cron job a"]


def test_a_changed_job_shows_what_changed(machine):
    def said(stored, **job):
        files.write_json(layout.HERMES_HOME / "cron/jobs.json", {"jobs": [{"name": "own"}, *stored]})
        task = task_of("cron_jobs", "cron", cron={"a": {"schedule": "every 1h", "prompt": "old"} | job})
        return [(each.what, each.before, each.after) for each in machine.apply(task, check=True).changes]

    files.write_record(machine.agent.state_dir / "cron.json", {"jobs": ["a"], "scripts": []})
    hourly = {"kind": "interval", "minutes": 60, "display": "every 60m"}
    job = {"name": "a", "prompt": "old", "deliver": "telegram", "schedule": hourly, "enabled": True}
    assert said([job]) == []
    assert said([job | {"schedule": hourly | {"minutes": 1}}])[0][1] == "schedule: every 1m\n"
    assert said([job | {"context_from": ["b"], "skill": "c"}])[0][1] == "context_from:\n- id b\nskills:\n- c\n"
    assert said([job], prompt="new", paused=True) == [
        ("change the cron job a", "prompt: old\npaused: false\n", "prompt: new\npaused: true\n")
    ]
    assert said([job | {"model": "dear", "repeat": {"times": 1}}])[0][1] == "model: dear\nrepeat: 1\n"
    assert said([job, job]) == [("rename the agent's cron job a to a (own)", "", "")]
    assert machine.apply(tasks.CronJobs(jobs={}, scripts={}), check=True).said == [
        "rename the agent's cron job a to a (own)",
        "remove the cron job a",
    ]


@pytest.fixture
def remote(machine):
    files.write(machine.root / "remote/plugin.yaml", "name: demo\n")
    line = "git init -q .; git add .; git -c user.name=T -c user.email=t@example commit -qm a; git rev-parse HEAD"
    return str(machine.root / "remote"), tools.run("sh", "-ec", line, cwd=machine.root / "remote").strip()


def test_a_clone_follows_its_remote_and_a_failure_gives_the_key(machine, remote):
    def task(repo, name="wiki"):
        return tasks.Clones(repos={name: desired.Clone(repo=repo, branch=None, path=str(layout.HOME / name))})

    assert machine.converge(task(remote[0])).said == ["clone /remote to /home/hermes/wiki"]
    assert machine.is_settled(task(remote[0]))
    assert machine.converge(task("/moved")).said == ["point /home/hermes/wiki at /moved"]
    machine.apply(tasks.SshKey())
    with pytest.raises(Failure, match=r"(?s)hermes_repos.lost: .*read access.*ssh-ed25519"):
        machine.apply(task("/moved", "lost"))


def test_a_plugin_is_fetched_under_its_own_name_only(machine, remote):
    plugin = desired.Plugin(repo=remote[0], commit=remote[1], folder=None, toolsets=[], platforms=[])
    with pytest.raises(Failure, match="Declare it as demo"):
        machine.apply(tasks.Plugins(plugins={"other": plugin}))
    assert machine.converge(task := tasks.Plugins(plugins={"demo": plugin})).said == ["install the plugin demo"]
    assert machine.is_settled(task)


def test_swamp_is_not_believed_until_it_has_recorded_an_extension(machine):
    repo = layout.HOME / "swamp"
    task = tasks.Swamp(swamp=desired.Swamp(repo=str(repo), extensions={"@a/b": "1"}), env={}, secret_names=[])
    machine.facts["swamp repo init"] = lambda _: (repo / ".swamp.yaml").touch()
    with pytest.raises(Failure, match="Swamp reports success, but"):
        machine.apply(task)
    pulled = {"@a/b": {"version": "1"}, "@own/c": {}}
    machine.facts["swamp extension"] = lambda _: files.write_json(
        repo / "extensions/models/upstream_extensions.json", pulled
    )
    run = machine.converge(task)
    assert (run.said, "@own/c" in run.noted[0], machine.is_settled(task)) == (["pull @a/b 1"], True, True)
