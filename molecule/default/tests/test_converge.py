import re

from support.lab import HOME, eventually

FILES = f"cat {HOME}/config.yaml /etc/hermes/config.yaml /etc/hermes/.env /var/lib/hermes-host/desired/* | sha256sum"


def test_a_config_that_hermes_has_saved_is_no_drift_and_neither_it_nor_a_new_chain_needs_a_restart(lab):
    lab.reply(lab.tell("/reasoning high --global"), "high")
    eventually(lambda: "reasoning_effort" in lab.config()["agent"])
    lab.in_hermes("from hermes_cli import config; config.save_config(config.load_config())")
    assert "mode" not in lab.config().get("approvals", {})
    assert "The audit passes" in lab.sh("hermesctl audit")
    started = lab.unit("InvocationID")
    lab.settings["hermes_models"].append({"provider": "openai-codex", "model": "gpt-6-luna"})
    result = lab.converge()
    assert (lab.config()["approvals"]["mode"], lab.unit("InvocationID")) == ("off", started)
    assert "hermes auth add openai-codex --type oauth --no-browser" in result.text
    assert lab.config()["agent"]["reasoning_effort"] == "high"
    assert set(re.findall(r"MCP server (\w+): [1-9]", result.text)) == {"playwright", "context7", "local", "remote"}
    lab.pass_on()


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
    assert len(real.changes) == len(check.changes), (real.changes, check.changes)
    assert lab.unit("InvocationID") != started
    assert lab.sh(f"cat {HOME}/.env") == "MINE=kept"
    on_host = lab.sh(
        f"journalctl; ps -eww -o args; cat {HOME}/config.yaml; find /var/lib/hermes-host -type f | xargs cat"
    )
    assert [secret for secret in hidden if secret in check.output + real.output + on_host] == []
    lab.pass_on()


def test_drift_is_repaired(lab):
    limit = lab.settings["hermes_config"]["memory"]["memory_char_limit"]
    lab.sh("echo '{' >> /etc/hermes/config.yaml; chmod 644 /etc/hermes/.env")
    lab.sh("rm /usr/local/bin/hermes /opt/hermes/tools/*/tofu")
    lab.as_agent(f"sed -i 's/memory_char_limit: {limit}/memory_char_limit: 1/' {HOME}/config.yaml")
    lab.converge("--skip-tags", "verify")
    assert lab.sh("stat -c '%U:%G %a' /etc/hermes/.env") == "root:hermes 640"
    assert lab.ssh("hermes", "config", "get", "memory.memory_char_limit").stdout.strip() == str(limit)
    assert "{" not in lab.sh("cat /etc/hermes/config.yaml")
    assert "OpenTofu v" in lab.as_agent("tofu version")


def test_a_checksum_mismatch_installs_nothing(lab):
    before = lab.sh("ls /opt/hermes/tools; readlink /usr/local/bin/tofu")
    lab.settings["hermes_tools"]["tofu"]["sha256"] = dict.fromkeys(("amd64", "arm64"), "a" * 64)
    result = lab.playbook(tags="toolchain")
    assert result.returncode != 0
    assert "tofu was not installed" in result.text
    assert lab.sh("ls /opt/hermes/tools; readlink /usr/local/bin/tofu") == before
    lab.keep()  # as nothing has changed


def test_root_does_not_follow_a_link_in_the_home(lab):
    lab.sh("echo 'private: yes' > /root/private.yaml")
    lab.as_agent(f"mv {HOME}/config.yaml saved.yaml; ln -s /root/private.yaml {HOME}/config.yaml")
    try:
        assert "Permission denied" in lab.playbook(tags="config").text
        assert lab.sh("cat /root/private.yaml") == "private: yes"
    finally:
        lab.as_agent(f"mv saved.yaml {HOME}/config.yaml")
