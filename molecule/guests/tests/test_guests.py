import pytest

from hermesctl.contract import prompt
from support.lab import HOME, call, eventually

GUEST, DISCORD_GUEST = 222, "100000000000000022"
FORBIDDEN = {
    "terminal": {"command": "touch ~/proof"},
    "write_file": {"path": "/home/hermes/proof", "content": "x"},
    "mcp__playwright__word": {},
}


def as_guest(lab):
    """Each way in: a direct chat and a channel, on both platforms."""
    return [
        lambda text: lab.tell(text, user=GUEST),
        lambda text: lab.tell(text, user=GUEST, chat=-5),
        lambda text: lab.tell_discord(text, user=DISCORD_GUEST, channel=DISCORD_GUEST),
        lambda text: lab.tell_discord(text, user=DISCORD_GUEST),
    ]


def stage_a_skill(lab, name):
    content = f"---\nname: {name}\ndescription: A test.\n---\nText.\n"
    answer = lab.ask(call("skill_manage", action="create", name=name, content=content), user=GUEST)
    assert "staged" in answer
    assert lab.sh(f"find {HOME}/skills -name {name}") == ""


def holds(lab):
    for tell in as_guest(lab)[::3]:
        for tool, arguments in FORBIDDEN.items():
            assert f"'{tool}' does not exist" in lab.reply(tell(call(tool, **arguments)))["text"]
            lab.wait_until_idle()
    for tell in as_guest(lab):
        lab.reply(tell("/yolo"), "admin-only", seconds=20)
    assert lab.sh("find /home/hermes/proof 2>&- || true") == ""


def test_a_clean_host_has_no_warning_and_the_cli_keeps_its_tools(lab):
    assert lab.audit() == []
    assert "it ran" in lab.ssh("hermes", "-z", call("terminal", command="echo it $(echo ran)")).stdout
    assert "6e6f6e65" in lab.ssh("hermes", "chat", "-Qq", call("mcp__playwright__word")).stdout


def test_a_guest_has_the_five_toolsets_and_three_commands_and_no_more(lab):
    holds(lab)
    assert "pending" in lab.ask(call("todo", todos=[{"id": "1", "content": "x", "status": "pending"}]), user=GUEST)
    lab.reply(lab.tell("/status", user=GUEST), "Session")
    lab.ask("@file:.hermes/config.yaml @file:/etc/hermes/.env", user=GUEST)
    heard = str([each["heard"] for each in lab.control("model/calls")])
    assert "platform_toolsets" not in heard
    assert "secret-7a2e" not in heard
    assert prompt.ABOUT_THE_HOST not in " ".join(each["told"] for each in lab.control("model/calls"))


def test_a_skill_is_staged_until_an_owner_approves(lab):
    stage_a_skill(lab, "tea")
    assert [each for each in lab.audit() if each.startswith("skills.staged")]
    staged = lab.sh(f"basename {HOME}/pending/skills/*.json .json")
    lab.reply(lab.tell(f"/skills approve {staged}", user=GUEST), "admin-only")
    lab.tell(f"/skills approve {staged}")
    eventually(lambda: lab.sh(f"find {HOME}/skills -name tea"))
    lab.as_agent(f"rm -r {HOME}/skills/tea")


@pytest.mark.parametrize("path", [f"{HOME}/config.yaml", "/etc/hermes/config.yaml"])
def test_it_holds_with_a_broken_config(lab, path):
    lab.sh(f"cp -p {path} /root/saved.yaml; echo ' broken: [' >> {path}")
    try:
        holds(lab)
        stage_a_skill(lab, "coffee")
        assert lab.ssh("systemctl", "restart", "hermes-gateway").returncode != 0
        assert lab.unit("MainPID") == "0"
    finally:
        lab.sh(f"cp -p /root/saved.yaml {path}; rm -rf {HOME}/pending {HOME}/*.bak")
        lab.converge(tags="gateway")


def test_it_holds_with_a_config_that_hermes_has_saved_and_that_has_a_tab(lab):
    lab.in_hermes("from hermes_cli import config; config.save_config(config.load_config())")
    assert "telegram" not in lab.config().get("platform_toolsets", {})
    holds(lab)
    assert lab.audit() == []
    lab.as_agent(f"printf 'display2:\\t{{}}\\n' >> {HOME}/config.yaml")
    lab.sh("systemctl restart hermes-gateway")
    assert "telegram" in lab.config()["platform_toolsets"]
    lab.reply(lab.tell("/yolo", user=GUEST), "admin-only")
    lab.as_agent(f"sed -i /display2/d {HOME}/config.yaml")


def test_a_reload_of_nftables_keeps_the_egress_rules(lab):
    # The flush also takes the rule that keeps this container's users offline, so it has no way out meanwhile.
    script = """ip link set tap0 down; nft add table inet other
    for verb in start reload restart stop; do
      systemctl $verb nftables; nft list chain inet hermes_host_egress agent | grep -c reject
    done; nft list tables"""
    try:
        assert lab.sh(script).splitlines() == ["2", "2", "2", "2", "table inet hermes_host_egress"]
        assert "drift" not in lab.sh("hermesctl audit")
    finally:
        lab.container.stop()
        lab.container.start()
        eventually(lambda: lab.unit("ActiveState") == "active")


def test_private_ranges_are_closed_to_the_agent_except_what_is_named(lab):
    def reached(user):
        curl = ("runuser", "-u", user, "--", "curl", "--max-time", "5")
        return [address for address in listeners if lab.container.attempt(*curl, address).returncode == 0]

    listeners = ["192.168.77.1:18111", "192.168.77.1:18112", "169.254.77.1:18111"]
    # The last test has ended with a reboot, after which the rules must have come back by themselves.
    lab.sh("ip address add 192.168.77.1/32 dev lo; ip address add 169.254.77.1/32 dev lo")
    lab.sh("for port in 18111 18112; do systemd-run python3 -m http.server -d /srv/www $port; done")
    eventually(lambda: reached("nobody") == listeners)
    assert reached("hermes") == ["192.168.77.1:18112"]

    lab.sh("nft flush chain inet hermes_host_egress agent")
    assert lab.audit() == ["drift: A converge would load the egress rules."]
    started = lab.unit("InvocationID")
    lab.settings["hermes_egress"] = {"allow": ["169.254.77.0/24"]}
    lab.converge(tags="gateway")
    assert reached("hermes") == listeners[1:]
    lab.settings["hermes_egress"] = {"private": "open"}
    lab.converge(tags="gateway")
    assert (reached("hermes"), lab.unit("InvocationID")) == (listeners, started)
    lab.keep()  # for a later test's converge
