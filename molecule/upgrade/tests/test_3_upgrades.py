"""The host goes from release to release."""

import json
import time

import pytest

from support import by_name, restic, shared_bot, upstream
from support.lab import HOME, eventually

# The gateway's resource, as the engine would apply it, killed just before it starts a command or renames a file.
STEP = """
import os, sys
sys.path.append("/usr/local/bin/hermesctl")
from dataclasses import replace
from hermesctl.base.run import Run
from hermesctl.engine import verify
from hermesctl.hermes import applied
from hermesctl.resources import gateway
marks = sys.argv[1:]
def kill(event, arguments):
    is_a_step = event in ("subprocess.Popen", "os.rename", "os.remove", "sqlite3.connect")
    if marks and is_a_step and marks[0] in str(arguments[:2]):
        marks.pop(0)
        marks or os.kill(os.getpid(), 9)
sys.addaudithook(kill)
gateway.apply(replace(applied.read("gateway"), stable_seconds=int(os.environ["STABLE"])), Run(prove=verify.prove))
"""


@pytest.fixture(autouse=True)
def _carry_on(lab):
    lab.keep()
    restic.declare(lab)


def declare(lab, name):
    lab.settings |= upstream.declared(name)


def in_use(lab):
    return json.loads(lab.sh("cat /var/lib/hermes-host/release.json"))["version"]


def answers_and_remembers(lab):
    question = f"still there at {time.time()}?"
    lab.ask(question)  # after a crash Hermes may first resume the last turn
    assert eventually(lambda: [each for each in lab.control("model/calls") if question in each["heard"]])
    assert has_the_old_chat(lab)


def has_the_old_chat(lab):
    return "from long ago" in str(lab.rows("SELECT content FROM messages"))


def step(lab, *kill_at, stable=0):
    return lab.container.attempt("env", f"STABLE={stable}", "python3", "-c", STEP, *kill_at)


def test_a_checksum_mismatch_an_old_release_and_a_lost_commit_change_nothing(lab):
    started = lab.unit("InvocationID")
    for name, reason in (("tampered", "Hash mismatch"), ("ancient", "its version is 0.18.0")):
        declare(lab, name)
        assert reason in lab.playbook(tags="hermes,gateway").text
    lab.settings["hermes_commit"] = "a" * 40
    assert "cannot be had" in lab.playbook(tags="hermes,gateway").text
    assert (lab.unit("InvocationID"), len(lab.sh("ls /opt/hermes/releases").split())) == (started, 1)


def test_without_its_backup_there_is_no_upgrade(lab):
    started = lab.unit("InvocationID")
    declare(lab, "crashing")
    lab.sh("systemctl stop rest")
    assert "Hermes was not upgraded, as it is backed up first" in lab.playbook(tags="hermes,gateway").text
    assert (lab.unit("InvocationID"), in_use(lab)) == (started, "0.19.0")
    lab.sh("systemctl start rest")


def test_a_release_that_crashes_is_rolled_back_with_its_data_and_the_newest_login(lab):
    declare(lab, "crashing")
    assert "so 0.19.0 is back, with its data" in lab.playbook().text
    assert (in_use(lab), "migrated" in lab.config(), "newest" in lab.sh(f"cat {HOME}/auth.json")) == (
        "0.19.0",
        False,
        True,
    )
    answers_and_remembers(lab)

    lab.converge(tags="hermes")
    assert step(lab, "release.json", "'stop'", "config.yaml.tmp", stable=20).returncode == -9  # half-way back
    lab.settings["hermes_commit"] = None
    lab.converge(tags="hermes,gateway")
    answers_and_remembers(lab)


def test_from_pypi_to_0_21_5_which_keeps_the_chats_and_the_limits(lab):
    declare(lab, "0.21.5")
    said = lab.converge().text
    assert f"Hermes went from 0.19.0 to {lab.settings['hermes_commit'][:12]}" in said
    last = json.loads(lab.sh("hermesctl backup --list --json"))["snapshots"][-1]
    assert (last["kind"], last["hermes"], last["id"][:8] in said) == ("before-upgrade", "0.19.0", True)
    for change in ("agent.max_turns 90 (now null)", "max_concurrent_children 3 (now 10)", "verify_on_stop to false"):
        assert change in said
    assert lab.sh("hermes config get curator.archive_after_days") == "90"
    assert "commit-" in lab.sh(f"cat /proc/{lab.unit('MainPID')}/cmdline")
    assert len(lab.sh("ls /opt/hermes/releases").split()) == 2
    answers_and_remembers(lab)
    shared_bot.works(lab, "0.21.5")


def test_going_back_days_later_as_the_manual_says(lab):
    started = lab.unit("InvocationID")
    for command in (("diff",), ("up", "--yes")):
        said = lab.hermes_host(*command)
        assert (said.returncode, "hermes-host rollback hermes" in said.output) == (1, True), said.output
    assert lab.unit("InvocationID") == started
    lab.ask("said after the upgrade")
    lab.as_agent("echo kept > made-since")
    said = lab.hermes_host("rollback", "hermes", "--yes")
    assert (said.returncode, "The audit passes" in said.stdout) == (0, True), said.output
    assert "after the upgrade" not in str(lab.rows("SELECT content FROM messages"))
    assert lab.as_agent("cat made-since; rm made-since") == "kept"
    rows = lab.hermes_host("backup", "hermes", "--list").stdout.splitlines()
    assert ("too new to restore here" in rows[-2], "takes this one" in rows[-1]) == (True, True), rows
    assert "do not go back" in lab.hermes_host("restore", "hermes", rows[-2].split()[0], "--yes").stderr
    assert in_use(lab) == "0.19.0"
    answers_and_remembers(lab)


@pytest.mark.parametrize("kills", [("state.db", "'start'"), ("release.json", "'start' upgrade.json")], ids=" and ".join)
def test_a_killed_upgrade_is_finished_by_the_next_run(lab, kills):
    """The second run of each upgrade gets further than the first, and is killed too."""
    before = in_use(lab)
    declare(lab, "0.21.5-again" if upstream.commit("0.21.5").startswith(before) else "0.21.5")
    lab.converge(tags="hermes")
    for kill_at in kills:
        assert step(lab, *kill_at.split()).returncode == -9
    repeated = step(lab)
    assert repeated.returncode == 0, repeated.stderr
    assert in_use(lab) != before
    assert len(lab.sh(f"ls {HOME}/hermes-host/snapshots").split()) <= 3
    answers_and_remembers(lab)


def test_to_0_22_2_which_installs_itself(lab):
    upstream.provide_downloads(lab.container)
    declare(lab, "0.22.2")
    lab.settings["hermes_source"] |= {"branch": "0.21.5", "tools": ["chromium"]}
    assert "set hermes_source.branch" in lab.playbook(tags="hermes,gateway").text
    lab.settings["hermes_source"]["branch"] = "main"
    assert "no default for: " in lab.converge(tags="hermes,config,gateway").text
    assert (lab.config()["agent"]["max_turns"], lab.config()["delegation"]["max_iterations"]) == (90, 50)
    answers_and_remembers(lab)
    shared_bot.works(lab, "0.22.2")
    assert lab.sh(f"cat {HOME}/tools/installed").splitlines() == [
        *("install --extra messaging --extra mcp --extra anthropic", "install chromium")
    ]


def test_a_checkout_that_moved_is_put_back(lab):
    lab.as_agent(f"rm {HOME}/tools/suits; cd {HOME}/releases/commit-*/; git checkout -q origin/main")  # `hermes update`
    assert {"drift", "release.toolchain"} <= {each.partition(":")[0] for each in lab.audit()}
    assert step(lab).returncode == 0
    assert "The audit passes" in lab.sh("hermesctl audit")


def test_a_failed_installer_says_why_and_the_earlier_release_gets_its_tools_back(lab):
    declare(lab, "0.22.2-again")
    lab.sh(f"touch /opt/tests/node-fails; rm {HOME}/tools/suits")
    assert "the build ran out of memory Stage products failed" in lab.playbook(tags="hermes,gateway").text
    assert "release.toolchain" not in str(lab.audit())
    answers_and_remembers(lab)


def test_old_chats_go_when_the_inventory_asks_for_it(lab):
    declare(lab, "0.22.2")
    by_name.serve(lab)
    by_name.declare_a_broker(lab)  # for the worst day, which spares that a restart of its own
    lab.settings["hermes_config"]["sessions"] = {"auto_prune": True}
    lab.converge(tags="config")
    eventually(lambda: not has_the_old_chat(lab))
