"""This comes last, by the file's name, and takes the equipment and the broker away."""

import json
import re

from hermesctl.base import tree
from support.equipped import KEY, PAGE, PLAIN
from support.lab import HOME, call


def test_what_is_removed_goes(agent):
    agent.settings = tree.merged(PLAIN, {"hermes_secrets": {"API_SERVER_KEY": KEY}})
    agent.converge()
    assert not re.search(":(8642|9119) ", agent.sh("ss -Hltn"))
    left = "/etc/systemd/system/*dashboard* /opt/hermes/packages/* /usr/local/bin/cowsay /usr/local/bin/prettier"
    left += " /home/hermes/.node_modules /usr/bin/unattended-upgrade"
    left += " /etc/apt/apt.conf.d/99hermes-host /usr/local/lib/*/*/*.pth"
    assert agent.sh(f"ls -d {left} 2>/dev/null || true; find /etc/systemd -name '*dashboard*'") == ""
    assert agent.sh("date +%z") == "+0000"
    assert agent.container.attempt("curl", PAGE).returncode == 60  # its certificate is not trusted
    assert list(json.loads(agent.sh(f"cat {HOME}/gateway_state.json"))["platforms"]) == ["telegram"]
    assert agent.in_hermes("import importlib.util as u; print(u.find_spec('mautrix'))") == "None"
    assert "matrix" not in agent.sh(f"cat /etc/hermes/* /etc/hermes/.env {HOME}/config.yaml").lower()
    assert "Read-only" in agent.ask(call("terminal", command="touch '/srv/my media/c'"))


def test_without_the_broker_the_agent_has_its_keys_and_its_login_back(agent):
    assert "brokered" not in agent.sh(f"cat /etc/hermes/.env {HOME}/auth.json")
    assert "refresh-secret" in agent.sh(f"cat {HOME}/auth.json")
    places = "/etc /opt /var/lib /var/backups /usr/local/share"
    assert agent.sh(f"find {places} -name '*mitmproxy*' -o -name '*hermes-broker*' -o -name broker-secrets.json") == ""
    assert agent.sh("nft list tables 2>&- || true").count("hermes_host") == 0
    assert not agent.succeeds(
        "getent passwd hermes-broker || test -e /etc/chromium/policies/managed/hermes-host-cas.json"
    )
