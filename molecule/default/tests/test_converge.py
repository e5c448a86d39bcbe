import re

from support.lab import HOME, eventually

FILES = f"cat {HOME}/config.yaml /etc/hermes/config.yaml /etc/hermes/.env /var/lib/hermes-host/desired/* | sha256sum"


def test_a_config_that_hermes_has_saved_is_no_drift_and_needs_no_restart(lab):
    lab.reply(lab.tell("/reasoning high --global"), "high")
    eventually(lambda: "reasoning_effort" in lab.config()["agent"])
    lab.in_hermes("from hermes_cli import config; config.save_config(config.load_config())")
    assert "mode" not in lab.config().get("approvals", {})
    assert "The audit passes" in lab.sh("hermesctl audit")
    started = lab.unit("InvocationID")
    result = lab.converge()
    assert (result.changed, lab.config()["approvals"]["mode"], lab.unit("InvocationID")) == (1, "off", started)
    assert lab.config()["agent"]["reasoning_effort"] == "high"
    assert set(re.findall(r"MCP server (\w+): [1-9]", result.text)) == {"playwright", "context7", "local", "remote"}


def test_check_shows_a_change_and_makes_none_and_no_secret_is_ever_shown(lab):
    secrets = lab.settings["hermes_secrets"]
    hidden = [*secrets.values(), "rotated-secret-e0e0", "planted-secret-b1b1"]
    secrets["LAB_API_KEY"] = "rotated-secret-e0e0"
    lab.settings["hermes_config"]["memory"]["memory_char_limit"] = 4000
    lab.as_agent(f"printf 'MINE=kept\\nOPENCODE_GO_API_KEY=planted-secret-b1b1\\n' > {HOME}/.env")
    before, started = lab.sh(FILES), lab.unit("InvocationID")

    check = lab.converge("--check", "--diff", "-vvv")
    assert "-memory.memory_char_limit: 3000\n+memory.memory_char_limit: 4000" in check.stdout
    assert "+LAB_API_KEY=[hidden] (new value)" in check.stdout
    assert "restart the gateway" in check.stdout
    assert (lab.sh(FILES), lab.unit("InvocationID")) == (before, started)

    real = lab.converge("--diff", "-vvv")
    assert real.changed == check.changed
    assert lab.unit("InvocationID") != started
    assert lab.sh(f"cat {HOME}/.env") == "MINE=kept"
    on_host = lab.sh(
        f"journalctl; ps -eww -o args; cat {HOME}/config.yaml; find /var/lib/hermes-host -type f | xargs cat"
    )
    assert [secret for secret in hidden if secret in check.output + real.output + on_host] == []


def test_what_is_no_longer_declared_is_removed(lab):
    lab.ssh("hermes", "config", "set", "memory.user_char_limit", "1500")
    del lab.settings["hermes_mcp_servers"]["context7"], lab.settings["hermes_config"]["memory"]
    del lab.settings["hermes_mcp_servers"]["remote"], lab.settings["hermes_secrets"]["REMOTE_MCP_TOKEN"]
    del lab.settings["hermes_chat"]["discord"]
    lab.settings["hermes_tools"] |= {"fd": False, "tofu": False}
    lab.converge()
    config = lab.config()
    assert sorted(config["mcp_servers"]) == ["local", "playwright"]
    assert config["memory"] == {"user_char_limit": 1500}
    assert "REMOTE_MCP_TOKEN" not in lab.sh("cat /etc/hermes/.env")
    assert (
        lab.sh("ls -d /opt/hermes/npm/context7* /opt/hermes/tools/* /usr/*/bin/fd /usr/bin/fdfind 2>&- || true") == ""
    )
    assert lab.sh("pgrep -f '[c]ontext7' || command -v tofu || true") == ""
    # The token is still there, and Hermes would connect with it unless told not to.
    started = lab.unit("InvocationID")
    assert "'discord' is explicitly disabled" in lab.sh(f"journalctl _SYSTEMD_INVOCATION_ID={started} -o cat")
    assert lab.sh("ss -Htn state established '( dport = :18090 )'") == ""


def test_drift_is_repaired(lab):
    lab.sh("echo '{' >> /etc/hermes/config.yaml; chmod 644 /etc/hermes/.env")
    lab.sh("rm /usr/local/bin/hermes /opt/hermes/tools/*/tofu")
    lab.as_agent(f"sed -i 's/memory_char_limit: 3000/memory_char_limit: 1/' {HOME}/config.yaml")
    lab.converge("--skip-tags", "verify")
    assert lab.sh("stat -c '%U:%G %a' /etc/hermes/.env") == "root:hermes 640"
    assert lab.ssh("hermes", "config", "get", "memory.memory_char_limit").stdout.strip() == "3000"
    assert "{" not in lab.sh("cat /etc/hermes/config.yaml")
    assert "OpenTofu v" in lab.as_agent("tofu version")


def test_a_checksum_mismatch_installs_nothing(lab):
    before = lab.sh("ls /opt/hermes/tools; readlink /usr/local/bin/tofu")
    lab.settings["hermes_tools"]["tofu"]["sha256"] = dict.fromkeys(("amd64", "arm64"), "a" * 64)
    result = lab.playbook(tags="toolchain")
    assert result.returncode != 0
    assert "tofu was not installed" in result.text
    assert lab.sh("ls /opt/hermes/tools; readlink /usr/local/bin/tofu") == before


def test_servers_are_proved_inside_the_sandbox_of_the_unit(lab):
    lab.sh("install -d -m 777 /srv/open-to-all")
    server = {"command": "/opt/tests/mcp_server.py", "env": {"NEEDS_TO_WRITE": "/srv/open-to-all/log"}}
    lab.as_agent("NEEDS_TO_WRITE=/srv/open-to-all/log /opt/tests/mcp_server.py")  # it works in a shell
    lab.settings["hermes_mcp_servers"] = {"writer": server, "remote": {"url": "http://127.0.0.1:18100/mcp"}}
    result = lab.playbook(tags="config,verify")
    assert result.returncode != 0
    assert "mcp_servers.writer: lists no tools" in result.text
    assert "mcp_servers.remote: lists no tools" in result.text


def test_a_missing_login_ends_with_its_command_and_a_new_chain_needs_no_restart(lab):
    started = lab.unit("InvocationID")
    lab.settings["hermes_models"].append({"provider": "openai-codex", "model": "gpt-6-luna"})
    assert "hermes auth add openai-codex --type oauth --no-browser" in lab.converge().text
    assert lab.unit("InvocationID") == started


def test_root_does_not_follow_a_link_in_the_home(lab):
    lab.sh("echo 'private: yes' > /root/private.yaml")
    lab.as_agent(f"mv {HOME}/config.yaml saved.yaml; ln -s /root/private.yaml {HOME}/config.yaml")
    try:
        assert "Permission denied" in lab.playbook(tags="config").text
        assert lab.sh("cat /root/private.yaml") == "private: yes"
    finally:
        lab.as_agent(f"mv saved.yaml {HOME}/config.yaml")
