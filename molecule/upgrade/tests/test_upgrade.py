"""One host's life, in order."""

import json
import time

import pytest

from support import upstream
from support.lab import HOME, eventually

# The gateway's step, as Ansible would run it, killed just before it starts a command or renames a file.
STEP = """
import os, sys
sys.path.append("/usr/local/bin/hermesctl")
from hermesctl import records
from hermesctl.steps import Run, gateway
marks = sys.argv[1:]
def kill(event, arguments):
    is_a_step = event in ("subprocess.Popen", "os.rename", "os.remove", "sqlite3.connect")
    if marks and is_a_step and marks[0] in str(arguments[:2]):
        marks.pop(0)
        marks or os.kill(os.getpid(), 9)
sys.addaudithook(kill)
gateway.reconcile(records.desired("gateway") | {"stable_seconds": int(os.environ["STABLE"])}, Run())
"""


@pytest.fixture(autouse=True)
def _carry_on(lab):
    lab.keep()


def declare(lab, name):
    lab.settings |= {"hermes_commit": upstream.commit(lab, name), "hermes_source": {"repo": upstream.REPO}}


def in_use(lab):
    return json.loads(lab.sh("cat /var/lib/hermes-host/release.json"))["version"]


def answers_and_remembers(lab):
    question = f"still there at {time.time()}?"
    lab.ask(question)  # after a crash Hermes may first resume the last turn
    assert eventually(lambda: [each for each in lab.control("model/calls") if question in each["heard"]])
    query = (
        "import sqlite3; print(sqlite3.connect('.hermes/state.db').execute('SELECT content FROM messages').fetchall())"
    )
    assert "from before" in lab.as_agent(f'python3 -c "{query}"')


def step(lab, *kill_at, stable=0):
    return lab.container.attempt("env", f"STABLE={stable}", "python3", "-c", STEP, *kill_at)


def test_a_hand_made_install_stops_the_run_until_its_advice_is_followed(lab):
    lab.sh("useradd -m old; runuser -u old -- sh -c 'cd; mkdir .hermes; echo timezone: UTC > .hermes/config.yaml'")
    lab.sh("""cd /home/old/.hermes; umask 77; echo '{"providers": {}, "login": 1}' > auth.json""")
    unit = "[Service]\nUser=old\nExecStart=python3 -c 'import signal; signal.pause()' hermes gateway run\n"
    lab.container.put("/etc/systemd/system/hermes-gateway.service", unit.encode())
    lab.sh("systemctl start hermes-gateway")
    refusal = lab.playbook().stdout
    assert lab.sh("id hermes 2>&- || ls /opt/hermes 2>&- || true") == ""
    advice = refusal.partition("As root:\n")[2].partition("Origin:")[0]
    assert "kill" in advice
    lab.container.run("sh", "-c", advice)
    lab.converge()
    assert (lab.config()["timezone"], '"login": 1' in lab.sh(f"cat {HOME}/auth.json")) == ("UTC", True)
    lab.ask("from before")


def test_a_checksum_mismatch_an_old_release_and_a_lost_commit_change_nothing(lab):
    started = lab.unit("InvocationID")
    for name, reason in (("tampered", "Hash mismatch"), ("ancient", "its version is 0.18.0")):
        declare(lab, name)
        assert reason in lab.playbook(tags="hermes,gateway").text
    lab.settings["hermes_commit"] = "a" * 40
    assert "cannot be had" in lab.playbook(tags="hermes,gateway").text
    assert (lab.unit("InvocationID"), len(lab.sh("ls /opt/hermes/releases").split())) == (started, 1)


def test_a_release_that_crashes_is_rolled_back_with_its_data_and_the_newest_login(lab):
    declare(lab, "crashing")
    assert "so 0.19.0 is back, with its data" in lab.playbook().text
    assert (in_use(lab), "migrated" in lab.config(), "newest" in lab.sh(f"cat {HOME}/auth.json")) == (
        "0.19.0",
        False,
        True,
    )
    answers_and_remembers(lab)

    assert step(lab, "release.json", "'stop'", "config.yaml.tmp", stable=20).returncode == -9  # half-way back
    lab.settings["hermes_commit"] = None
    lab.converge(tags="hermes,gateway")
    answers_and_remembers(lab)


def test_from_pypi_to_a_commit_with_its_lock(lab):
    declare(lab, "locked")
    result = lab.converge()
    assert f"Hermes went from 0.19.0 to {lab.settings['hermes_commit'][:12]}" in result.text
    assert "undeclared.skill" not in str(lab.audit())
    assert "commit-" in lab.sh(f"cat /proc/{lab.unit('MainPID')}/cmdline")
    assert len(lab.sh("ls /opt/hermes/releases").split()) == 2
    answers_and_remembers(lab)


@pytest.mark.parametrize("kill_at", ["state.db", "release.json", "'start'", "'start' upgrade.json"])
def test_a_killed_upgrade_is_finished_by_the_next_run(lab, kill_at):
    if in_use(lab) == "0.19.0":
        declare(lab, "locked")
    before = in_use(lab)
    lab.converge(tags="hermes")
    assert step(lab, *kill_at.split()).returncode == -9
    repeated = step(lab)
    assert repeated.returncode == 0, repeated.stderr
    assert in_use(lab) != before
    assert len(lab.sh(f"ls {HOME}/hermes-host/snapshots").split()) <= 3
    answers_and_remembers(lab)


def test_a_release_that_installs_itself(lab):
    declare(lab, "self-managed")
    lab.settings["hermes_source"] |= {"branch": "locked", "tools": ["chromium"]}
    assert "set hermes_source.branch" in lab.playbook(tags="hermes,gateway").text
    lab.settings["hermes_source"]["branch"] = "main"
    lab.converge()
    answers_and_remembers(lab)
    assert lab.sh(f"cat {HOME}/tools/installed").splitlines() == [
        *("pm install --extra messaging --extra mcp --extra anthropic", "pm install chromium")
    ]
    assert "ok" in lab.sh("switch-model probe")

    lab.as_agent(
        f"rm {HOME}/tools/installed; cd {HOME}/releases/commit-*/; git checkout -q HEAD~"
    )  # as `hermes update` would
    assert {"drift", "release.toolchain"} <= {each.partition(":")[0] for each in lab.audit()}
    assert step(lab).returncode == 0
    assert "The audit passes" in lab.sh("hermesctl audit")
