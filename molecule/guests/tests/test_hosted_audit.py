from support import tools
from support.lab import DISCORD_PORT, HOME, eventually


def test_what_nobody_declared_is_reported_until_it_is_approved(lab):
    lab.as_agent(f"cd {HOME}; mkdir -p plugins/own skills/own; touch skills/own/SKILL.md; umask 77; echo OWN=1 >> .env")
    lab.sh("hermes config set timezone UTC; hermes cron create 'every 9d' hi --name own --deliver telegram")
    assert [each.replace(": Nobody declared or approved", "") for each in lab.audit()] == [
        *("undeclared.config: timezone.", "undeclared.cron: own.", "undeclared.env: OWN."),
        *("undeclared.plugin: own.", "undeclared.skill: own."),
    ]
    assert "Only root" in lab.ssh("runuser", "-u", "hermes", "hermesctl", "approve").stderr
    lab.sh("hermesctl approve")
    assert lab.audit() == []
    assert "The audit passes" in lab.as_agent("hermesctl audit")
    lab.as_agent(f"echo changed > {HOME}/skills/own/SKILL.md")
    assert lab.audit() == ["undeclared.skill: Nobody declared or approved: own."]
    lab.sh("hermesctl approve")


def test_drift_is_found_without_ansible(lab):
    lab.sh("sed -i '/no_mcp/d' /etc/hermes/config.yaml; sed -i /DISCORD_BOT/d /etc/hermes/.env")
    lab.sh("rm /usr/local/bin/switch-model; systemctl disable hermes-gateway")
    found = " ".join(lab.audit())
    for text in (
        "drift: A converge would link",
        "/etc/hermes/.env",
        "at boot",
        "posture.setting",
        "also gets playwright",
    ):
        assert text in found
    lab.converge()


def test_a_failing_audit_fails_the_converge_and_shows_on_the_workstation(lab):
    lab.sh(f"touch {HOME}/roots")
    try:
        assert "fail files.owner" in lab.playbook(tags="verify").text
        result = tools.attempt("hermes-host", "audit", "-i", lab.write_inventory())
        assert (result.returncode, result.stdout.split()[6:9]) == (1, ["hermes", "fail", "files.owner"])
    finally:
        lab.sh(f"rm {HOME}/roots")


def test_the_timer_tells_once_when_a_failure_appears_and_when_it_clears(lab):
    def told():
        sent, since = lab.tell("", user=555), len(lab.control("discord/sent", DISCORD_PORT, since=0))
        lab.as_agent(f"printf '%s_HOME_CHANNEL=666\\n' TELEGRAM DISCORD >> {HOME}/.env")  # which must not redirect it
        lab.sh(f"systemctl start hermes-audit.service; sed -i /HOME_CHANNEL/d {HOME}/.env")
        on_discord = lab.control("discord/sent", DISCORD_PORT, since=since)
        places = {message.get("chat") or message["channel"] for message in sent() + on_discord}
        assert places in (set(), {100000001, "100000000000000002"})
        return " ".join(message["text"] for message in sent())

    assert lab.sh("systemctl is-active hermes-audit.timer") == "active"
    lab.settings["hermes_audit"]["daily_probe"] = True
    lab.converge(tags="gateway")
    lab.script(shared={"status": 503, "body": {}})
    lab.sh("systemctl stop hermes-gateway")
    first = told()
    assert "Audit failure: gateway.down" in first
    assert "Audit failure: model.probe" in first
    assert told() == ""
    lab.converge(tags="gateway")
    assert "gateway.down has cleared" in told()


def test_a_loop_and_a_second_unit(lab):
    lab.sh("printf '[Service]\\nExecStart=/opt/hermes gateway run\\n' > /etc/systemd/system/old.service")
    crash = b"[Service]\nExecStart=\nExecStart=/bin/false\nRestartSec=0.1\n"
    lab.container.put("/run/systemd/system/hermes-gateway.service.d/crash.conf", crash)
    try:
        lab.sh("systemctl daemon-reload; systemctl restart hermes-gateway || true")
        eventually(lambda: int(lab.unit("NRestarts")) >= 3)
        assert {"gateway.looping", "gateway.duplicate"} <= {each.partition(":")[0] for each in lab.audit()}
    finally:
        lab.sh("rm -r /etc/systemd/system/old.service /run/systemd/system/hermes-gateway.service.d")
        lab.converge(tags="gateway")
