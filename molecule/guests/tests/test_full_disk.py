import pytest

from support.lab import HOME

FILL = "cat /dev/zero > /mnt/filler 2>&- || true"


@pytest.fixture
def small_disk(lab):
    lab.sh("mount -t tmpfs -o size=1m,uid=1000 small /mnt")
    yield
    lab.as_agent(f"cp --remove-destination $(realpath {HOME}/config.yaml) saved.yaml; mv saved.yaml {HOME}/config.yaml")
    lab.sh("umount --lazy /mnt")


def test_a_config_write_and_a_switch(lab, small_disk):
    lab.as_agent(f"mv {HOME}/config.yaml /mnt; ln -s /mnt/config.yaml {HOME}; {FILL}")
    before = lab.config()
    lab.settings["hermes_config"]["memory"] = {"memory_char_limit": 3000}
    switch = ("switch-model", "set", "other", "--provider", "custom", "--no-probe")
    for said in (lab.playbook(tags="config").text, lab.ssh(*switch).stderr):
        assert "No space left on device). It is unchanged" in said
    assert (lab.config(), lab.sh("ls -A /mnt").split()) == (before, ["config.yaml", "filler"])
    lab.sh("rm /mnt/filler")
    lab.converge(tags="config")
    assert lab.ssh(*switch).returncode == 0
    assert (lab.config()["memory"]["memory_char_limit"], lab.config()["model"]["default"]) == (3000, "other")
    lab.sh("switch-model reset --no-probe")
    lab.pass_on()


def test_a_sync(lab, small_disk):
    lab.as_agent("git init -q --bare /tmp/remote; git clone -q /tmp/remote /mnt/brain; echo one > /mnt/brain/memory")
    lab.as_agent(f"hermesctl sync /mnt/brain; echo two >> /mnt/brain/memory; {FILL}")
    failed = lab.ssh("hermesctl", "sync", "/mnt/brain")
    assert (failed.returncode, "space" in failed.stderr.splitlines()[0]) == (1, True), failed.stderr
    lab.sh("rm /mnt/filler; hermesctl sync /mnt/brain")
    assert lab.as_agent("git -C /tmp/remote show HEAD:memory") == "one\ntwo"
