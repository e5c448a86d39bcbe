import re

import pytest

from support.lab import HOME, eventually


def test_the_unit_is_sandboxed_as_far_as_a_browser_allows(lab):
    assert lab.exposure() <= 2.2


def test_it_stops_cleanly(lab):
    lab.sh("systemctl stop hermes-gateway")
    assert (lab.unit("ActiveState"), lab.unit("Result")) == ("inactive", "success")
    assert "TimeoutStopSec" not in lab.sh("journalctl -u hermes-gateway -o cat"), "Hermes finds the time too short"


@pytest.mark.parametrize("path", [f"{HOME}/config.yaml", "/etc/hermes/config.yaml"])
def test_a_broken_config_keeps_it_down_with_the_reason(lab, path):
    lab.sh(f"cp -p {path} /root/saved.yaml; echo 'approvals: again' >> {path}")
    try:
        assert lab.ssh("systemctl", "restart", "hermes-gateway").returncode != 0
        assert (lab.unit("ActiveState"), lab.unit("ExecMainStatus")) == ("failed", "78")
        journal = lab.sh("journalctl --sync; journalctl -u hermes-gateway -n 8 -o cat")
        assert re.search(rf"stays down: {path}:\d+: approvals: is a duplicate key", journal)
        assert "approvals: is a duplicate key" in lab.playbook(tags="gateway").text
    finally:
        lab.sh(f"cp -p /root/saved.yaml {path}")


def test_it_is_back_after_a_reboot(lab):
    """The tests above leave the gateway down, and this one starts it for them all."""
    lab.container.stop()
    lab.container.start()
    eventually(lambda: lab.unit("ActiveState") == "active")
    assert "You said: after the reboot" in lab.ask("after the reboot")


def test_a_change_waits_for_the_running_turn_and_the_configs_role_alone_leaves_the_gateway_up(lab):
    started = lab.unit("InvocationID")
    lab.settings["hermes_config"]["memory"]["memory_char_limit"] = 3100
    lab.script(**{"kimi-k3": {"delay": 12}})
    sent = lab.tell("take your time")
    lab.converge(tags="config")
    assert (lab.unit("ActiveState"), lab.unit("InvocationID") != started) == ("active", True)
    texts = [message["text"] for message in sent()]
    assert "You said: take your time" in texts[0], texts
    lab.pass_on()
