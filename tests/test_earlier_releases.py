"""A host that a released hermes-host set up, and that has been used, takes today's code. Add each release here."""

import json
import re
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import damage, declare, forge, scenario, tools
from support.lab import HOME, UNDO_LOG, Lab, eventually

PRECIOUS = f"""cd {HOME}; cat memories/MEMORY.md hermes-host/undo.json hermes-host/broken.json ~/.ssh/id_ed25519.pub
cat hermes-host/cron.json /var/lib/hermes-host/release.json; ls /opt/hermes/releases"""

PAID = {"provider": "paid", "model": "dear", "base_url": "http://127.0.0.1:18080/paid/v1"}
# Each record of the host is damaged in each way. It must read as before, be named, and be mended.
EACH_RECORD = f"""{Path(damage.__file__).read_text()}
import sys
sys.path.append("/usr/local/bin/hermesctl")
from hermesctl import resources
from hermesctl.base import files
from hermesctl.base.run import Run
from hermesctl.engine import preflight
from hermesctl.contract import layout
from hermesctl.hermes import agent, applied, spend
from hermesctl.hermes.damage import findings

every = sorted(path for path in layout.STATE.rglob("*") if path.is_file())
for path in every:
    def in_effect():
        return spend.reached(), path.suffix == ".json" and files.read_record(path)
    before = in_effect()
    for state in STATES:
        damage(path, state)
        assert (in_effect(), str(path) in str(list(findings(agent.hosted())))) == (before, True), (path, state)
        preflight.mend_the_records("", Run())
        resources.apply(applied.read("record.gateway"), Run())
        assert (in_effect(), list(findings(agent.hosted()))) == (before, []), (path, state)
for at, path in enumerate(every):  # and at last all at once
    damage(path, STATES[at % len(STATES)])
    print(path)
"""

pytestmark = pytest.mark.slow


@pytest.fixture
def released(request, tmp_path):
    """Where and how to run its playbook."""
    if tools.attempt("git", "archive", "--output", tmp_path / "released.tar", request.param).returncode:
        pytest.skip(f"needs the commit {request.param} in git's history")
    (folder := tmp_path / "released").mkdir()
    tools.run("tar", "-xf", tmp_path / "released.tar", "-C", folder)
    return {"cwd": folder, "env": {"PYTHONPATH": folder / "src"}}


@pytest.fixture
def lab(root, tmp_path):
    with scenario.temporary("earlier") as container:
        yield Lab("upgrade", tmp_path, container.name)


@contextmanager
def without_later_settings(lab):
    """No earlier release knows the switch that keeps today's from downloading tirith."""
    tirith = lab.settings["hermes_tools"].pop("tirith")
    yield
    lab.settings["hermes_tools"]["tirith"] = tirith


@pytest.mark.parametrize("released", ["a9acddc"], indirect=True)
def test_it_keeps_its_history_memory_switch_and_ledgers(released, lab):
    job = {"schedule": "every 9d", "script": "true"}
    lab.settings["hermes_cron"] = {"stays": job, "goes": dict(job)}
    lab.settings["hermes_tools"]["fd"] = True
    lab.settings["hermes_config"]["timezone"] = "UTC"
    with without_later_settings(lab):
        forge.set_up(lab, **released)
        lab.converge(**released)
    assert lab.sh("ls /var/lib/hermes-host/desired/base.json")
    lab.ask("remember the first day")
    lab.as_agent(f"echo 'The owner likes tea.' >> {HOME}/memories/MEMORY.md")
    lab.sh("switch-model set switched --provider custom; switch-model broken add bad --provider custom")
    lab.as_agent(f"umask 77; echo OWN=1 >> {HOME}/.env")
    lab.sh("hermes cron create 'every 9d' hi --name own --deliver telegram; hermesctl approve")
    before, jobs, started = lab.as_agent(PRECIOUS), lab.jobs(), lab.unit("InvocationID")

    state = "find /var/lib/hermes-host /usr/local -type f | xargs sha256sum"
    records = lab.sh(state)
    lab.converge("--check")
    assert lab.sh(state) == records

    # One role at first. The others are audited from the records of the earlier release.
    lab.converge(tags="cron")
    lab.sh("rm /usr/local/bin/fd")
    assert "drift: A converge would link /usr/local/bin/fd to /usr/bin/fdfind." in lab.audit()
    assert lab.unit("InvocationID") == started

    assert "changed on the host, and is kept" in lab.converge().text
    assert (lab.as_agent(PRECIOUS), lab.jobs().keys()) == (before, jobs.keys())
    assert [each["id"] for each in lab.jobs().values()] == [each["id"] for each in jobs.values()]
    assert "remember the first day" in json.dumps(lab.rows("SELECT content FROM messages"))
    assert "model switched" in lab.ask("who answers?")
    assert (lab.audit(), lab.converge().changed) == ([], 0)
    lab.as_agent(f"sed -i s/OWN=1/OWN=2/ {HOME}/.env")  # it was approved by name, and is now held to its value
    assert lab.audit() == ["undeclared.env: Nobody declared or approved: OWN."]

    del lab.settings["hermes_cron"]["goes"], lab.settings["hermes_config"]["timezone"]
    lab.settings["hermes_tools"]["fd"] = False
    lab.converge()
    assert (jobs.keys() - lab.jobs().keys(), "timezone" in lab.config()) == ({"goes"}, False)
    assert lab.sh("ls /usr/bin/fdfind /usr/local/bin/fd 2>&- || true") == ""
    lab.sh("switch-model undo")
    assert lab.config()["model"]["default"] == "mine"


@pytest.mark.parametrize("released", ["eed80a4"], indirect=True)
def test_it_keeps_its_backups_usage_and_cap_also_when_its_records_are_then_damaged(released, lab):
    """The damage is tried here to spare a container, as this host has a record of every kind."""

    def as_json(command):
        return json.loads(lab.container.attempt("hermesctl", *command.split(), "--json").stdout)

    def kept():
        snapshots = [(each["id"], each["life"]) for each in as_json("backup --list")["snapshots"]]
        return (
            snapshots,
            as_json("status")["spend"],
            lab.jobs()["stays"]["id"],
            lab.as_agent(f"cat {HOME}/memories/*.md"),
        )

    lab.settings = declare.lean(
        version="0.19.0",
        models=[PAID | {"price": {"input": 50_000, "output": 50_000}}],
        chat={"telegram": {"owners": [100000001], "home_channel": 100000001}},
        spend={"monthly_usd": 0.1},
        backup={"repository": "/dev/shm/backups"},
        alerts={"heartbeat": "http://127.0.0.1:18110/page.html"},
        cron={"stays": {"schedule": "every 9d", "script": "true"}},
        audit={"minutes": 600},
        timezone="Europe/Oslo",
        env={"HERMES_TELEGRAM_DISABLE_FALLBACK_IPS": 1},
        secrets={"TELEGRAM_BOT_TOKEN": "1:telegram-secret-1", "RESTIC_PASSWORD": "restic-secret-1"},
    )
    with without_later_settings(lab):
        lab.converge(**released)
    assert lab.sh("ls /var/backups/hermes-host 2>&- || true") == ""  # which only a later release makes
    lab.ask("remember the first day")
    lab.as_agent(f"echo 'The owner likes tea.' >> {HOME}/memories/MEMORY.md; umask 77; echo OWN=1 >> {HOME}/.env")
    lab.sh("hermesctl approve; hermesctl backup; systemctl start hermes-watch.service")
    before = kept()

    # Its next converge is cut short, and leaves its undo log to today's code.
    lab.settings["hermes_config"]["display"] = {"compact": True}
    with without_later_settings(lab), lab.running("ansible-playbook", "playbooks/site.yml", **released):
        eventually(lambda: lab.succeeds(f"grep compact {HOME}/config.yaml"), pause=0.05)
        lab.sh("systemctl stop hermes-way-back")  # or the earlier release would roll back by itself
    del lab.settings["hermes_config"]["display"]
    assert lab.succeeds(f"ls {UNDO_LOG}")

    # One role at first. The timers' units are not its own, and must work with today's hermesctl all the same.
    assert "was cut short" in lab.converge(tags="cron").text
    assert (lab.succeeds(f"ls {UNDO_LOG}"), "compact" in str(lab.config())) == (False, False)
    units = lab.sh("systemctl start hermes-watch hermes-audit && systemctl show -p ExecStart hermes-watch hermes-audit")
    assert re.findall(r"run-[a-z-]+", units) == ["run-monitor", "run-scheduled-audit"]
    assert not lab.succeeds("ls /var/lib/hermes-host/applied/withdraw.json")
    assert [each for each in lab.audit() if ".service" in each] == []

    lab.converge()
    assert lab.converge().changed == 0
    assert (kept(), lab.audit()) == (before, [])
    assert "remember the first day" in json.dumps(lab.rows("SELECT content FROM messages"))

    damaged = lab.container.run("python3", "-c", EACH_RECORD).split()
    assert {"approved.json", "backup.json", "gateway.json", "usage.db"} <= {Path(path).name for path in damaged}
    lab.sh("systemctl restart hermes-gateway")
    sent = lab.tell("is the cap still there?")
    lab.reply(sent, "The monthly spend cap of $0.10 is reached")
    lab.sh("systemctl start hermes-watch.service")
    lab.reply(sent, "Failure: record.damaged")
    assert [each.partition(":")[0] for each in lab.audit()] == ["record.damaged"]

    up = lab.hermes_host("up", "--yes")
    assert up.returncode == 0, up.output
    assert (kept(), lab.audit()) == (before, [])

    # With no copy to go by, as when the damage is older than the copies, only the approval is lost.
    lab.sh("rm -r /var/backups/hermes-host; find /var/lib/hermes-host -type f -exec truncate --size=9 {} +")
    up = lab.hermes_host("up", "--yes")
    assert up.returncode == 0, up.output
    assert (kept(), lab.audit()) == (before, ["undeclared.env: Nobody declared or approved: OWN."])
