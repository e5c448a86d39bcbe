"""This comes last, by the file's name, so that what it removes need not be installed again."""


def test_what_is_no_longer_declared_is_removed(lab):
    lab.keep()
    del lab.settings["hermes_mcp_servers"]["context7"], lab.settings["hermes_config"]["memory"]
    del lab.settings["hermes_mcp_servers"]["remote"], lab.settings["hermes_secrets"]["REMOTE_MCP_TOKEN"]
    del lab.settings["hermes_chat"]["discord"]
    lab.settings["hermes_tools"] |= {"fd": False, "tofu": False}
    lab.ssh("hermes", "config", "set", "memory.user_char_limit", "1500")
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
