"""One host's life, in the order of these files."""

import time

import pytest

from support import forge, shared_bot
from support.lab import HOME


@pytest.fixture(autouse=True)
def _carry_on(lab):
    lab.keep()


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
    forge.set_up(lab)
    assert lab.converge().text.count("Nothing backs this agent up") == 1
    assert (lab.config()["timezone"], '"login": 1' in lab.sh(f"cat {HOME}/auth.json")) == ("UTC", True)
    lab.sh("hermesctl approve")


def test_the_oldest_release_with_a_chat_of_100_days_ago(lab):
    lab.ssh("hermes", "chat", "-Qq", "from long ago")
    then = time.time() - 100 * 86400
    lab.rows(f"UPDATE sessions SET started_at = {then}, ended_at = {then}")
    lab.rows(f"UPDATE messages SET timestamp = {then}")
    assert "from long ago" in str(lab.rows("SELECT content FROM messages"))
    shared_bot.works(lab, "0.19.0")
