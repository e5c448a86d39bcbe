"""A host that a released hermes-host set up, and that has been used, takes today's code. Add each release here."""

import json

import pytest

from support import forge, scenario, tools
from support.lab import HOME, Lab

RELEASES = ["a9acddc"]
PRECIOUS = f"""cd {HOME}; cat memories/MEMORY.md hermes-host/undo.json hermes-host/broken.json ~/.ssh/id_ed25519.pub
cat hermes-host/cron.json /var/lib/hermes-host/release.json; ls /opt/hermes/releases"""

pytestmark = pytest.mark.slow


@pytest.fixture(params=RELEASES)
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


def test_it_keeps_its_history_memory_switch_and_ledgers(released, lab):
    job = {"schedule": "every 9d", "script": "true"}
    lab.settings["hermes_cron"] = {"stays": job, "goes": dict(job)}
    lab.settings["hermes_tools"]["fd"] = True
    lab.settings["hermes_config"]["timezone"] = "UTC"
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
